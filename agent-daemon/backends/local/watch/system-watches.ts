// The system's watches, for the whole process.
import { type FSWatcher, watch } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { hasCode } from '../../../../sdk/kaos/errors.ts';
import { isWithin, joinPath } from '../../../../sdk/kaos/paths.ts';
import { type BytePath, toBuffer } from '../byte-paths.ts';
import { withSlashes } from '../paths.ts';
import { countEvent, reportLoss, spareEvents } from './overflow.ts';

export interface Subscriber {
  directory: BytePath;
  /** Gets a path relative to `directory`, or null if the system lost track of what changed. */
  onEvent(relativePath: BytePath | null): void;
  onError(error: Error): void;
  /** Its watch does not keep the process running. */
  isBackground?: boolean;
}

interface SystemWatch {
  directory: BytePath;
  watcher: FSWatcher;
  subscribers: Set<Subscriber>;
}

/** How long macOS may hold an event back, and libuv may take to start its new stream. */
const STREAM_LAG_MS = 500;

/** The recursive watches that a later subscriber at or below their directory can use. */
const shareable = new Set<SystemWatch>();
const watchersByDirectory = new Map<BytePath, number>();
const unused: SystemWatch[] = [];
let closing: Promise<void> | undefined;

/**
 * On macOS, libuv fails every watcher of the process past 4,096 paths. On Windows, a folder above a watched one cannot be
 * renamed. Both watch a whole tree at once. On Linux, Node only imitates that, with a watch for every file.
 */
export const hasRecursiveWatch = (): boolean => process.platform === 'darwin' || process.platform === 'win32';

let restart: { since: number; timer: NodeJS.Timeout } | undefined;

/**
 * On macOS, all watchers share one stream of events. libuv replaces it whenever one opens or closes, which drops the
 * events on their way. So once the new stream runs, every watch compares its tree with the disk.
 */
function makeUpForRestart(): void {
  if (process.platform !== 'darwin') return;
  const since = restart?.since ?? Date.now() - STREAM_LAG_MS;
  clearTimeout(restart?.timer);
  const timer = setTimeout(() => {
    restart = undefined;
    reportLoss(since);
  }, STREAM_LAG_MS);
  restart = { since, timer: timer.unref() };
}

function open({ directory, isBackground }: Subscriber, recursive: boolean): SystemWatch {
  const subscribers = new Set<Subscriber>();
  const watcher = watch(
    toBuffer(directory),
    { recursive, persistent: !isBackground, encoding: 'latin1' },
    (_event, name) => {
      countEvent(1 / (watchersByDirectory.get(directory) ?? 1));
      const path = name === null ? null : joinPath(directory, withSlashes(name));
      for (const subscriber of subscribers) {
        const prefix = joinPath(subscriber.directory, '');
        if (path === null || path.startsWith(prefix)) subscriber.onEvent(path && path.slice(prefix.length));
      }
    },
  );
  watcher.on('error', (error) => {
    // Windows reports a directory's removal as EPERM.
    if (!hasCode(error, 'EPERM')) for (const subscriber of subscribers) subscriber.onError(error);
  });
  watchersByDirectory.set(directory, (watchersByDirectory.get(directory) ?? 0) + 1);
  makeUpForRestart();
  return { directory, watcher, subscribers };
}

/** Gives the function that ends the subscription. It may hear of paths further down even without `recursive`. */
export function subscribe(subscriber: Subscriber, recursive: boolean): () => void {
  const shared = [...shareable].find(({ directory }) => isWithin(subscriber.directory, directory));
  const system = shared ?? open(subscriber, recursive);
  if (!shared && recursive) shareable.add(system);
  system.subscribers.add(subscriber);
  return () => {
    // Its first subscriber may have left because the directory is gone.
    if (!shared) shareable.delete(system);
    if (!system.subscribers.delete(subscriber) || system.subscribers.size > 0) return;
    unused.push(system);
    closing ??= closeUnused();
  };
}

/** Resolves once the system has got back every watch that has no subscriber. */
export const watchesClosed = async (): Promise<void> => closing;

/** The events of a closed watcher go uncounted, and closing makes one more. So the queue is emptied before each batch. */
async function closeUnused(): Promise<void> {
  while (unused.length > 0) {
    const batch = unused.splice(-spareEvents());
    // The first of these may come before the event loop next polls.
    await nextTurn();
    await nextTurn();
    for (const { directory, watcher } of batch) {
      watcher.close();
      makeUpForRestart();
      const others = watchersByDirectory.get(directory)! - 1;
      if (others > 0) watchersByDirectory.set(directory, others);
      else watchersByDirectory.delete(directory);
    }
  }
  closing = undefined;
}
