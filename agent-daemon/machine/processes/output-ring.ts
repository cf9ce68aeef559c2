import { chunksOf } from '../../../sdk/kaos/bytes.ts';
import { kaosError } from '../../../sdk/kaos/errors.ts';
import { DEAD_READER_MS, RING_BYTES } from '../../../sdk/kaos/limits.ts';

/** Small, so that a reader on a slow link takes something often enough to count as alive. */
const CHUNK_BYTES = 16 * 1024;

interface Reader {
  /** Counted from the first byte of the output. */
  position: number;
  lastTookAt: number;
  wake?: () => void;
}

/** The latest output of one stream, for any number of readers. A live reader pauses the source; a dead one does not. */
export class OutputRing {
  readonly #bytes = new Uint8Array(RING_BYTES);
  readonly #readers = new Set<Reader>();
  #written = 0;
  #end: { error?: unknown } | undefined;
  #wakeWriter: (() => void) | undefined;

  /** Takes all of `source`. A failure goes to the readers, after the bytes that came before it. */
  async fill(source: ReadableStream<Uint8Array>): Promise<void> {
    try {
      for await (let chunk of chunksOf(source)) {
        while (chunk.length > 0) {
          const at = this.#written % RING_BYTES;
          const count = Math.min(chunk.length, RING_BYTES - at, this.#room());
          if (count === 0) await this.#readerMovesOrDies();
          this.#bytes.set(chunk.subarray(0, count), at);
          this.#written += count;
          chunk = chunk.subarray(count);
          this.#wakeReaders();
        }
      }
      this.#end = {};
    } catch (error) {
      this.#end = { error };
    }
    this.#wakeReaders();
  }

  /** Gives what the ring holds, then what comes, until `detached` aborts. */
  read(detached: AbortSignal): ReadableStream<Uint8Array> {
    const reader: Reader = { position: this.#oldest(), lastTookAt: performance.now() };
    this.#readers.add(reader);
    const leave = (): boolean => {
      this.#wakeWriter?.();
      return this.#readers.delete(reader);
    };
    return new ReadableStream<Uint8Array>(
      {
        start: (controller) =>
          detached.addEventListener('abort', () => {
            if (leave()) controller.close();
          }),
        pull: async (controller) => {
          while (reader.position === this.#written && !this.#end)
            await new Promise<void>((wake) => (reader.wake = wake));
          if (!this.#readers.has(reader)) return;
          const missed = this.#oldest() - reader.position;
          if (missed <= 0 && reader.position < this.#written) return controller.enqueue(this.#take(reader));
          leave();
          if (missed > 0)
            throw kaosError('ELIMIT', `This reader stalled and missed ${missed} bytes of output; attach again`);
          if (this.#end?.error) throw this.#end.error;
          controller.close();
        },
        cancel: () => void leave(),
      },
      { highWaterMark: 0 },
    );
  }

  #oldest(): number {
    return Math.max(0, this.#written - RING_BYTES);
  }

  #take(reader: Reader): Uint8Array {
    const at = reader.position % RING_BYTES;
    const chunk = this.#bytes.slice(at, at + Math.min(CHUNK_BYTES, this.#written - reader.position));
    reader.position += chunk.length;
    reader.lastTookAt = performance.now();
    this.#wakeWriter?.();
    return chunk;
  }

  #roomBefore(reader: Reader): number {
    return reader.position + RING_BYTES - this.#written;
  }

  #msToLive(reader: Reader): number {
    return reader.lastTookAt + DEAD_READER_MS - performance.now();
  }

  /** How much can be written without passing a reader that is not dead. */
  #room(): number {
    let room = RING_BYTES;
    for (const reader of this.#readers) {
      const before = this.#roomBefore(reader);
      if (before > 0 || (before === 0 && this.#msToLive(reader) > 0)) room = Math.min(room, before);
    }
    return room;
  }

  async #readerMovesOrDies(): Promise<void> {
    const inTheWay = [...this.#readers].filter((reader) => this.#roomBefore(reader) === 0);
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((wake) => {
      this.#wakeWriter = wake;
      timer = setTimeout(wake, Math.max(1, ...inTheWay.map((reader) => this.#msToLive(reader))));
    });
    clearTimeout(timer);
  }

  #wakeReaders(): void {
    for (const reader of this.#readers) reader.wake?.();
  }
}
