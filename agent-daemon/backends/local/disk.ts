// This machine's files, for checkpoints. Calls are synchronous where a promise for each would cost more than the call, and
// where nothing may come between a check and a rename.
import * as fs from 'node:fs';
import { copyFile, open, readdir } from 'node:fs/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Disk, Entry, Replacement, Stat } from '../../../sdk/agent/checkpoints/disk.ts';
import { isSameStat } from '../../../sdk/agent/checkpoints/disk.ts';
import { canHold } from '../../../sdk/agent/checkpoints/scan.ts';
import { fileVersion, FOLDER, LINK_MODE, modeOf, type Version } from '../../../sdk/agent/checkpoints/versions.ts';
import { hasCode } from '../../../sdk/kaos/errors.ts';
import { isLink } from '../../../sdk/kaos/file-modes.ts';
import { joinPath, nameOf, parentPath } from '../../../sdk/kaos/paths.ts';
import { fileError } from '../machine/file-errors.ts';
import { stagingName } from '../machine/staging-names.ts';
import { type BytePath, toBuffer, toBytePath } from './byte-paths.ts';
import { hashObject, packWriter } from './pack-writer.ts';
import { withSlashes } from './paths.ts';

const { O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK, O_RDONLY } = fs.constants;
/** How long a scan may keep the event loop from other work, such as the copy that runs beside it. */
const MAX_BUSY_MS = 2;
/** How many folders other threads read, while this one looks at the entries of an earlier one. */
const FOLDERS_AHEAD = 32;
const HAS_FD_PATHS = fs.existsSync('/proc/self/fd');

const native = (path: BytePath): string | Buffer => (/[\x80-\xff]/.test(path) ? toBuffer(path) : path);

const hash = (content: Uint8Array): string => hashObject('blob', content);

/** Undefined for what is missing or cannot be read. Any other failure would make a checkpoint wrong. */
function ifUnreadable(error: unknown): undefined {
  if (!hasCode(error, 'ENOENT', 'ENOTDIR', 'EACCES', 'EPERM', 'ELOOP', 'EINVAL', 'ENAMETOOLONG', 'EBUSY', 'ENXIO'))
    throw error;
}

function orNothing<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    return ifUnreadable(error);
  }
}

const lstat = (path: BytePath): fs.Stats | undefined => orNothing(() => fs.lstatSync(native(path)));

