import type { KaosProcess, SpawnOptions } from '../../kaos.ts';
import { terminate } from '../../terminate.ts';
import type { Clock } from '../clock.ts';
import type { Receiver } from '../receiver.ts';

/** A process can be killed after its exit, for the sake of the children left in its group. */
const FINISHED_HANDLES_KEPT = 64;

interface ProcessCall {
  readonly id: number;
  readonly signal: AbortSignal;
  readonly cutShort: boolean;
  input(): Receiver;
}

/** The processes that one session has started or attached to, by the number of the call that did so. */
export class HeldProcesses {
  readonly #clock: Clock;
  readonly #byHandle = new Map<number, KaosProcess>();
  readonly #finished: number[] = [];
  readonly #endings = new Set<Promise<void>>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get(handle: number): KaosProcess | undefined {
    return this.#byHandle.get(handle);
  }

  /** Feeds the process its input. If the call is cut short, the process dies with it, unless it is named. */
  hold(call: ProcessCall, process: KaosProcess, { name, pty }: SpawnOptions): void {
    this.#byHandle.set(call.id, process);
    void feed(call.input(), process.stdin.getWriter());
    const end = async (): Promise<void> => {
      if (call.cutShort && name === undefined) await terminate(process, !!pty, this.#clock);
      // Nobody is left to tell of a failure.
      await process.dispose().catch(() => {});
    };
    const release = (): void => {
      if (this.#finished.push(call.id) > FINISHED_HANDLES_KEPT) this.#byHandle.delete(this.#finished.shift()!);
      const ending = end().finally(() => this.#endings.delete(ending));
      this.#endings.add(ending);
    };
    if (call.signal.aborted) release();
    else call.signal.addEventListener('abort', release);
  }

  /** Resolves once the processes of the calls that are over have been dealt with. */
  async settled(): Promise<void> {
    await Promise.all(this.#endings);
  }
}

/** Only a clean end closes stdin: a client that goes away must not end a named process's input. */
async function feed(input: Receiver, stdin: WritableStreamDefaultWriter<Uint8Array>): Promise<void> {
  try {
    for (let chunk; (chunk = await input.read());) await stdin.write(chunk);
    await stdin.close();
  } catch (error) {
    input.stop(error);
  }
}
