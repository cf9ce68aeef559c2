import type { Question } from '../../../agent/loop/state.ts';
import { Suspension } from '../../../agent/suspension.ts';
import { abortableWithGrace, onAbort, STOP_GRACE_MS } from '../../../agent/waiting.ts';
import { findBuiltInModel } from '../../../gateway/prices.ts';
import { backendOf } from '../../../kaos/create-kaos.ts';
import { kaosError } from '../../../kaos/errors.ts';
import type { Kaos, RemoteKaos } from '../../../kaos/index.ts';
import { messageOf } from '../../../kosong/errors.ts';
import { usageCost } from '../../../kosong/index.ts';
import { abortable } from '../../../shared/abort.ts';
import type { Changes, TurnEnding } from '../../entries.ts';
import { claimsOf, grantFault } from '../access.ts';
import type { Journal, NewEntry } from '../journal.ts';
import type { HostContext } from '../options.ts';
import { refuseUnattended, type TurnMachine } from '../placement.ts';
import { isOffline, unlessOffline } from '../refusals.ts';
import type { HostedTurn } from '../runner.ts';
import type { Viewers } from '../viewers.ts';
import { saveWork } from '../workspace.ts';
import { ChangeTracker } from './change-tracker.ts';
import { closingEntries, endingWith, isBudgetSpent, joined, limitReached, withBudget } from './endings.ts';
import { endProcesses, forgetProcesses } from './processes.ts';
import type { TurnProgress } from './progress.ts';
import { runSetup } from './setup.ts';
import { TurnWaysOut } from './ways-out.ts';

/** A sandbox that takes longer to come is shown as the reason for the wait. */
const SANDBOX_START_MS = 3000;
/** How long a call or a reply that is under way may wait for a dropped link to mend. */
const LINK_GRACE_MS = 60_000;
const UPSTREAM_POLL_MS = 5000;

export interface RunContext extends TurnMachine {
  host: HostContext;
  journal: Journal;
  viewers: Viewers;
  turn: TurnProgress;
  /** The host lets go, and leaves the commands running. */
  paused: AbortSignal;
  /** Resolves once the entries are stored. */
  store: (decide: () => NewEntry[]) => Promise<void>;
  /** Without a runner and without checkpoints, as either may be what kills the host. */
  isBare: boolean;
}

/** A turn on its machine: the host's work around one call of the runner. */
export class TurnRun {
  readonly #context: RunContext;
  readonly #changes: ChangeTracker;
  readonly #waysOut: TurnWaysOut;
  /** Aborts when the turn leaves its machine, with an error if the machine is away. */
  readonly #left = new AbortController();
  /** The runner's signal: it aborts at a stop too. */
  readonly #interrupted = new AbortController();
  /** The tools' edits, which are stored together with their results. */
  readonly #edits: NewEntry[] = [];
  /** Why the link to the machine is down, while it is. */
  #outage: Error | undefined;
  #hasRunnerReturned = false;

  constructor(context: RunContext) {
    this.#context = context;
    this.#changes = new ChangeTracker(context.kaos, context.turn, this.#left.signal, (entries) => this.#store(entries));
    this.#waysOut = new TurnWaysOut(context.host, context.turn, context.kaos, this.#left.signal);
  }

