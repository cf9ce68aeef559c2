import { BYTES, check } from '../../../sdk/kaos/arguments.ts';
import { KaosError, kaosError } from '../../../sdk/kaos/errors.ts';
import type { KaosProcess } from '../../../sdk/kaos/kaos.ts';
import { OutputRing } from './output-ring.ts';
import type { StartedProcess } from './started-process.ts';

/** A process that clients come to and go from. */
export class NamedProcess {
  readonly child: StartedProcess;
  readonly #stdin: WritableStreamDefaultWriter<Uint8Array>;
  readonly #stdout = new OutputRing();
  readonly #stderr = new OutputRing();
  /** Not the child's own promise, which would hold on to every client that has ever waited. */
  readonly #waiting = new Set<() => void>();

  constructor(child: StartedProcess) {
    this.child = child;
    this.#stdin = child.stdin.getWriter();
    void this.#stdout.fill(child.stdout);
    void this.#stderr.fill(child.stderr);
    const tell = (): void => this.#waiting.forEach((settle) => settle());
    child.wait().then(tell, tell);
  }

  attach(): KaosProcess {
    const { child } = this;
    const attachment = new AbortController();
    const detached = attachment.signal;
    const exitCode = new Promise<number>((resolve, reject) => {
      const settle = (): void => resolve(child.wait());
      if (child.running) this.#waiting.add(settle);
      else settle();
      detached.addEventListener('abort', () => {
        this.#waiting.delete(settle);
        reject(detached.reason);
      });
    });
    exitCode.catch(() => {});

    return {
      pid: child.pid,
      stdin: new WritableStream({
        start: (controller) => detached.addEventListener('abort', () => controller.error(detached.reason)),
        write: (chunk) => this.#write(chunk),
        // Another client may have closed it already.
        close: () => this.#stdin.close().catch(() => {}),
      }),
      stdout: this.#stdout.read(detached),
      stderr: this.#stderr.read(detached),
      get exitCode() {
        return child.exitCode;
      },
      get exitSignal() {
        return child.exitSignal;
      },
      wait: () => exitCode,
      kill: (signal) => child.kill(signal),
      resize: (cols, rows) => child.resize(cols, rows),
      dispose: async () => attachment.abort(kaosError('ECANCELED', 'Detached from the process, which runs on')),
    };
  }

  async #write(chunk: Uint8Array): Promise<void> {
    // Checked here, since a write that the shared stream refuses would break it for every client.
    check('chunk', chunk, BYTES);
    await this.#stdin.write(chunk).catch((error) => {
      throw error instanceof KaosError
        ? error
        : kaosError('EPIPE', 'Another client has closed the input of the process');
    });
  }
}
