// The stats of files that inotify says nobody has written since, so that a scan need not ask for them again.
import { readFileSync, statfsSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Stat } from '../../../../sdk/agent/checkpoints/disk.ts';
import { nameOf } from '../../../../sdk/kaos/paths.ts';
import { type BytePath, toBuffer } from '../byte-paths.ts';
import { learnQueueSize, onOverflow } from '../watch/overflow.ts';
import { subscribe } from '../watch/system-watches.ts';

/** ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs, by statfs(2). On others, another machine may write unreported. */
const LOCAL_TYPES = new Set([0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0xf2f52010, 0x01021994, 0x794c7630]);
/** The rest are for the user's editor and dev servers. */
const SHARE_OF_WATCHES = 1 / 8;

let watchesLeft: number | undefined;

/** Gives the absolute path of one in the root. */
export type Resolve = (path: BytePath) => BytePath;

interface Folder {
  ino: number;
  /** By name. An event deletes one. */
  stats: Map<string, Stat>;
  unsubscribe: () => void;
}

export class KnownStats {
  readonly #real: Resolve;
  /** By their paths in the root. */
  readonly #folders = new Map<BytePath, Folder>();
  /** On other file systems, where asking again may be a round trip. */
  readonly #remote = new Set<BytePath>();
  readonly #hasQueueSize = learnQueueSize();
  readonly #stopListening = onOverflow(() => this.#forgetAll());

  constructor(real: Resolve) {
    this.#real = real;
  }

  /** Resolves once every write so far has been heard of. The kernel queues an event before the write returns. */
  async settle(): Promise<void> {
    await this.#hasQueueSize;
    // The loop polls by the second turn, and has judged by the third whether the queue was full.
    for (let turn = 0; turn < 3; turn++) await nextTurn();
  }

  /** Where the caller keeps the stats that it takes in this folder from now on. Undefined if that cannot be watched. */
  of(path: BytePath, ino: number): Map<string, Stat> | undefined {
    if (this.#folders.get(path)?.ino !== ino && !this.#remote.has(path)) this.#watch(path, ino);
    return this.#folders.get(path)?.stats;
  }

  all(): [folder: BytePath, stats: Map<string, Stat>][] {
    return Array.from(this.#folders, ([path, { stats }]) => [path, stats]);
  }

  close(): void {
    this.#stopListening();
    this.#forgetAll();
  }

  #watch(path: BytePath, ino: number): void {
    this.#forget(path);
    const directory = this.#real(path);
    const stats = new Map<string, Stat>();
    const onError = (): void => this.#forget(path);
    // The folder's own move or removal comes under its name.
    const onEvent = (name: BytePath | null): void =>
      !name || name === nameOf(path) ? onError() : void stats.delete(name);
    try {
      watchesLeft ??= SHARE_OF_WATCHES * Number(readFileSync('/proc/sys/fs/inotify/max_user_watches', 'utf8'));
      if (watchesLeft < 1) return;
      if (!LOCAL_TYPES.has(statfsSync(toBuffer(directory)).type)) return void this.#remote.add(path);
      const unsubscribe = subscribe({ directory, onEvent, onError, isBackground: true }, false);
      this.#folders.set(path, { ino, stats, unsubscribe });
      watchesLeft--;
    } catch {
      // Each scan then looks at all its files.
    }
  }

  #forget(path: BytePath): void {
    const folder = this.#folders.get(path);
    if (!folder) return;
    this.#folders.delete(path);
    folder.stats.clear();
    folder.unsubscribe();
    watchesLeft!++;
  }

  #forgetAll(): void {
    for (const path of this.#folders.keys()) this.#forget(path);
  }
}
