import type { KaosProcess } from '../../kaos.ts';
import type { Clock } from '../clock.ts';
import type { Receiver } from '../receiver.ts';

/** The time between SIGTERM and SIGKILL, in which a build can remove its lock files. */
const GRACE_MS = 2000;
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
  hold(call: ProcessCall, process: KaosProcess, named: boolean): void {
    this.#byHandle.set(call.id, process);
    void feed(call.input(), process.stdin.getWriter());
    const release = (): void => {
      if (this.#finished.push(call.id) > FINISHED_HANDLES_KEPT) this.#byHandle.delete(this.#finished.shift()!);
      const ending = this.#end(process, call.cutShort && !named).finally(() => this.#endings.delete(ending));
      this.#endings.add(ending);
    };
    if (call.signal.aborted) release();
    else call.signal.addEventListener('abort', release);
  }

  /** Resolves once the processes of the calls that are over have been dealt with. */
  async settled(): Promise<void> {
    await Promise.all(this.#endings);
  }

  async #end(process: KaosProcess, kill: boolean): Promise<void> {
    // Nobody is left to tell of a failure.
    const quietly = (work: Promise<unknown>): Promise<unknown> => work.catch(() => {});
    if (kill) {
      await quietly(process.kill('SIGTERM'));
      await new Promise<void>((resolve) => {
        const cancelGrace = this.#clock.after(GRACE_MS, resolve);
        void quietly(process.wait()).then(cancelGrace).then(resolve);
      });
      await quietly(process.kill('SIGKILL'));
    }
    await quietly(process.dispose());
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
