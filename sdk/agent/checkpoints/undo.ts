// Takes changes back. A redo takes back their reverse.
import { KaosConnectionError } from '../../kaos/errors.ts';
import { isDirectory } from '../../kaos/file-modes.ts';
import { forEachLimited } from '../../shared/pool.ts';
import { foldersOf, isAmong } from './byte-paths.ts';
import type { Replacement } from './disk.ts';
import { canHold, type Site, unheld } from './scan.ts';
import {
  type Change,
  folderVersion,
  hashOf,
  isFile,
  isFolder,
  isOfFile,
  isUncovered,
  type Version,
} from './versions.ts';

const FILES_AT_ONCE = 8;

export type Step = Pick<Replacement, 'path' | 'from' | 'to'>;

export interface UndoSite extends Site {
  /** Repairs the store, and stores the root's files again. */
  heal(): Promise<void>;
  /** Whether a client is writing there now. */
  isBusy(path: string): boolean;
  onStep(step: Step): void;
}

/** Files by how they are now. One that several changes touched may be both `back` and `left`. */
export interface Outcome {
  /** At least one change is undone. */
  back: string[];
  /** Those of them that this call changed. */
  written: string[];
  /** At least one change is not. */
  left: string[];
}

export function reversed(changes: Change[]): Change[] {
  return changes.map(({ path, before, after, shared }) => ({ path, before: after, after: before, shared })).reverse();
}

/** Takes back the `changes` that `mayUndo`, where their files are still as they left them. It can be run again. */
export async function undo(
  site: UndoSite,
  changes: Change[],
  mayUndo: (change: Change) => boolean,
  onPlan?: (steps: Step[]) => Promise<void>,
): Promise<Outcome> {
  const histories = new Map<string, Change[]>();
  for (const change of changes) {
    if (isUncovered(change) || [...foldersOf(change.path), change.path].some(site.isHidden)) continue;
    histories.set(change.path, [...(histories.get(change.path) ?? []), change]);
  }
  const paths = [...histories.keys()].sort();
  const found = await presentVersions(site, paths);
  const steps = paths.flatMap((path): Step[] => {
    const from = found.get(path);
    const to = earliest(histories.get(path)!, from, mayUndo);
    return to === from ? [] : [{ path, from, to }];
  });
  await onPlan?.(steps);
  await apply(site, await withContent(site, steps));

  const present = steps.length > 0 ? await presentVersions(site, paths) : found;
  const files = [...new Set(changes.filter(isOfFile).map(({ path }) => path))].sort();
  const asFile = (version: Version | undefined): Version | undefined => (isFolder(version) ? undefined : version);
  const isAt = (path: string, { before }: Change): boolean => asFile(present.get(path)) === asFile(before);
  const back = files.filter((path) => histories.get(path)?.some((change) => isAt(path, change)));
  return {
    back,
    written: back.filter((path) => present.get(path) !== found.get(path)),
    left: files.filter((path) => !histories.has(path) || !isAt(path, histories.get(path)![0]!)),
  };
}

/** How far back a file can go from `present` without taking away what somebody else did in between. */
function earliest(
  history: Change[],
  present: Version | undefined,
  mayUndo: (change: Change) => boolean,
): Version | undefined {
  if (present === history[0]!.before) return present;
  let at = history.findIndex((change) => change.after === present && mayUndo(change));
  for (; at >= 0 && history[at]!.after === present && mayUndo(history[at]!); at--) present = history[at]!.before;
  return present;
}

async function presentVersions({ disk }: Site, paths: string[]): Promise<Map<string, Version>> {
  const all = [...new Set(paths.flatMap((path) => [...foldersOf(path), path]))];
  const stats = await disk.stat(all);
  const notFolders = new Set(all.filter((_, at) => !isDirectory(stats[at]?.mode ?? 0)));
  const wanted = new Set(paths);
  // What lies behind a link is not in the root.
  const entries = all.flatMap((path, at) =>
    stats[at] && wanted.has(path) && !foldersOf(path).some((folder) => notFolders.has(folder))
      ? [{ path, stat: stats[at] }]
      : [],
  );
  const versions = new Map(
    entries.map(({ path, stat }) => [path, isDirectory(stat.mode) ? folderVersion(stat.mode) : unheld(stat)]),
  );
  const files = entries.filter(({ stat }) => canHold(stat));
  for (const [at, version] of (await disk.read(files)).entries()) if (version) versions.set(files[at]!.path, version);
  return versions;
}

/** The steps for which the store has both what comes and what goes. */
async function withContent(site: UndoSite, steps: Step[]): Promise<Step[]> {
  const hashesOf = ({ from, to }: Step): string[] => [from, to].filter(isFile).map(hashOf);
  const missing = new Set(steps.flatMap(hashesOf));
  const look = async (): Promise<void> => {
    for await (const blobs of site.store.blobs([...missing])) for (const hash of blobs.keys()) missing.delete(hash);
  };
  await look();
  if (missing.size > 0) await site.heal().then(look);
  return steps.filter((step) => !hashesOf(step).some((hash) => missing.has(hash)));
}

async function apply(site: UndoSite, steps: Step[]): Promise<void> {
  const unwritten = new Set<string>();
  const take = async (step: Step, content?: Uint8Array): Promise<void> => {
    site.onStep(step);
    await site.disk.replace({ ...step, content, isBusy: () => site.isBusy(step.path) }).catch((error: unknown) => {
      if (error instanceof KaosConnectionError) throw error;
      if (isFile(step.to)) unwritten.add(hashOf(step.to));
    });
  };
  const write = async (some: Step[]): Promise<void> => {
    for await (const blobs of site.store.blobs(some.map(({ to }) => hashOf(to!)))) {
      const ready = some.filter(({ to }) => blobs.has(hashOf(to!)));
      await forEachLimited(ready, { limit: FILES_AT_ONCE }, (step) => take(step, blobs.get(hashOf(step.to!))));
    }
  };

  const removals = steps.filter(({ from, to }) => isFile(from) && !isFile(to));
  const inTheWay = new Set(removals.map(({ path }) => path));
  const removesFolder = ({ from, to }: Step): boolean => isFolder(from) && !isFolder(to);
  const isBlocked = (step: Step): boolean => removesFolder(step) || isAmong(step.path, inTheWay);
  const writes = steps.filter(({ to }) => isFile(to));
  // Folders come before their files, which a private one must hide from the start.
  const folders = steps.filter(({ to }) => isFolder(to));
  for (const step of folders) if (!isBlocked(step)) await take(step);
  await write(writes.filter((step) => !isBlocked(step)));
  // A file that could not get its old name back keeps its new one.
  const safeRemovals = removals.filter(({ from }) => !unwritten.has(hashOf(from!)));
  await forEachLimited(safeRemovals, { limit: FILES_AT_ONCE }, ({ path, from }) => take({ path, from }));
  for (const { path, from } of steps.filter(removesFolder).reverse()) await take({ path, from });
  for (const { path, to } of folders.filter(isBlocked)) await take({ path, to });
  await write(writes.filter(isBlocked).map((step) => (removesFolder(step) ? { ...step, from: undefined } : step)));
}
