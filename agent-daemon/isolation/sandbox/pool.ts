// DIR's sandboxes, which are children of the holder or else of the daemon. Each starts at its first call, and ends when idle.
import type { Backend } from '../../../sdk/kaos/backend.ts';
import { closedError, hasCode, kaosError } from '../../../sdk/kaos/errors.ts';
import type { Abortable } from '../../../sdk/kaos/kaos.ts';
import type { Welcome } from '../../../sdk/kaos/protocol/handshake.ts';
import { remoteBackend, type SessionSource } from '../../../sdk/kaos/remote/remote-backend.ts';
import { sleep } from '../../../sdk/shared/abort.ts';
import { oneAtATime } from '../../../sdk/shared/pool.ts';
import type { Log } from '../../log.ts';
import { normalRules } from './network/allow-list.ts';
import { factsOf, keyOf, type Plan, planFor, type SandboxSpec } from './plan.ts';
import { type Holdings, Sandbox } from './sandbox.ts';

export const MAX_IN_LINE = 256;
/** Nothing tells when the last process in a sandbox exits, so the first in line asks. */
const LINE_POLL_MS = 250;
/** After a restart, the time that turns have to come back for their commands' results before those make room. */
const COME_BACK_MS = 10_000;
const MAX_NEWS = 4096;

export class SandboxPool {
  readonly #log: Log;
  readonly #sandboxes = new Map<string, Sandbox>();
  readonly #line: { owner: string | undefined }[] = [];
  /** For the sandboxes that have given way, what their owners are told. */
  readonly #news = new Map<string, { text: string; isTold?: true }>();
  readonly #inTurn = oneAtATime();
  #plans: readonly Plan[];
  #resultsStayUntil = 0;
  /** Resolves once all that were ended have gone. */
  #gone: Promise<unknown> = Promise.resolve();

  constructor(plans: readonly Plan[], log: Log) {
    this.#plans = plans;
    this.#log = log;
  }

