// One look at every path of a root. Only files whose `stat` has changed since the last scan are read.
import { kaosError } from '../../kaos/errors.ts';
import { isDirectory, isLink, isRegularFile } from '../../kaos/file-modes.ts';
import { isStagingName, joinPath } from '../../kaos/paths.ts';
import type { RuleFiles } from '../../kaos/search/rule-files.ts';
import { digestOf, foldersOf, fromText } from './byte-paths.ts';
import { type Disk, type Entry, isSameStat, slackMs, type Stat, type Watch } from './disk.ts';
import { MANY_BYTES, MANY_FILES, MAX_ENTRIES, MAX_FILE_BYTES, MAX_IGNORED_ENTRIES, MAX_NEW_BYTES } from './limits.ts';
import type { Index, IndexedBlob } from './repository.ts';
import { RuleBook, type Rules } from './rules.ts';
import type { Addition, Store } from './store.ts';
import {
  type Change,
  fileVersion,
  folderVersion,
  hashOf,
  isFile,
  isFolder,
  isUnheld,
  unheldVersion,
  type Version,
} from './versions.ts';

/** What a scan needs to know of its root. */
export interface Site {
  /** Its real path. */
  root: string;
  disk: Disk;
  store: Store;
  ruleFiles: RuleFiles;
  /** Such paths are not there, for a checkpoint. */
  isHidden: (path: string) => boolean;
}

interface Seen {
  stat: Stat;
  version: Version;
  /** What is in a folder. The next scan reuses the strings, which spares hashing them. */
  inside?: { names: string[]; paths: string[] };
}

export interface Scan {
  startedAtMs: number;
  seen: Map<string, Seen>;
  book: RuleBook;
  /** It spent long on files' content, after it had looked at the last of them. */
  hasReadMany: boolean;
}

interface Folder {
  path: string;
  seen?: Seen;
  /** Those of the folder above. */
  rules?: Rules;
  /** In an ignored folder: that folder, whose version sums up what is in it. */
  ignored?: { seen: Seen; digest: number; room: number };
}

interface Unread {
  path: string;
  stat: Stat;
  /** What the user's repository says that it holds. */
  blob?: IndexedBlob;
}

const stampOf = ({ mode, size, mtimeMs }: Stat): string => `${mode} ${size} ${mtimeMs}`;
export const canHold = ({ mode, size }: Stat): boolean =>
  isLink(mode) || (isRegularFile(mode) && size <= MAX_FILE_BYTES);
export const unheld = (stat: Stat): Version => unheldVersion(digestOf(stampOf(stat)));

interface Shortcuts {
  /** The scan passes over every other path. */
  only?: Set<string>;
  watch?: Watch;
}

/** New content joins `addition`. */
export async function scan(
  site: Site,
  last: Scan | undefined,
  addition: Addition,
  shortcuts: Shortcuts,
): Promise<Scan> {
  const startedAtMs = await site.disk.now();
  const book = new RuleBook(site.ruleFiles, last?.book);
  const rules = await book.atRoot(fromText(site.root));
  // Git looks up what the index names while the walk goes on.
  const borrowing = last || rules.prefix ? undefined : borrow(site, rules.repository.index, addition);
  const walking = walk(site, book, rules, last, shortcuts);
  await Promise.allSettled([walking, borrowing]);
  const [{ seen, unread }] = await Promise.all([walking, borrowing]);
  book.close();

  const files = await withoutBorrowed(site.store, unread, seen);
  const bytes = files.reduce((sum, { stat }) => sum + stat.size, 0);
  if (bytes > MAX_NEW_BYTES) throw tooLarge(`add over ${MAX_NEW_BYTES} bytes`);
  if (bytes > MANY_BYTES) await addition.reserve(bytes);
  const versions = await site.disk.read(files, addition);
  const failed = files.filter(
    ({ path, stat }, at) => !versions[at] || !seen.set(path, { stat, version: versions[at] }),
  );
  for (const [at, stat] of (await site.disk.stat(failed.map(({ path }) => path))).entries()) {
    if (stat) seen.set(failed[at]!.path, { stat, version: unheld(stat) });
  }
  return { startedAtMs, seen, book, hasReadMany: files.length >= MANY_FILES || bytes > MANY_BYTES };
}

