// From a turn's first command to its end, a scan may look only at the files that a watch has reported. No watch hears of
// a write through `mmap` or a new hard link, so it is trusted only for a moment after every file was checked.
import type { Disk, Watch } from './disk.ts';
import { asShared, type Change } from './versions.ts';

/** That moment, as a multiple of the time that the check took, and at most. */
const TRUST_FACTOR = 10;
const MAX_TRUST_MS = 1000;

export class WatchedTurns {
  readonly #disk: Disk;
  readonly #onIdle: () => void;
  /** Each with the missed changes that its record lacks. */
  readonly #turns = new Map<string, Change[]>();
  /** Those for which a scan has trusted the watch since the last check. */
  readonly #trusting = new Set<string>();
  /** The paths that the watch has missed, each with the turns that may have changed it. */
  readonly #missed = new Map<string, string[]>();
  #watch: Watch | undefined;
  #trustedUntil = 0;

  constructor(disk: Disk, onIdle: () => void) {
    this.#disk = disk;
    this.#onIdle = onIdle;
  }

  add(turn: string): void {
    this.#watch ??= this.#disk.watch?.(this.#onIdle);
    if (!this.#watch || this.#turns.has(turn)) return;
    this.#turns.set(turn, []);
    this.distrust();
  }

  remove(turn: string): void {
    this.#turns.delete(turn);
    this.#trusting.delete(turn);
    if (this.#turns.size === 0) this.close();
  }

  /** The next command opens another watch. */
  close(): void {
    this.#watch?.close();
    this.#watch = undefined;
    for (const [turn, { length }] of this.#turns) if (length === 0) this.#turns.delete(turn);
  }

  /** Has the next scan check every file, and says whether one has trusted the watch since the last that did. */
  distrust(): boolean {
    this.#trustedUntil = 0;
    return this.#trusting.size > 0;
  }

  /** Gives the watch for a scan that begins now. */
  async beforeScan(): Promise<Watch | undefined> {
    const [watch, startedAt] = [this.#watch, performance.now()];
    if (watch && startedAt < this.#trustedUntil) {
      for (const turn of this.#turns.keys()) this.#trusting.add(turn);
    } else if (watch) {
      this.#trustedUntil = startedAt + MAX_TRUST_MS;
      const missed = await watch.missed();
      this.#trustedUntil = Math.min(this.#trustedUntil, startedAt + TRUST_FACTOR * (performance.now() - startedAt));
      // Else it has changed since the last scan, like any other.
      if (this.#trusting.size > 0) for (const path of missed) this.#missed.set(path, [...this.#trusting]);
      this.#trusting.clear();
    }
    return watch;
  }

  /** Whether the change may lie before the last scan, so that nobody knows who was acting. */
  isMissed({ path }: Change): boolean {
    return this.#missed.has(path);
  }

  /** Once a scan's changes are stored. */
  afterScan(changes: Change[]): void {
    for (const change of changes) {
      for (const turn of this.#missed.get(change.path) ?? []) this.#turns.get(turn)?.push(asShared(change));
    }
    this.#missed.clear();
  }

  takeMissed(turn: string): Change[] {
    return this.#turns.get(turn)?.splice(0) ?? [];
  }
}
