import { chunksOf, concatBytes } from '../../../sdk/kaos/bytes.ts';
import type { RunOptions, RunResult } from '../../../sdk/kaos/kaos.ts';
import { DEFAULT_OUTPUT_BYTES } from '../../../sdk/kaos/limits.ts';
import type { StartedProcess } from './started-process.ts';

/** Keeps the start of a stream and drains the rest, so that the writer neither pauses nor gets `SIGPIPE`. */
class Capture {
  readonly ended: Promise<void>;
  truncated = false;
  #chunks: Uint8Array[] = [];
  #room: number;

  constructor(stream: ReadableStream<Uint8Array>, maxBytes: number) {
    this.#room = maxBytes;
    this.ended = this.#drain(stream);
  }

  /** Gives what was kept, and keeps no more. */
  take(): Uint8Array {
    this.#room = 0;
    return concatBytes(this.#chunks.splice(0));
  }

  async #drain(stream: ReadableStream<Uint8Array>): Promise<void> {
    for await (const chunk of chunksOf(stream)) {
      const kept = chunk.subarray(0, this.#room);
      if (kept.length > 0) this.#chunks.push(kept);
      this.#room -= kept.length;
      this.truncated ||= kept.length < chunk.length;
    }
  }
}

async function feed(child: StartedProcess, input: Uint8Array | undefined): Promise<void> {
  const writer = child.stdin.getWriter();
  if (input?.length) await writer.write(input);
  await writer.close();
}

/** Sees a process to its exit, and collects its output. */
export async function runToExit(
  child: StartedProcess,
  { input, maxOutputBytes = DEFAULT_OUTPUT_BYTES, signal }: RunOptions & { input?: Uint8Array },
): Promise<RunResult<Uint8Array>> {
  const stdout = new Capture(child.stdout, maxOutputBytes);
  const stderr = new Capture(child.stderr, maxOutputBytes);
  let isOutputOver = false;
  const outputEnded = Promise.all([stdout.ended, stderr.ended]);
  outputEnded.then(() => (isOutputOver = true)).catch(() => {});
  // A program need not read its input.
  feed(child, input).catch(() => {});

  const stop = (): void => void child.terminate();
  signal?.addEventListener('abort', stop);
  if (signal?.aborted) stop();
  try {
    const exitCode = await child.wait();
    if (child.timedOut || signal?.aborted) await child.terminate();
    signal?.throwIfAborted();
    if (!isOutputOver) await Promise.race([outputEnded, child.flushed()]);
    const { exitSignal, timedOut } = child;
    const truncated = stdout.truncated || stderr.truncated;
    return { exitCode, exitSignal, stdout: stdout.take(), stderr: stderr.take(), truncated, timedOut };
  } finally {
    signal?.removeEventListener('abort', stop);
  }
}