  /**
   * The backend holds nothing, and stays good however often its sandbox ends and starts. Each call goes to the
   * connection that `inHolder` gives, and to this pool if that gives none.
   */
  backendFor(
    plan: Plan,
    spec: SandboxSpec,
    inHolder?: (mayStart: boolean, signal?: AbortSignal) => Promise<SessionSource | undefined>,
  ): Required<Backend> {
    const key = keyOf(plan, spec);
    const backend = remoteBackend({
      // Never `connected`, so that every call comes through `ready`.
      state: 'reconnecting',
      caller: undefined,
      welcome: { facts: factsOf(plan, spec) } as Welcome,
      ready: async (signal) =>
        ((await inHolder?.(true, signal)) ?? (await this.#enter(key, spec, signal)).connection).ready(signal),
      close() {},
    });
    // Clients poll these lists, which must neither start a sandbox nor keep it from ending.
    const ifRunning = async ({ signal }: Abortable): Promise<Required<Backend> | undefined> =>
      (await inHolder?.(false, signal)) ? backend : this.#sandboxes.get(key)?.backend;
    return {
      ...backend,
      processes: async (options) => (await ifRunning(options))?.processes(options) ?? [],
      ports: async (options) => (await ifRunning(options))?.ports(options) ?? [],
      attach: (name, options) =>
        backend.attach(name, options).catch((error: Error) => {
          const news = hasCode(error, 'ENOENT') && this.#news.get(key);
          throw news ? kaosError('ENOENT', `${error.message} ${news.text}`) : error;
        }),
      pool: async (action) => {
        if (await inHolder?.(false)) return backend.pool(action);
        if (action === 'end') await this.#end(this.#sandboxes.get(key));
        return [...this.#sandboxes.values()].map((sandbox) => sandbox.spec.owner ?? null);
      },
      reserve: async ({ signal, wait = true }) => {
        if (await inHolder?.(true, signal)) return backend.reserve({ signal, wait });
        const sandbox = await this.#enter(key, spec, signal, wait);
        signal.throwIfAborted();
        sandbox.claim();
        signal.addEventListener('abort', () => sandbox.release());
        const news = this.#news.get(key);
        if (!wait || !news || news.isTold) return undefined;
        news.isTold = true;
        return news.text;
      },
      allowNet: async (hosts, options) => {
        const rules = normalRules(hosts);
        if (await inHolder?.(true, options.signal)) return backend.allowNet(rules, options);
        await (await this.#enter(key, spec, options.signal)).allowNet(rules);
      },
    };
  }

  get size(): number {
    return this.#sandboxes.size;
  }

  /** Those that run now. A call to one does not count as a use of it. */
  running(): Required<Backend>[] {
    return [...this.#sandboxes.values()].flatMap((sandbox) => sandbox.backend ?? []);
  }

  /** Makes the sandboxes fit the plans of the daemons that are there now, and ends those that cannot. */
  setPlans(plans: readonly Plan[]): Promise<void> {
    return this.#inTurn(async () => {
      this.#plans = plans;
      const updates = [...this.#sandboxes.values()].map(async (sandbox) => {
        const plan = planFor(plans, sandbox.key, sandbox.spec);
        return plan ? sandbox.update(plan) : this.#end(sandbox, "this daemon's flags do not allow it");
      });
      await Promise.all(updates);
      await this.#shrinkTo(this.#cap, ['nothing', 'results', 'processes']);
      if (this.#sandboxes.size > 0) this.#resultsStayUntil = performance.now() + COME_BACK_MS;
      await this.#gone;
    });
  }

  async close(): Promise<void> {
    this.#plans = [];
    for (const sandbox of this.#sandboxes.values()) void this.#end(sandbox);
    await this.#gone;
  }

  get #cap(): number {
    return Math.max(0, ...this.#plans.map(({ maxSandboxes }) => maxSandboxes));
  }

  /** How many sandboxes one owner may have. Two are a root's, for tokens that can and cannot write. */
  get #share(): number {
    return Math.max(2, Math.floor(this.#cap / 2));
  }

  #hasShareLeft(owner: string | undefined): boolean {
    return owner === undefined || this.#ownedBy(owner).length < this.#share;
  }

  /** All, without an owner. The least recently used come first. */
  #ownedBy(owner?: string): Sandbox[] {
    const owned = [...this.#sandboxes.values()].filter(({ spec }) => owner === undefined || spec.owner === owner);
    return owned.sort((one, other) => one.usedAt - other.usedAt);
  }

  /** Starts the sandbox unless it runs. Without room, it waits in line or rejects with `ELIMIT`. */
  async #enter(key: string, spec: SandboxSpec, signal?: AbortSignal, wait = false): Promise<Sandbox> {
    const known = this.#sandboxes.get(key);
    if (known?.isStale) await known.ifSpare('nothing', () => void this.#end(known));
    const needsLine = wait && !this.#sandboxes.has(key);
    const sandbox = await (needsLine ? this.#waitInLine(key, spec, signal) : this.#claim(key, spec));
    if (!sandbox) throw this.#noRoom(spec);
    await sandbox.ready(signal).finally(() => sandbox.release());
    return sandbox;
  }

  async #waitInLine(key: string, spec: SandboxSpec, signal: AbortSignal | undefined): Promise<Sandbox> {
    const ticket = { owner: spec.owner };
    const ahead = this.#line.filter(({ owner }) => owner === spec.owner).length;
    if (ahead >= (spec.owner === undefined ? MAX_IN_LINE : MAX_IN_LINE / 4) || this.#line.length >= MAX_IN_LINE) {
      throw this.#noRoom(spec, `, with ${this.#line.length} more in line`);
    }
    this.#line.push(ticket);
    try {
      for (; ; await sleep(LINE_POLL_MS, signal)) {
        // Whoever waits for their own share holds up nobody else.
        const place = this.#line
          .filter(({ owner }) => owner === spec.owner || this.#hasShareLeft(owner))
          .indexOf(ticket);
        const isNext = place === 0 || this.#sandboxes.has(key) || this.#sandboxes.size + place < this.#cap;
        const sandbox = isNext && (await this.#claim(key, spec));
        if (sandbox) return sandbox;
      }
    } finally {
      this.#line.splice(this.#line.indexOf(ticket), 1);
    }
  }

  /** Gives a sandbox that stays until it is released, or undefined if there is no room for it. */
  async #claim(key: string, spec: SandboxSpec): Promise<Sandbox | undefined> {
    // One at a time, so that a burst of new roots cannot pass the cap.
    const admit = async (): Promise<Sandbox | undefined> => {
      if (this.#sandboxes.has(key)) return this.#sandboxes.get(key)!.claim();
      const mayLoseResults = performance.now() >= this.#resultsStayUntil;
      const dispensable = mayLoseResults ? (['nothing', 'results', 'unvisited'] as const) : (['nothing'] as const);
      if (spec.owner !== undefined) await this.#shrinkTo(this.#share - 1, dispensable, spec.owner);
      if (!this.#hasShareLeft(spec.owner)) return undefined;
      await this.#shrinkTo(this.#cap - 1, dispensable);
      const plan = planFor(this.#plans, key, spec);
      if (!plan) throw closedError();
      if (this.#sandboxes.size >= this.#cap) return undefined;
      const sandbox: Sandbox = new Sandbox(plan, spec, this.#log, () => void this.#end(sandbox));
      this.#sandboxes.set(key, sandbox);
      return sandbox.claim();
    };
    return this.#sandboxes.get(key)?.claim() ?? this.#inTurn(admit);
  }

  /** Ends the least recently used, first those that hold the first of `dispensable`. */
  async #shrinkTo(count: number, dispensable: readonly (Holdings | 'unvisited')[], owner?: string): Promise<void> {
    const leastRecent = this.#ownedBy(owner);
    for (const holdings of dispensable) {
      for (const sandbox of leastRecent) {
        if (this.#ownedBy(owner).length <= count) return;
        if (holdings === 'processes') void this.#end(sandbox, 'there were more than --max-sandboxes');
        else if (holdings !== 'unvisited') await sandbox.ifSpare(holdings, () => void this.#end(sandbox));
        else if (sandbox.isUnvisited && this.#sandboxes.has(sandbox.key)) this.#giveWay(sandbox);
      }
    }
  }

  #giveWay(sandbox: Sandbox): void {
    const { key, usedAt } = sandbox;
    const reason = `nobody had visited it for ${Math.round((performance.now() - usedAt) / 60_000)} minutes, and its place was needed`;
    const text = `The sandbox was ended with its jobs at ${new Date().toISOString()}, since ${reason}. Start them again.`;
    this.#news.delete(key);
    if (this.#news.set(key, { text }).size > MAX_NEWS) this.#news.delete(this.#news.keys().next().value!);
    void this.#end(sandbox, reason);
  }

  #end(sandbox: Sandbox | undefined, reason?: string): Promise<unknown> {
    if (!sandbox || this.#sandboxes.get(sandbox.key) !== sandbox) return this.#gone;
    if (reason) this.#log(`Ended the sandbox of ${sandbox.spec.roots[0]}, with its processes, since ${reason}.`);
    this.#sandboxes.delete(sandbox.key);
    const earlier = this.#gone;
    return (this.#gone = sandbox.close().then(() => earlier));
  }

  #noRoom({ owner }: SandboxSpec, line = ''): Error {
    if (!this.#hasShareLeft(owner)) {
      return kaosError(
        'ELIMIT',
        `You have ${this.#share} sandboxes in use, your share${line}. End the processes of one.`,
      );
    }
    const advice = 'Try again later, end the processes of one, or raise --max-sandboxes.';
    return kaosError(
      'ELIMIT',
      `The daemon has its limit of ${this.#cap} sandboxes, and all are in use${line}. ${advice}`,
    );
  }
}
