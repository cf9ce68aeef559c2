import { getSystemErrorMap } from 'node:util';
import { KaosError, kaosError, toKaosError } from '../../sdk/kaos/errors.ts';

/** The error for a POSIX code, in the system's own words. */
export function fileError(code: string, path: string): KaosError {
  descriptions ??= new Map(getSystemErrorMap().values());
  return kaosError(code, `${path}: ${descriptions.get(code) ?? code}`, path);
}
let descriptions: Map<string, string> | undefined;

/** Restates a system error as one about `path`, since the call that failed may have named a staging file or nothing. */
export function errorAbout(path: string, thrown: unknown): KaosError {
  if (thrown instanceof KaosError) return thrown;
  const { code, message } = toKaosError(thrown);
  return code === 'EIO' ? kaosError(code, `${path}: ${message}`, path) : fileError(code, path);
}

export function hasCode(thrown: unknown, ...codes: string[]): boolean {
  return codes.includes((thrown as KaosError | undefined)?.code ?? '');
}

export const isDirectory = (mode: number): boolean => (mode & 0o170000) === 0o040000;

/** Only regular files are read or written: a FIFO or a device could block for ever. */
export function requireRegularFile(mode: number, path: string): void {
  if (isDirectory(mode)) throw fileError('EISDIR', path);
  if ((mode & 0o170000) !== 0o100000) throw kaosError('EINVAL', `${path}: path is not a regular file`, path);
}
