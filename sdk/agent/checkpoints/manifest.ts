// A checkpoint gives each path's version. Its paths are spread over buckets, each a blob, and its id is the hash of the
// list of those. So a small change stores little, and the same content gives the same id.
import { kaosError } from '../../kaos/errors.ts';
import { digestOf, splitRecords, toBytes, toByteString } from './byte-paths.ts';
import { KEPT_DAYS } from './limits.ts';
import type { Addition, Store } from './store.ts';
import {
  byPath,
  type Change,
  fileVersion,
  folderVersion,
  isFolder,
  isUnheld,
  unheldVersion,
  type Version,
  withoutUnseen,
} from './versions.ts';

const BUCKETS = 256;
const HEADER = 'kaos checkpoint 2';

type Versions = Map<string, Version>;

/** A stored checkpoint, from which the next is made. */
export interface Manifest {
  id: string;
  /** An empty bucket has no hash. */
  buckets: { hash: string; text: string }[];
}

export async function manifestAfter(
  previous: Manifest | undefined,
  changes: Change[],
  addition: Addition,
): Promise<Manifest> {
  const changed = Array.from({ length: BUCKETS }, (): Change[] => []);
  for (const change of changes) changed[digestOf(change.path) % BUCKETS]!.push(change);
  const buckets: Manifest['buckets'] = [];
  for (const [at, own] of changed.entries()) {
    const old = previous?.buckets[at] ?? { hash: '', text: '' };
    const text = own.length > 0 ? textAfter(old.text, own) : old.text;
    buckets.push(text === old.text ? old : { hash: text && (await addition.add(toBytes(text))), text });
  }
  return { id: await addition.add(toBytes([HEADER, ...buckets.map(({ hash }) => hash)].join('\n'))), buckets };
}

/** A bucket has each path and its version, in the order of the paths. A NUL ends each. */
function textAfter(text: string, changes: Change[]): string {
  const all = [...changes];
  if (text) {
    const paths = new Set(changes.map(({ path }) => path));
    for (const [, path, after] of text.matchAll(/(.*?)\0(.*?)\0/gs))
      if (!paths.has(path!)) all.push({ path: path!, after });
  }
  const fields: string[] = [];
  for (const { path, after } of all.sort(byPath)) if (after) fields.push(path, after);
  return [...fields, ''].join('\0');
}

/** The buckets of a checkpoint, unless the store has none in this format. */
export async function bucketsOf(store: Store, id: string): Promise<string[] | undefined> {
  const [header, ...hashes] = toByteString((await store.smallBlobs([id])).get(id) ?? new Uint8Array()).split('\n');
  return header === HEADER ? hashes.filter(Boolean) : undefined;
}

/** What is in these buckets, and whether that is all of it. */
export async function versionsIn(
  store: Store,
  hashes: string[],
): Promise<{ entries: [string, Version][]; isWhole: boolean }> {
  const entries: [string, Version][] = [];
  let found = 0;
  for await (const blobs of store.blobs(hashes)) {
    found += blobs.size;
    for (const records of Array.from(blobs.values(), splitRecords)) {
      for (let at = 0; at < records.length; at += 2) entries.push([records[at]!, records[at + 1]!]);
    }
  }
  return { entries, isWhole: found === hashes.length };
}

/** What differs between two checkpoints, by path. */
export async function compare(store: Store, before: string, after: string): Promise<Change[]> {
  const buckets = await Promise.all([bucketsOf(store, before), bucketsOf(store, after)]);
  const [old, now] = await Promise.all(
    [before, after].map(async (id, side) => {
      const own = buckets[side]?.filter((hash) => !buckets[1 - side]?.includes(hash));
      if (!own) return oldVersions(store, id);
      const { entries, isWhole } = await versionsIn(store, own);
      if (!isWhole) throw noCheckpoint(id);
      return new Map(entries);
    }),
  );
  const paths = new Set([...old!.keys(), ...now!.keys()]);
  const changes = Array.from(paths, (path) => ({ path, before: old!.get(path), after: now!.get(path) }));
  // Of these kinds, the old format knows only that one was there.
  const differs = ({ before: a, after: b }: Change): boolean =>
    a !== b && !(!buckets[0] !== !buckets[1] && [isUnheld, isFolder].some((is) => is(a) && is(b)));
  return withoutUnseen(changes.filter(differs)).sort(byPath);
}

function noCheckpoint(id: string): Error {
  return kaosError(
    'ENOENT',
    `There is no checkpoint ${id}. It is of another folder or machine, damaged, or over ${KEPT_DAYS} days old.`,
  );
}

/** What a tree of the first format cannot say. A file has the permissions that `umask` leaves, unless it is in `modes`. */
interface OldNotes {
  umask: number;
  modes: [path: string, permissions: number][];
  bareFolders: string[];
  ignored: string[];
  uncovered: string[];
}

/** A checkpoint of the first format is a git tree of two entries: the tree `files`, and the JSON blob `notes`. */
async function oldVersions(store: Store, id: string): Promise<Versions> {
  const script = `{ git ls-tree -r -t -z "$1:files" && git cat-file blob "$1:notes" && printf '\\0\\0'; } 2>/dev/null || true`;
  const records = splitRecords(await store.read(script, { args: [id] }));
  if (records.pop() !== '') throw noCheckpoint(id);
  const { umask, modes, bareFolders, ignored, uncovered } = JSON.parse(records.pop()!) as OldNotes;
  const permissions = new Map(modes);
  const folder = folderVersion(0o777 & ~umask);
  const versions: Versions = new Map(bareFolders.map((path) => [path, folder]));
  for (const record of records) {
    const [, octal, type, hash, path] = /^(\d+) (\w+) (\w+)\t(.*)$/s.exec(record)!;
    const mode = parseInt(octal!, 8);
    const bits = permissions.get(path!) ?? (mode & 0o100 ? 0o777 : 0o666) & ~umask;
    versions.set(path!, type === 'tree' ? folder : fileVersion((mode & ~0o7777) | bits, hash!));
  }
  for (const path of [...ignored, ...uncovered]) versions.set(path, unheldVersion(0));
  versions.delete('.kaos-checkpoint-placeholder');
  return versions;
}
