// What is in a root's folders, with the stat of each entry.
import { lstatSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Entry, isSameStat, type Listed, type Stat, type Watch } from '../../../../sdk/agent/checkpoints/disk.ts';
import { isDirectory } from '../../../../sdk/kaos/file-modes.ts';
import type { BytePath } from '../byte-paths.ts';
import { KnownStats, type Resolve } from './known-stats.ts';
import { ifUnreadable, lstat, native, OpenFolder, orNothing } from './open-folder.ts';

/** How long a scan may keep the event loop from other work, such as the copy that runs beside it. */
const MAX_BUSY_MS = 2;
/** Other threads read folders ahead, this many at a time: waking one for each would cost as much as the read. */
const BATCH = 32;
const WATCH_IDLE_MS = 10 * 60_000;

export function list(real: Resolve, folders: Listed[], known?: KnownStats): AsyncIterable<Entry[] | undefined> {
  const reads: (string[] | Promise<string[] | undefined>)[] = [];
  return pausing(folders, async ({ path, ino }, at) => {
    const ahead = at % BATCH === 0 ? folders.slice(reads.length, at + 2 * BATCH) : [];
    for (const folder of ahead) reads.push(folder.names ?? namesIn(real(folder.path)));
    const names = await reads[at];
    return names && orNothing(() => entriesOf(real(path), names, ino ? known?.of(path, ino) : undefined));
  });
}

export function watch(real: Resolve, onIdle: () => void): Watch {
  const known = new KnownStats(real);
  const idle = setTimeout(onIdle, WATCH_IDLE_MS).unref();
  return {
    async *list(folders) {
      idle.refresh();
      await known.settle();
      yield* list(real, folders, known);
    },
    async missed() {
      const differing = await mapPausing(known.all(), ([folder, stats]) =>
        [...stats].flatMap(([name, stat]) => {
          const path = `${folder}/${name}`;
          const now = lstat(real(path));
          // Another file is there, as after a move of a folder above, which every scan sees.
          if (now?.ino !== stat.ino) stats.delete(name);
          return now && !isSameStat(now, stat) ? { path, name, stats } : [];
        }),
      );
      // Those that were written just now are reported by then.
      await known.settle();
      return differing.flat().flatMap(({ path, name, stats }) => (stats.delete(name) ? path : []));
    },
    close() {
      clearTimeout(idle);
      known.close();
    },
  };
}

function namesIn(real: BytePath): Promise<string[] | undefined> {
  async function read(): Promise<string[]> {
    const folder = new OpenFolder(real);
    return readdir(native(folder.path), 'latin1').finally(() => folder.close());
  }
  const names = read().catch(ifUnreadable);
  // After one has failed, nobody awaits the later ones.
  names.catch(() => {});
  return names;
}

function entriesOf(folder: BytePath, names: string[], known: Map<string, Stat> | undefined): Entry[] {
  const entries: Entry[] = [];
  for (const name of names) {
    let stat = known?.get(name);
    if (!stat) {
      const found = lstatSync(native(`${folder}/${name}`), { throwIfNoEntry: false });
      if (!found) continue;
      const { mode, size, ino, mtimeMs, ctimeMs, birthtimeMs } = found;
      stat = { mode, size, ino, mtimeMs, ctimeMs, birthtimeMs };
      // A folder hears nothing of a write in a subfolder, or through another hard link.
      if (found.nlink === 1 && !isDirectory(mode)) known?.set(name, stat);
    }
    entries.push({ name, stat });
  }
  return entries;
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

export async function mapPausing<Item, Result>(
  items: Item[],
  work: (item: Item) => Result | Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  for await (const result of pausing(items, work)) results.push(result);
  return results;
}