  /** Resolves at the turn's end, or once the host has let go. Rejects if the machine goes away. */
  async run(): Promise<void> {
    const { host, journal, paused, turn } = this.#context;
    const left = this.#left;
    onAbort(left.signal, () => this.#interrupted.abort(new Suspension()));
    const stopListening = onAbort(paused, () => this.#letGo());
    const unsubscribe = journal.watch(() => this.#heed());
    const stopWatchingLink = this.#watchLink();
    try {
      this.#heed();
      await this.#arrive();
      if (!this.#context.isBare) await this.#changes.resume();
      const { ending, hasFailed } = await this.#runRunner();
      left.signal.throwIfAborted();
      await this.#end(await withBudget(ending, turn.started.grant, host), hasFailed || turn.hasStartedCalls);
    } catch (error) {
      if (!(error instanceof Suspension)) throw error;
    } finally {
      stopListening();
      unsubscribe();
      stopWatchingLink();
      this.#letGo();
      await this.#waysOut.close();
    }
  }

  #letGo(): void {
    this.#left.abort(new Suspension());
  }

  /** A Kaos that has no link is always online. */
  #watchLink(): () => void {
    const { host, kaos } = this.#context;
    const graceMs = Math.min(LINK_GRACE_MS, host.limits.offlineMs);
    let cancelGrace: (() => void) | undefined;
    const unsubscribe = (kaos as Partial<RemoteKaos>).onStateChange?.((state, error) => {
      cancelGrace?.();
      this.#outage = state === 'connected' ? undefined : kaosError('ECONNLOST', error?.message ?? 'The link is down.');
      if (this.#outage) cancelGrace = host.clock.after(graceMs, () => this.#left.abort(this.#outage));
      this.#markBox().catch(() => {});
      this.#heed();
    });
    return () => {
      unsubscribe?.();
      cancelGrace?.();
    };
  }

  #heed(): void {
    const { journal, turn } = this.#context;
    if (turn.stopping) this.#interrupted.abort();
    // Over a link that is down nothing can be stopped, and a turn that waits for its user does not need one.
    if (this.#outage && turn.stopping) this.#left.abort(this.#outage);
    else if (this.#outage && journal.overview.status === 'waiting') this.#letGo();
  }

  /** Takes the turn's sandbox, which it keeps until it leaves, and checks that the machine answers. */
  async #arrive(): Promise<void> {
    const { host, kaos, turn, viewers } = this.#context;
    await this.#checkConditions();
    if (kaos.features.sandbox) {
      const cancel = host.clock.after(SANDBOX_START_MS, () =>
        viewers.showWait('The turn waits for a sandbox, as all may be in use.'),
      );
      const reserved = backendOf(kaos).reserve({ signal: this.#left.signal });
      // A stop need not wait in line, unless it has something to end there.
      const news = await abortable(reserved, turn.hasActed ? this.#left.signal : this.#interrupted.signal)
        .catch((error: unknown) => {
          if (!turn.stopping || turn.hasActed) throw error;
        })
        .finally(cancel);
      if (news) await this.#context.store(() => [{ type: 'notice', text: news, isError: true }]);
      viewers.resetStreaming();
    } else await this.#unlessLeft(kaos.realpath('.').catch(unlessOffline));
    await this.#markBox();
  }

  async #runRunner(): Promise<{ ending: TurnEnding; hasFailed?: boolean }> {
    const { host, journal, turn, kaos, isBare, whyNoSandbox } = this.#context;
    const { signal } = this.#interrupted;
    try {
      await this.#waitForUpstream();
      if (turn.stopping && (isBare || !turn.isAtWork)) return { ending: turn.stopping };
      const hosted = this.#hostedTurn();
      const { settings } = journal.overview;
      if (!turn.stopping) refuseUnattended(this.#context, settings!);
      if (whyNoSandbox && !kaos.features.exec) hosted.notify(`This turn can run no commands. ${whyNoSandbox}`);
      await this.#waysOut.openHosts(settings!.allowNet);
      if (!turn.stopping) await runSetup(hosted);
      return { ending: await abortableWithGrace(host.runner.run(hosted), signal, 2 * STOP_GRACE_MS) };
    } catch (error) {
      if (isOffline(error)) this.#left.abort(error);
      return { ending: endingWith('error', messageOf(error)), hasFailed: true };
    } finally {
      this.#hasRunnerReturned = true;
    }
  }

  /** A host that was restarted without the turn's key is soon restarted with it, so its commands run on meanwhile. */
  async #waitForUpstream(): Promise<void> {
    const { host, journal, viewers } = this.#context;
    const { signal } = this.#interrupted;
    const deadline = host.clock.now() + host.limits.providerMs;
    while (!signal.aborted && host.clock.now() < deadline) {
      const { upstream } = journal.overview.settings!;
      if (!upstream || host.runner.upstreams.includes(upstream)) break;
      viewers.showWait(`The turn waits, as the host no longer has the upstream "${upstream}". Give it the key again.`);
      await journal.until(() => false, signal, UPSTREAM_POLL_MS);
    }
    viewers.resetStreaming();
  }

  #hostedTurn(): HostedTurn {
    const { host, journal, viewers, turn, store, whyNoSandbox } = this.#context;
    return {
      state: turn,
      log: journal,
      kaos: this.#changes.kaos,
      claims: claimsOf(turn.started.grant),
      limits: host.limits,
      clock: host.clock,
      signal: this.#interrupted.signal,
      waysOut: this.#waysOut.exist ? this.#waysOut : undefined,
      store: (entries) => this.#store(entries),
      show: (event) => {
        if (event.type === 'tool.call.delta') this.#changes.expect(event.name);
        if (event.type !== 'tool.call' && event.type !== 'tool.result' && !this.#hasRunnerReturned)
          viewers.showDelta(event);
      },
      notify: (text) => {
        const isNew = (): boolean => !this.#hasRunnerReturned && !turn.notices.has(text);
        store(() => (isNew() ? [{ type: 'notice', text, isError: true }] : [])).catch(() => {});
      },
      onFileChange: (change) => void this.#edits.push(this.#changes.edited(change)),
      processName: (toolCallId) => turn.processNames.get(toolCallId)!,
      mustAsk(name, readOnly) {
        const { approval, allowedTools } = journal.overview.settings!;
        return !readOnly && (approval !== 'auto' || !!whyNoSandbox) && !allowedTools?.includes(name);
      },
      waitForAnswer: (toolCallId) => this.#waitForAnswer(toolCallId),
      isBudgetSpent: () => isBudgetSpent(turn.started.grant, host),
      limitReached: () => limitReached(journal, turn, host.limits),
      takeMessages: () => (limitReached(journal, turn, host.limits) ? [] : journal.overview.queued.map(joined)),
    };
  }

  /** Stores a runner's entries, with the checkpoints and prices that belong to them. */
  async #store(given: NewEntry[]): Promise<void> {
    const { journal, turn, store } = this.#context;
    const starts = given.filter((entry) => entry.type === 'call.started');
    const entries = this.#edits.splice(0);
    try {
      if (starts.length > 0) {
        await this.#checkConditions();
        this.#left.signal.throwIfAborted();
        await this.#waysOut.openHosts(journal.overview.settings!.allowNet);
      }
      const acting = starts.filter(({ readOnly }) => !readOnly).map(({ name }) => name);
      if (acting.length > 0) entries.push(...(await this.#changes.beforeCalls(acting)));
      else if (given.some(({ type }) => type === 'runner')) entries.push(...(await this.#changes.beforeAgent()));
      if (!turn.process && given.some(({ type }) => type === 'approval.asked')) await this.#changes.beforeWaiting();
      for (const entry of given) {
        if (entry.type === 'step.done') entries.push(...(await this.#priced(entry)));
        else entries.push(entry.type === 'approval.asked' ? this.#completed(entry) : entry);
      }
      await store(() => {
        if (this.#hasRunnerReturned) throw new Suspension();
        return entries.filter(({ type }) => !turn.stopping || (type !== 'call.started' && type !== 'approval.asked'));
      });
    } catch (error) {
      // Else the runner could take this for a failure of its own, and end the turn with it.
      if (isOffline(error)) this.#left.abort(error);
      throw error;
    }
    if (!given.some((entry) => entry.type === 'message' && entry.message.role === 'tool')) return;
    await this.#changes.afterCall();
    // Not awaited: what this misses is forgotten later.
    if (turn.hasActed) this.#onEachSide((kaos) => forgetProcesses(kaos, turn)).catch(() => {});
    await this.#checkConditions();
  }

  async #priced(step: Extract<NewEntry, { type: 'step.done' }>): Promise<NewEntry[]> {
    const { host, journal, turn } = this.#context;
    const settings = journal.overview.settings!;
    const { model } = step.origin;
    // The settings may have changed since our own agent sent the request.
    const upstream = turn.promptModel?.split('/')[0] ?? settings.upstream ?? '';
    const price = (await host.runner.priceOf?.({ upstream, model })) ?? (await findBuiltInModel(step.origin))?.cost;
    const cost = step.cost ?? usageCost(step.usage, price);
    // Only another agent gets this far: on its own login, it need not say what it has cost.
    const text = `The price of ${model} is not known, so maxCostUsd could not hold for it.`;
    const isNews = cost === undefined && settings.maxCostUsd !== undefined && !turn.notices.has(text);
    return [{ ...step, cost }, ...(isNews ? [{ type: 'notice', text, isError: true } as const] : [])];
  }

  /** Says where the call would run, and under `auto` for how long the question stands. */
  #completed(question: Question): Question {
    const { host, journal, kaos, whyNoSandbox } = this.#context;
    const isOnMachine = !!host.openSandbox && !kaos.features.sandbox && kaos.features.exec;
    const warning = [
      question.warning,
      isOnMachine && 'This runs on the machine itself, with no sandbox.',
      whyNoSandbox,
    ];
    const isUnattended = journal.overview.settings!.approval === 'auto' && question.alwaysAsks;
    return {
      ...question,
      ...(isOnMachine && { warning: warning.filter(Boolean).join(' ') }),
      ...(isUnattended && { deadline: new Date(host.clock.now() + host.limits.unattendedMs).toISOString() }),
    };
  }

  /** The turn stays set up for a while. After that it holds nothing, and goes on from the log. */
  async #waitForAnswer(toolCallId: string): Promise<void> {
    const { host, journal, turn } = this.#context;
    const cancel = host.clock.after(host.limits.waitingMs, () => this.#letGo());
    const isSettled = (): boolean =>
      !turn.openCalls.has(toolCallId) || turn.openCalls.get(toolCallId)!.approval !== undefined;
    await journal.until(isSettled, this.#interrupted.signal);
    cancel();
  }

  /** A turn that is stopped or has failed takes its processes with it. Any other leaves them, as `npm run dev &` wants. */
  async #end(ending: TurnEnding, mustKill: boolean): Promise<void> {
    const { host, journal, turn, store, isBare } = this.#context;
    const kills = mustKill || !!turn.stopping;
    const isLeftRunning =
      kills && turn.hasActed && (await this.#onEachSide(async (kaos) => !(await endProcesses(kaos, turn, host.clock))));
    const keepsAny =
      turn.hasActed && (await this.#onEachSide((kaos) => forgetProcesses(kaos, turn)).catch(unlessOffline));
    let changes: Changes = { edits: [], others: [], unseen: 'The turn was given up before its changes were listed.' };
    if (!turn.isDeleted && !isBare) {
      await store(() => [...this.#edits]);
      this.#edits.length = 0;
      changes = await this.#changes.summarise(journal);
    }
    if (!turn.isDeleted) Object.assign(changes, await this.#unlessLeft(saveWork(this.#context.kaos, journal)));
    let isStoppedSince = false;
    await store(() => {
      isStoppedSince = !kills && !!turn.stopping;
      return isStoppedSince ? [] : closingEntries(journal, turn, { ending, changes, isLeftRunning });
    });
    if (isStoppedSince) return this.#end(ending, true);
    if (keepsAny) await this.#onEachSide((kaos) => forgetProcesses(kaos, turn, { isOver: true })).catch(() => {});
  }

  /** Asks wherever the turn may have processes, and says whether any answer was true. */
  async #onEachSide(ask: (kaos: Kaos) => Promise<boolean>): Promise<boolean> {
    const { kaos, turn } = this.#context;
    const isTrueHere = await this.#unlessLeft(ask(kaos));
    const hasOutside = turn.mayHaveLeftSandbox && this.#waysOut.exist;
    return (hasOutside && (await this.#unlessLeft(this.#waysOut.machine().then(ask)))) || isTrueHere;
  }

  /** Nothing begins while the box is away, or once the grant has run out. */
  async #checkConditions(): Promise<void> {
    const { host, turn, store } = this.#context;
    if (this.#outage) this.#left.abort(this.#outage);
    const fault = await grantFault(turn.started.grant, host);
    const ending = fault && endingWith('expired', `${fault} Send a message to go on.`);
    if (ending) await store(() => (turn.stopping ? [] : [{ type: 'turn.stopping', ...ending }]));
  }

  #markBox(): Promise<void> {
    const { journal, turn, store } = this.#context;
    return store(() => boxEntries(journal, turn, this.#outage));
  }

  #unlessLeft<Result>(work: Promise<Result>): Promise<Result> {
    return abortable(work, this.#left.signal);
  }
}

/** The entry that says that the box has gone or come back, if that is news. */
export function boxEntries(journal: Journal, turn: TurnProgress, outage: Error | undefined): NewEntry[] {
  if (journal.turn !== turn || journal.overview.status === 'waiting') return [];
  if ((turn.offlineSince !== undefined) === !!outage) return [];
  return [outage ? { type: 'box.offline', message: outage.message } : { type: 'box.online' }];
}
