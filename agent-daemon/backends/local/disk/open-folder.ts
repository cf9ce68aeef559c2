// How a checkpoint reaches a path that somebody may be removing, or swapping for a link.
import * as fs from 'node:fs';
import { hasCode } from '../../../../sdk/kaos/errors.ts';
import { fileError } from '../../machine/file-errors.ts';
import { type BytePath, toBuffer } from '../byte-paths.ts';
import { withSlashes } from '../paths.ts';

const { O_DIRECTORY, O_RDONLY } = fs.constants;
export const HAS_FD_PATHS = fs.existsSync('/proc/self/fd');

export const native = (path: BytePath): string | Buffer => (/[\x80-\xff]/.test(path) ? toBuffer(path) : path);

/** Undefined for what is missing or cannot be read. Any other failure would make a checkpoint wrong. */
export function ifUnreadable(error: unknown): undefined {
  if (!hasCode(error, 'ENOENT', 'ENOTDIR', 'EACCES', 'EPERM', 'ELOOP', 'EINVAL', 'ENAMETOOLONG', 'EBUSY', 'ENXIO'))
    throw error;
}

export function orNothing<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    return ifUnreadable(error);
  }
}

export const lstat = (path: BytePath): fs.Stats | undefined => orNothing(() => fs.lstatSync(native(path)));

/** A folder that no link led to. On Linux its `path` leads there whatever is moved meanwhile. */
export class OpenFolder {
  readonly path: BytePath;
  readonly #fd: number | undefined;

  constructor(real: BytePath) {
    this.#fd = HAS_FD_PATHS ? fs.openSync(native(real), O_RDONLY | O_DIRECTORY) : undefined;
    this.path = HAS_FD_PATHS ? `/proc/self/fd/${this.#fd}` : real;
    const found = orNothing(() =>
      (HAS_FD_PATHS ? fs.readlinkSync : fs.realpathSync.native)(native(this.path), 'latin1'),
    );
    if (found !== undefined && withSlashes(found) === real) return;
    this.close();
    throw fileError('ELOOP', real);
  }

  close(): void {
    if (this.#fd !== undefined) fs.closeSync(this.#fd);
  }
}

export function inFolder<Result>(real: BytePath, work: (path: BytePath) => Result): Result {
  const folder = new OpenFolder(real);
  try {
    return work(folder.path);
  } finally {
    folder.close();
  }
}