/** A folder that no link led to. On Linux its `path` leads there whatever is moved meanwhile. */
class OpenFolder {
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

async function namesIn(real: BytePath): Promise<string[]> {
  const folder = new OpenFolder(real);
  return readdir(native(folder.path), 'latin1').finally(() => folder.close());
}

function entriesOf(folder: BytePath, names: string[]): Entry[] {
  const entries: Entry[] = [];
  for (const name of names) {
    try {
      const { mode, size, ino, mtimeMs, ctimeMs, birthtimeMs } = fs.lstatSync(native(`${folder}/${name}`));
      entries.push({ name, stat: { mode, size, ino, mtimeMs, ctimeMs, birthtimeMs } });
    } catch (error) {
      if (!hasCode(error, 'ENOENT')) throw error;
    }
  }
  return entries;
}

/** Of a file or link. */
function contentAt(path: BytePath, { mode }: Stat): { mode: number; content: Buffer } | undefined {
  if (isLink(mode)) return { mode, content: fs.readlinkSync(native(path), 'buffer') };
  const fd = fs.openSync(native(path), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  try {
    const stat = fs.fstatSync(fd);
    return canHold(stat) ? { mode: stat.mode, content: fs.readFileSync(fd) } : undefined;
  } finally {
    fs.closeSync(fd);
  }
}

function isStill(path: BytePath, version: Version | undefined): boolean {
  const stat = lstat(path);
  if (!stat || !version) return !stat && !version;
  const file = contentAt(path, stat);
  const isSame = !!file && fileVersion(file.mode, hash(file.content)) === version;
  return isSame && isSameStat(stat, fs.lstatSync(native(path)));
}

async function stage(path: BytePath, to: Version, content: Uint8Array, owner: fs.Stats): Promise<void> {
  if (modeOf(to) === LINK_MODE) return fs.symlinkSync(Buffer.from(content), native(path));
  const file = await open(native(path), 'wx', 0o600);
  try {
    await file.writeFile(content);
    // Else a daemon that runs as root would take the files of a bind mount from their user.
    await file.chown(owner.uid, owner.gid).catch(() => {});
    await file.chmod(modeOf(to) & 0o7777);
    await file.sync();
  } finally {
    await file.close();
  }
}

function makeFolder(real: BytePath): void {
  if (lstat(real)) return;
  makeFolder(parentPath(real));
  inFolder(parentPath(real), (folder) => fs.mkdirSync(native(`${folder}/${nameOf(real)}`)));
}

async function replace(real: BytePath, { from, to, content, isBusy }: Replacement): Promise<void> {
  if (to) makeFolder(to === FOLDER ? real : parentPath(real));
  if (to === FOLDER) return;
  const folder = new OpenFolder(parentPath(real));
  const [target, staged] = [`${folder.path}/${nameOf(real)}`, `${folder.path}/${await stagingName()}`];
  try {
    if (from === FOLDER) return fs.rmdirSync(native(target));
    if (to) await stage(staged, to, content!, lstat(target) ?? fs.statSync(native(folder.path)));
    if (isBusy() || !isStill(target, from)) return;
    if (to) fs.renameSync(native(staged), native(target));
    else fs.unlinkSync(native(target));
  } finally {
    orNothing(() => to && fs.unlinkSync(native(staged)));
    folder.close();
  }
}

async function copyPacks(
  folder: BytePath,
  maxBytes: number,
  reserve: (bytes: number) => Promise<string>,
): Promise<boolean> {
  const fds = new Map<string, number>();
  try {
    orNothing(() =>
      inFolder(folder, (path) => {
        for (const name of fs.readdirSync(path).filter((each) => /^pack-\w+\.(pack|idx)$/.test(each))) {
          fds.set(name, fs.openSync(native(`${path}/${name}`), O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
        }
      }),
    );
    const bytes = [...fds.values()]
      .map((fd) => fs.fstatSync(fd))
      .reduce((sum, stat) => sum + (stat.isFile() ? stat.size : Infinity), 0);
    if (bytes === 0 || bytes > maxBytes) return false;
    const to = await reserve(bytes);
    await Promise.all(
      Array.from(fds, async ([name, fd]) => {
        const from = HAS_FD_PATHS ? `/proc/self/fd/${fd}` : native(`${folder}/${name}`);
        await copyFile(from, `${to}/pack/${name}`, fs.constants.COPYFILE_FICLONE);
        const copy = await open(`${to}/pack/${name}`);
        await copy.sync().finally(() => copy.close());
      }),
    );
    return true;
  } catch {
    // The files can be read instead.
    return false;
  } finally {
    for (const fd of fds.values()) fs.closeSync(fd);
  }
}

async function* pausing<Item, Result>(
  items: Item[],
  work: (item: Item, at: number) => Result | Promise<Result>,
): AsyncGenerator<Result> {
  let busySince = performance.now();
  for (const [at, item] of items.entries()) {
    yield work(item, at);
    if (performance.now() - busySince < MAX_BUSY_MS) continue;
    await nextTurn();
    busySince = performance.now();
  }
}

async function mapPausing<Item, Result>(
  items: Item[],
  work: (item: Item) => Result | Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  for await (const result of pausing(items, work)) results.push(result);
  return results;
}

export function localDisk(root: string): Disk {
  const base = toBytePath(root);
  const real = (path: BytePath): BytePath => (path ? joinPath(base, path) : base);

  const list: Disk['list'] = (folders) => {
    const reads: (string[] | Promise<string[] | undefined>)[] = [];
    return pausing(folders, async (folder, at) => {
      // In bursts, since waking a thread costs about as much as the read.
      for (const { path, names } of at % FOLDERS_AHEAD ? [] : folders.slice(reads.length, at + 2 * FOLDERS_AHEAD)) {
        const read = names ?? namesIn(real(path)).catch(ifUnreadable);
        // After a failure, the later reads are never awaited.
        if (read instanceof Promise) read.catch(() => {});
        reads.push(read);
      }
      const names = await reads[at];
      return names && orNothing(() => entriesOf(real(folder.path), names));
    });
  };

  return {
    hash,
    packWriter,
    modeOf: async (path) => orNothing(() => fs.lstatSync(path, { throwIfNoEntry: false }))?.mode,
    now: Date.now,
    list,
    stat: (paths) => mapPausing(paths, (path) => lstat(real(path))),
    read: (files, addition) =>
      mapPausing(files, async ({ path, stat }) => {
        const file = orNothing(() =>
          inFolder(parentPath(real(path)), (folder) => contentAt(`${folder}/${nameOf(path)}`, stat)),
        );
        return file && fileVersion(file.mode, addition ? await addition.add(file.content) : hash(file.content));
      }),
    replace: (replacement) => replace(real(replacement.path), replacement),
    copyPacks: (maxBytes, reserve) => copyPacks(real('.git/objects/pack'), maxBytes, reserve),
  };
}