/** `last`, with `paths` and their folders as they are now. Undefined if a folder has come or gone with all that is in it. */
export async function rescan(site: Site, last: Scan, addition: Addition, paths: string[]): Promise<Scan | undefined> {
  const only = new Set([...paths, ...paths.flatMap(foldersOf)]);
  const found = (await scan(site, last, addition, { only })).seen;
  const seen = new Map(last.seen);
  for (const path of only) {
    const [old, now] = [seen.get(path), found.get(path)];
    if (old && isFolder(old.version) !== isFolder(now?.version)) return undefined;
    if (now) seen.set(path, now);
    else seen.delete(path);
  }
  return { ...last, seen };
}

function tooLarge(what: string): Error {
  return kaosError('ELIMIT', `A checkpoint would ${what}. Name what is not source in a .gitignore.`);
}

/** It goes level by level, as each listing may be a round trip. */
async function walk(
  site: Site,
  book: RuleBook,
  rootRules: Rules,
  last: Scan | undefined,
  { only, watch }: Shortcuts,
): Promise<{ seen: Scan['seen']; unread: Unread[] }> {
  const seen: Scan['seen'] = new Map();
  const unread: Unread[] = [];
  const root = fromText(site.root);
  let next: Folder[] = [{ path: '' }];

  /** A second change within the same tick of the clock would leave the same `stat`. */
  function unchanged(path: string, stat: Stat): Seen | undefined {
    const old = last?.seen.get(path);
    return old && isSameStat(old.stat, stat) && stat.ctimeMs + slackMs(stat.ctimeMs) < last!.startedAtMs
      ? old
      : undefined;
  }

  function sumUp({ path, ignored }: Required<Pick<Folder, 'path' | 'ignored'>>, entries: Entry[]): void {
    const inner = entries.filter(({ name }) => !isStagingName(name) && !site.isHidden(`${path}/${name}`));
    ignored.room -= inner.length;
    for (const { name, stat } of inner.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      ignored.digest = digestOf(`${name} ${stampOf(stat)}`, ignored.digest);
      if (isDirectory(stat.mode) && (ignored.room -= 10) > 0) next.push({ path: `${path}/${name}`, ignored });
    }
    ignored.seen.version = unheldVersion(ignored.digest);
  }

  function note(entries: Entry[], paths: string[], rules: Rules): void {
    for (let at = 0; at < entries.length; at++) {
      const { name, stat } = entries[at]!;
      const path = paths[at]!;
      if (only && !only.has(path)) continue;
      if (name === '.git' || (name[0] === '.' && isStagingName(name)) || site.isHidden(path)) continue;
      const isDir = isDirectory(stat.mode);
      // Only the first scan borrows. A file that git has read is tracked, so no rule need be tried on it.
      const blob = last || isDir ? undefined : rules.repository.index.blobOf(rules.prefix + name, stat);
      if ((!blob && rules.ignores(name, isDir)) || !(isDir || canHold(stat))) {
        const own = { stat, version: unheld(stat) };
        seen.set(path, own);
        if (isDir) next.push({ path, ignored: { seen: own, digest: 0, room: MAX_IGNORED_ENTRIES } });
      } else if (isDir) {
        const own = { stat, version: folderVersion(stat.mode), inside: unchanged(path, stat)?.inside };
        seen.set(path, own);
        next.push({ path, seen: own, rules });
      } else {
        const old = unchanged(path, stat);
        if (old && !isUnheld(old.version)) seen.set(path, old);
        else unread.push({ path, stat, blob });
      }
    }
  }

  while (next.length > 0) {
    const level = next;
    next = [];
    let at = 0;
    for await (const entries of (watch ?? site.disk).list(
      level.map(({ path, seen: own }) => ({ path, names: own?.inside?.names, ino: own?.stat.ino })),
    )) {
      const { path, seen: own, rules: above, ignored } = level[at++]!;
      if (!entries) {
        if (!path) throw kaosError('ENOENT', `${site.root} cannot be listed.`);
        if (own) own.version = unheld(own.stat);
      } else if (ignored) sumUp({ path, ignored }, entries);
      else {
        const names = entries.map(({ name }) => name);
        const [git, hasIgnoreFile] = [entries[names.indexOf('.git')], names.includes('.gitignore')];
        const folder = joinPath(root, path);
        const rules = !above
          ? rootRules
          : git || hasIgnoreFile
            ? await book.enter(folder, above, !!git, hasIgnoreFile)
            : book.pass(folder, above);
        const known =
          own?.inside?.names.every((name, index) => name === names[index]) && own.inside.names.length === names.length;
        // Unlike a template, `join` gives a flat string, which is quicker to hash and to compare.
        const paths = known ? own!.inside!.paths : names.map((name) => (path ? [path, name].join('/') : name));
        if (own) own.inside = { names, paths };
        // The repository around the root is named as if it were in it.
        const stat = git?.stat ?? (!path && rules.prefix ? NO_STAT : undefined);
        if (stat) seen.set(path ? `${path}/.git` : '.git', { stat, version: unheldVersion(rules.repository.digest) });
        note(entries, paths, rules);
      }
    }
    if (seen.size + unread.length > MAX_ENTRIES) throw tooLarge(`hold over ${MAX_ENTRIES} files and folders`);
  }
  return { seen, unread };
}

