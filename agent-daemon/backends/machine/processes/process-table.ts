import { setTimeout as sleep } from 'node:timers/promises';
import type { Backend, BackendRunOptions } from '../../../../sdk/kaos/backend.ts';
import { closedError, kaosError } from '../../../../sdk/kaos/errors.ts';
import type {
  AttachOptions,
  Features,
  KaosProcess,
  ProcessInfo,
  RunResult,
  SpawnOptions,
} from '../../../../sdk/kaos/kaos.ts';
import { KILL_GRACE_MS, MAX_NAMED_PROCESSES } from '../../../../sdk/kaos/limits.ts';
import { terminate } from '../../../../sdk/kaos/terminate.ts';
import { NamedProcess } from './named-process.ts';
import type { Launch } from './raw-process.ts';
import { runToExit } from './run.ts';
import { loadEmulator, Screen } from './screen/screen.ts';
import { SpoolQuota } from './spool.ts';
import { StartedProcess } from './started-process.ts';

/** What a backend can do because its processes are in a `ProcessTable`. */
export const PROCESS_FEATURES = {
  offsets: true,
  screens: true,
  ignoreStdin: true,
  countedInput: true,
} satisfies Partial<Features>;

/** Whether a named process, or anything that it started, still runs. */
export const isLive = ({ running, hasChildren }: ProcessInfo): boolean => running || !!hasChildren;

/** Ends a named process with all that it started, and forgets it. */
export async function endNamed(backend: Required<Backend>, { name, pty }: ProcessInfo): Promise<void> {
  const child = await backend.attach(name, {});
  await Promise.all([child.stdout.cancel(), child.stderr.cancel(), terminate(child, !!pty)]);
  await child.wait().finally(() => child.dispose());
  await backend.forget(name, {});
}

/** The process calls of a backend, over its one way to start a process. */
export class ProcessTable implements Pick<Backend, 'spawn' | 'run' | 'processes' | 'attach' | 'forget' | 'close'> {
  readonly #launch: Launch;
  readonly #starting = new Set<Promise<unknown>>();
  /** Every process whose session may still have members. */
  readonly #alive = new Set<StartedProcess>();
  /** Oldest first. A name is held by `undefined` while its process starts. */
  readonly #named = new Map<string, NamedProcess | undefined>();
  readonly #quota = new SpoolQuota();
  #closed = false;

  constructor(launch: Launch) {
    this.#launch = launch;
  }

  async spawn(args: string[], options: SpawnOptions & { cwd: string }): Promise<KaosProcess> {
    const { name, cwd, pty, stdin } = options;
    if (pty && stdin) throw kaosError('EINVAL', `A process with pty reads its terminal, so stdin cannot be '${stdin}'`);
    if (name === undefined) return this.#start(args, options);
    const isFull = this.#named.size >= MAX_NAMED_PROCESSES;
    const previous = this.#claim(name, isFull ? (await this.processes()).filter((info) => !isLive(info)) : []);
    try {
      const command = { name, args, cwd, ...(pty && { pty: { cols: pty.cols, rows: pty.rows } }) };
      const screen = pty && new Screen(await loadEmulator(), pty.cols, pty.rows);
      const named = new NamedProcess(await this.#start(args, options), command, this.#quota, screen);
      this.#named.set(name, named);
      previous?.release(true);
      return named.attach({});
    } catch (error) {
      if (previous) this.#named.set(name, previous);
      else this.#named.delete(name);
      throw error;
    }
  }

  async run(args: string[], options: BackendRunOptions): Promise<RunResult<Uint8Array>> {
    const { cwd, env, signal, timeoutMs } = options;
    const stdin = (options.input ?? options.streams?.input) ? undefined : 'ignore';
    return runToExit(await this.#start(args, { cwd, env, signal, timeoutMs, stdin }), options);
  }

  async processes(): Promise<ProcessInfo[]> {
    return Promise.all([...this.#named.values()].flatMap((named) => named?.info() ?? []));
  }

  async attach(name: string, options: AttachOptions): Promise<KaosProcess> {
    return this.#find(name, options.id).attach(options);
  }

  async forget(name: string, { id }: { id?: string }): Promise<void> {
    if (this.#find(name, id).child.running) {
      throw kaosError('EBUSY', `The process named "${name}" is running; kill it before you forget it`);
    }
    this.#drop(name);
  }

  /** Ends every process, and starts no more. */
  async close(): Promise<void> {
    this.#closed = true;
    await Promise.allSettled(this.#starting);
    await Promise.allSettled([...this.#alive].map((child) => this.#discard(child)));
    for (const named of this.#named.values()) named?.release(false);
  }

  #find(name: string, id: string | undefined): NamedProcess {
    const named = this.#named.get(name);
    if (!named) throw kaosError('ENOENT', `No process is named "${name}"`);
    if (id !== undefined && id !== named.id) {
      throw kaosError('ENOENT', `The process named "${name}" with that id is gone: another one has the name now`);
    }
    return named;
  }

  #drop(name: string): void {
    this.#named.get(name)?.release(true);
    this.#named.delete(name);
  }

  /** Holds `name`, and gives the exited process that had it. To make room, it drops the oldest of `finished`. */
  #claim(name: string, finished: ProcessInfo[]): NamedProcess | undefined {
    const previous = this.#named.get(name);
    if (this.#named.has(name) && previous?.child.running !== false) {
      throw kaosError('EEXIST', `A process named "${name}" is running; attach to it, or kill it first`);
    }
    this.#named.delete(name);
    if (this.#named.size >= MAX_NAMED_PROCESSES) {
      const oldest = finished.find((info) => this.#named.get(info.name)?.id === info.id);
      if (!oldest) throw kaosError('ELIMIT', `${MAX_NAMED_PROCESSES} named processes are running already`);
      this.#drop(oldest.name);
    }
    this.#named.set(name, undefined);
    return previous;
  }

  #start(args: string[], options: SpawnOptions & { cwd: string }): Promise<StartedProcess> {
    const starting = this.#launchIfWanted(args, options).finally(() => this.#starting.delete(starting));
    this.#starting.add(starting);
    return starting;
  }

  async #launchIfWanted(args: string[], options: SpawnOptions & { cwd: string }): Promise<StartedProcess> {
    const requireWanted = (): void => {
      options.signal?.throwIfAborted();
      if (this.#closed) throw closedError();
    };
    requireWanted();
    const raw = await this.#launch(args, options);
    const child = new StartedProcess(raw, options.timeoutMs);
    this.#alive.add(child);
    void raw.gone.then(() => this.#alive.delete(child));
    if (this.#closed || options.signal?.aborted) await this.#discard(child);
    requireWanted();
    return child;
  }

  async #discard(child: StartedProcess): Promise<void> {
    await child.terminate();
    // Bounded, since a process that is stuck in the kernel or out of reach outlasts even SIGKILL.
    await Promise.race([child.wait().catch(() => {}), sleep(KILL_GRACE_MS, undefined, { ref: false })]);
    await child.dispose();
  }
}
