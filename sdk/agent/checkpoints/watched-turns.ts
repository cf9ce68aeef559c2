// From a turn's first command to its end, scans look only at the files that a watch has reported. Each file is checked
// at those two points, since no watch hears of a write through `mmap` or a new hard link.
import type { Disk, Watch } from './disk.ts';

interface Owner {
  /** Runs work between two requests. */
  inTurn(work: () => Promise<void>): void;
  /** The files have changed unreported, while these turns relied on the watch. */
  onMissed(paths: Set<string>, turns: string[]): Promise<void>;
}

export class WatchedTurns {
  watch: Watch | undefined;
  readonly #turns = new Set<string>();
  readonly #disk: Disk;
  readonly #owner: Owner;

  constructor(disk: Disk, owner: Owner) {
    this.#disk = disk;
    this.#owner = owner;
  }

  async add(turn: string): Promise<void> {
    if (this.#turns.has(turn) || !this.#disk.watch) return;
    await this.check();
    this.watch ??= this.#disk.watch(() => this.#owner.inTurn(() => this.remove([...this.#turns])));
    this.#turns.add(turn);
  }

  async remove(turns: string[]): Promise<void> {
    if (!turns.some((turn) => this.#turns.has(turn))) return;
    await this.check().finally(() => {
      for (const turn of turns) this.#turns.delete(turn);
      if (this.#turns.size > 0) return;
      this.watch!.close();
      this.watch = undefined;
    });
  }

  /** After this, a scan with the watch is as good as one without. */
  async check(): Promise<void> {
    const missed = new Set(await this.watch?.missed());
    if (missed.size > 0) await this.#owner.onMissed(missed, [...this.#turns]);
  }
}
