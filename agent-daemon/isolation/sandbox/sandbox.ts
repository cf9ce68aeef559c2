// One place in the pool: a sandbox that starts at a call, and again at the next one if it has been lost.
import type { Backend } from '../../../sdk/kaos/backend.ts';
import { remoteBackend } from '../../../sdk/kaos/remote/remote-backend.ts';
import { isLive } from '../../backends/machine/processes/process-table.ts';
import { StreamConnection } from '../../backends/stdio/stream-connection.ts';
import type { Log } from '../../log.ts';
import { keyOf, type Plan, type SandboxSpec } from './plan.ts';
import { type StartedSandbox, startSandbox } from './start.ts';

/** Giving up kills all that runs there, and a heavy build can keep a sandbox from answering for long. */
const PING_WITHIN_MS = 120_000;
/** A sandbox that takes longer to say what it holds is busy. */
const ASK_WITHIN_MS = 5000;
/** Besides the daemon inside, the first process has as children all that commands have left behind. */
const CHILDREN_OF_INIT = `cat /proc/[0-9]*/status | grep -c '^PPid:.1$'`;

/** What would be lost with a sandbox: running processes, or only the results of those that have exited. */
export type Holdings = 'processes' | 'results' | 'nothing';

export class Sandbox {
  readonly key: string;
  readonly spec: SandboxSpec;
  readonly connection: StreamConnection;
  /** When it last got a call, or was seen in use. */
  usedAt = performance.now();
  /** It runs with an earlier plan's toolchains or environment, and is replaced at a call that finds it spare. */
  isStale = false;
  readonly #idleCheck: NodeJS.Timeout;
  /** The hosts that have been opened besides the plan's. */
  readonly #opened = new Set<string>();
  #plan: Plan;
  #started: StartedSandbox | undefined;
  /** Reservations, and calls that wait for the start. */
  #claims = 0;

  constructor(plan: Plan, spec: SandboxSpec, log: Log, onIdle: () => void) {
    this.key = keyOf(plan, spec);
    this.spec = spec;
    this.#plan = plan;
    this.connection = new StreamConnection((signal) => this.#start(log, signal), {
      onLost: ({ message }) => {
        this.#opened.clear();
        log(`Lost a sandbox, with its processes. ${message} The next call starts it again.`);
      },
      answerWithinMs: PING_WITHIN_MS,
    });
    const checkIdle = (): void => {
      if (this.#isInUse) this.usedAt = performance.now();
      else if (this.#isUnusedFor(this.#plan.idleMs)) void this.ifSpare('nothing', onIdle);
    };
    this.#idleCheck = setInterval(checkIdle, Math.min(plan.idleMs, plan.unvisitedMs) / 4).unref();
  }

  /** Undefined unless it runs. */
  get backend(): Required<Backend> | undefined {
    return this.connection.state === 'connected' ? remoteBackend(this.connection) : undefined;
  }

  claim(): this {
    this.#claims++;
    return this;
  }

  release(): void {
    this.#claims--;
    this.usedAt = performance.now();
  }

  async ready(signal: AbortSignal | undefined): Promise<void> {
    await this.#started?.guard();
    await this.connection.ready(signal);
  }

  /** The network changes at once. The toolchains and the environment wait for the next start. */
  async update(plan: Plan): Promise<void> {
    const setUp = ({ env, readable, gitConfig, cgroup, memoryBytes, pids }: Plan): string =>
      JSON.stringify([env, readable, gitConfig, cgroup && [memoryBytes, pids]]);
    this.isStale ||= setUp(plan) !== setUp(this.#plan);
    this.#plan = plan;
    await this.allowNet([]);
  }

  /** Under `--sandbox` no token may open hosts, so those that were opened before close too. */
  async allowNet(rules: readonly string[]): Promise<void> {
    for (const rule of rules) this.#opened.add(rule);
    if (this.#plan.allTokens) this.#opened.clear();
    await this.#started?.setNetwork({ ...this.#plan, allowNet: [...this.#plan.allowNet, ...this.#opened] });
  }

  /** Nobody has called it, or visited one of its ports, for so long that it gives way to a newcomer. */
  get isUnvisited(): boolean {
    return this.#isUnusedFor(this.#plan.unvisitedMs);
  }

  /** Calls `end` if nobody uses it, and it holds no more than `dispensable`. */
  async ifSpare(dispensable: Holdings, end: () => void): Promise<void> {
    if (this.#isInUse) return;
    const { usedAt, backend } = this;
    const holdings = backend ? await holdingsOf(backend).catch(() => 'processes') : 'nothing';
    // A call that came meanwhile may have started something.
    const isUntouched = this.usedAt === usedAt && !this.#isInUse;
    if (isUntouched && ['nothing', dispensable].includes(holdings)) end();
  }

  async close(): Promise<void> {
    clearInterval(this.#idleCheck);
    await this.connection.close();
  }

  get #isInUse(): boolean {
    return this.#claims > 0 || !!this.connection.caller?.calls.size;
  }

  #isUnusedFor(ms: number): boolean {
    return !this.#isInUse && performance.now() - this.usedAt >= ms;
  }

  async #start(log: Log, signal: AbortSignal): Promise<StartedSandbox> {
    this.isStale = false;
    this.#started = await startSandbox(this.#plan, this.spec, {
      dialInside: (port, dialling) => remoteBackend(this.connection).dial(port, { signal: dialling }),
      caps: () => this.#plan,
      log,
      signal,
    });
    await this.allowNet([]);
    return this.#started;
  }
}

async function holdingsOf(sandbox: Required<Backend>): Promise<Holdings> {
  const signal = AbortSignal.timeout(ASK_WITHIN_MS);
  const named = await sandbox.processes({ signal });
  if (named.some(isLive)) return 'processes';
  const { stdout } = await sandbox.run(['/bin/sh', '-c', CHILDREN_OF_INIT], { cwd: '/', signal });
  if (Number(new TextDecoder().decode(stdout)) > 1) return 'processes';
  // Nobody comes back for a terminal that was left with `exit`.
  return named.some(({ pty }) => !pty) ? 'results' : 'nothing';
}
