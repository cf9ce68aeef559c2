import type { Terminal } from '@xterm/xterm';

/** xterm.js yields to the page only between writes. */
const WRITE_BYTES = 4096;
const SKIP_MS = 200;
const KEPT_BYTES = 32 * 1024;

/** Draws a process's output no faster than the screen can take it, so that a flood waits on the daemon and not here. */
export class Painter {
  readonly #screen: Terminal;
  #isDrawing = false;
  /** While skipping, the end of what has come. */
  #kept: Uint8Array | undefined;

  constructor(screen: Terminal) {
    this.#screen = screen;
  }

  async draw(chunk: Uint8Array): Promise<void> {
    if (this.#kept) {
      const joined = new Uint8Array(this.#kept.length + chunk.length);
      joined.set(this.#kept);
      joined.set(chunk, this.#kept.length);
      this.#kept = joined.subarray(-KEPT_BYTES);
      return;
    }
    this.#isDrawing = true;
    for (let at = 0; at < chunk.length; at += WRITE_BYTES) this.#screen.write(chunk.subarray(at, at + WRITE_BYTES));
    await new Promise<void>((resolve) => this.#screen.write('', resolve));
    this.#isDrawing = false;
  }

  /** At Ctrl-C a tty drops the output that it has queued. Seconds of it may be on their way here, so we do the same. */
  skipBacklog(): void {
    if (!this.#isDrawing || this.#kept) return;
    this.#kept = new Uint8Array();
    this.#screen.write('', () =>
      setTimeout(() => {
        const kept = this.#kept!;
        this.#kept = undefined;
        void this.draw(kept);
      }, SKIP_MS),
    );
  }
}
