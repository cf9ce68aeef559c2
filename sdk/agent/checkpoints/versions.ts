// What a checkpoint knows of one path, as text: equal versions are equal strings.
import { isLink } from '../../kaos/file-modes.ts';
import { isAmong } from './byte-paths.ts';

/** `MODE HASH` for a file or link, `MODE` for a folder, or `?DIGEST` for what is there and is not held. */
export type Version = string;

export const LINK_MODE = 0o120000;

/** A path that differs. A side on which nothing was there has no version. */
export interface Change {
  path: string;
  before?: Version;
  after?: Version;
  /** Somebody else may have made it. */
  shared?: true;
  /** `after` was moved here from where no checkpoint looks, so this may be its only copy. */
  wasMovedIn?: true;
}

export const fileVersion = (mode: number, hash: string): Version =>
  `${(isLink(mode) ? LINK_MODE : mode).toString(8)} ${hash}`;
/** Its owner keeps every right, or an undo could not fill it. */
export const folderVersion = (mode: number): Version => (mode | 0o40700).toString(8);
export const unheldVersion = (digest: number): Version => `?${digest.toString(36)}`;

export const isUnheld = (version: Version | undefined): boolean => version?.[0] === '?';
export const isFile = (version: Version | undefined): version is Version => version?.[0] === '1';
export const isFolder = (version: Version | undefined): boolean => version?.[0] === '4';
export const modeOf = (version: Version): number => parseInt(version, 8);
export const hashOf = (version: Version): string => version.slice(-40);

export const asShared = (change: Change): Change => ({ ...change, shared: true });
export const isUncovered = ({ before, after }: Change): boolean => isUnheld(before) || isUnheld(after);
/** Reports name files and links, and leave out folders. */
export const isOfFile = (change: Change): boolean =>
  !isUncovered(change) && (isFile(change.before) || isFile(change.after));

export const byPath = (a: { path: string }, b: { path: string }): number => (a.path < b.path ? -1 : +(a.path > b.path));

/** One side did not look into this folder. */
const hidesContent = (change: Change): boolean =>
  isUncovered(change) && (isFolder(change.before) || isFolder(change.after));

/** Drops what lies in a folder that one side did not look into, as it only seems to be new or gone. */
export function withoutUnseen(changes: Change[]): Change[] {
  const unseen = new Set(changes.filter(hidesContent).map(({ path }) => path));
  return changes.filter(({ path }) => unseen.has(path) || !isAmong(path, unseen));
}

/** Adds later changes. Two of one path become one, unless somebody else's lies between them, or a time in which a folder was not looked into. */
export function followedBy(earlier: Change[], later: Change[]): Change[] {
  const all = [...earlier];
  const lastOf = new Map(all.map(({ path }, at) => [path, at]));
  for (const change of later) {
    const at = lastOf.get(change.path) ?? -1;
    const last = all[at];
    if (
      last &&
      last.after === change.before &&
      last.shared === change.shared &&
      isUncovered(last) === isUncovered(change) &&
      !hidesContent(last) &&
      !hidesContent(change)
    ) {
      all[at] = { ...last, ...change, before: last.before, after: change.after };
    } else lastOf.set(change.path, all.push(change) - 1);
  }
  return all.filter(({ before, after }) => before !== after);
}