const NO_STAT: Stat = { mode: 0, size: 0, ino: 0, mtimeMs: 0, ctimeMs: 0, birthtimeMs: 0 };

/** If the store lacks many blobs of the root's repository, its packs are copied, so that nothing done to it harms the store. */
async function borrow({ store, disk }: Site, index: Index, addition: Addition): Promise<void> {
  let missing = index.blobs.filter(({ size }) => size <= MAX_FILE_BYTES);
  if (missing.length >= MANY_FILES && store.packs > 0) missing = await lookUp(store, missing);
  // Packs hold the history too, which may be far more than the files.
  const maxBytes = missing.reduce((sum, { size }) => sum + 2 * size, 8 * MANY_BYTES);
  if (missing.length >= MANY_FILES && (await disk.copyPacks?.(maxBytes, (bytes) => addition.reserve(bytes))))
    await lookUp(store, missing, addition);
}

/** Notes which of the blobs are stored, and gives the others. */
async function lookUp(store: Store, blobs: IndexedBlob[], addition?: Addition): Promise<IndexedBlob[]> {
  const sizes = await store.sizes(
    blobs.map(({ hash }) => hash),
    addition,
  );
  return blobs.filter((blob, at) => !(blob.isStored = sizes[at] === blob.size));
}

/** Spares reading the files that git has read, and whose blobs are stored. */
async function withoutBorrowed(store: Store, unread: Unread[], seen: Scan['seen']): Promise<Unread[]> {
  // Those of a repository around the root, or in it.
  const unknown = unread.filter(({ blob }) => blob && blob.isStored === undefined).map(({ blob }) => blob!);
  if (unknown.length >= MANY_FILES && store.packs > 0) await lookUp(store, unknown);
  return unread.filter(({ path, stat, blob }) => {
    if (blob?.isStored) seen.set(path, { stat, version: fileVersion(stat.mode, blob.hash) });
    return !blob?.isStored;
  });
}

export function changesBetween(last: Scan | undefined, now: Scan): Change[] {
  const changes: Change[] = [];
  let kept = 0;
  now.seen.forEach(({ version: after }, path) => {
    const before = last?.seen.get(path)?.version;
    if (before) kept++;
    if (before !== after) changes.push({ path, before, after });
  });
  if (!last) return changes;
  if (kept < last.seen.size) {
    for (const [path, { version: before }] of last.seen) if (!now.seen.has(path)) changes.push({ path, before });
  }
  markMovedIn(changes, last, now);
  return changes;
}

/** A move keeps a file's inode or its time, so a new file that is older than the last scan has come from somewhere. */
function markMovedIn(changes: Change[], last: Scan, now: Scan): void {
  const identityOf = ({ ino, birthtimeMs, mtimeMs }: Stat): string => `${ino} ${birthtimeMs || mtimeMs}`;
  const isOld = (timeMs: number): boolean => timeMs > 0 && timeMs + slackMs(timeMs) < last.startedAtMs;
  const left = new Map(
    changes.flatMap(({ path, before }) => (before ? [[identityOf(last.seen.get(path)!.stat), before]] : [])),
  );
  let held: Set<string> | undefined;
  for (const change of changes) {
    if (!isFile(change.after) || isUnheld(change.before)) continue;
    const { stat } = now.seen.get(change.path)!;
    const source = left.get(identityOf(stat));
    if (source ? !isUnheld(source) : !isOld(stat.birthtimeMs) && !isOld(stat.mtimeMs)) continue;
    held ??= new Set(Array.from(last.seen.values(), ({ version }) => hashOf(version)));
    if (!held.has(hashOf(change.after))) change.wasMovedIn = true;
  }
}
