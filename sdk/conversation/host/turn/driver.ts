import { messageOf } from '../../../kosong/errors.ts';
import { abortable } from '../../../shared/abort.ts';
import { backoffMs } from '../../client/endpoint.ts';
import type { EntryOf, TurnEnding } from '../../entries.ts';
import { isUnfinished } from '../../stores/store.ts';
import type { Journal, NewEntry } from '../journal.ts';
import type { HostContext } from '../options.ts';
import { openTurnMachine } from '../placement.ts';
import { isOffline } from '../refusals.ts';
import type { Viewers } from '../viewers.ts';
import { notSaved } from '../workspace.ts';
import { recordedChanges, unlisted } from './change-tracker.ts';
import { closingEntries, endingWith } from './endings.ts';
import type { TurnProgress } from './progress.ts';
import { boxEntries, TurnRun } from './run.ts';

/** After so many more crashes, even the orderly end of a turn is taken to be their cause. */
const CRASHES_WHILE_ENDING = 2;

export interface DriverOwner {
  /** Keeps the conversation in memory until the function that it gives is called. */
  retain(): () => void;
  /** Deletes the conversation, and never rejects. */
  remove(): Promise<void>;
}

/** Sees a conversation's turns to their end, through crashes, a box that is away and a disk that is full. */
export class TurnDriver {
  readonly #journal: Journal;
  readonly #viewers: Viewers;
  readonly #host: HostContext;
  readonly #owner: DriverOwner;
  readonly #paused = new AbortController();
  #driving: Promise<void> | undefined;
  #release: (() => void) | undefined;
  #denying: Promise<void> | undefined;

  constructor(journal: Journal, viewers: Viewers, host: HostContext, owner: DriverOwner) {
    this.#journal = journal;
    this.#viewers = viewers;
    this.#host = host;
    this.#owner = owner;
    journal.watch(() => this.#follow());
  }

  /** Something will happen without anybody's help. */
  get isActive(): boolean {
    return this.#isBusy || !!this.#denying;
  }

  /** There is a turn, and it does not wait for its user. */
  get #isBusy(): boolean {
    const { overview, turn } = this.#journal;
    return (isUnfinished(overview) || !!turn?.stopping) && !this.#paused.signal.aborted;
  }

  /** Goes on with a turn that an earlier host left. */
  recover(): void {
    this.#follow([{ type: 'turn.resumed' }]);
  }

  /** Lets go for good, and stops nothing. */
  async pause(): Promise<void> {
    if (this.#paused.signal.aborted) return;
    this.#paused.abort();
    await this.#driving;
    // Without this entry the restart counts as a crash, and no worse.
    await this.#journal
      .change(() => (isUnfinished(this.#journal.overview) ? [{ type: 'turn.paused' }] : []))
      .catch(() => {});
  }

  #follow(first: NewEntry[] = []): void {
    const timed = this.#journal.overview.approvals.find(({ deadline }) => deadline);
    if (timed && !this.#paused.signal.aborted) this.#denying ??= this.#denyAtDeadline(timed);
    if (this.#isBusy) {
      this.#release ??= this.#owner.retain();
      this.#driving ??= this.#drive(first);
    }
    // A turn that waits for its user stays in memory only as an unused conversation does.
    else if (this.#journal.turn) this.#releaseMemory();
  }

  async #denyAtDeadline(asked: EntryOf<'approval.asked'>): Promise<void> {
    const release = this.#owner.retain();
    const isSettled = (): boolean => this.#paused.signal.aborted || !this.#journal.overview.approvals.includes(asked);
    const approval = { deny: 'Nobody answered in time. Go on without it, and say what you could not do.' };
    await this.#sleep(Date.parse(asked.deadline!) - this.#host.clock.now(), isSettled);
    const { toolCallId } = asked;
    await this.#store(() => (isSettled() ? [] : [{ type: 'approval.answered', toolCallId, approval }])).catch(() => {});
    this.#denying = undefined;
    this.#follow();
    release();
  }

  #releaseMemory(): void {
    const release = this.#release;
    this.#release = undefined;
    release?.();
  }

  async #drive(first: NewEntry[]): Promise<void> {
    try {
      // This also keeps the rest from running inside the append that began the turn.
      await this.#store(() => first);
      for (let failures = 0; this.#isBusy;) {
        const turn = this.#journal.turn!;
        const outage = await this.#attempt(turn);
        failures = outage ? failures + 1 : 0;
        if (outage) await this.#waitForBox(turn, outage, failures);
        if (turn.isClosed && turn.isDeleted) await this.#owner.remove();
      }
    } catch (error) {
      if (!this.#paused.signal.aborted)
        this.#host.log(`A turn of "${this.#journal.id}" broke off: ${messageOf(error)}`);
    } finally {
      this.#driving = undefined;
      this.#releaseMemory();
    }
  }

  /** Gives why the machine is away, if it is. */
  async #attempt(turn: TurnProgress): Promise<Error | undefined> {
    const host = this.#host;
    const paused = this.#paused.signal;
    const store = (decide: () => NewEntry[]): Promise<void> => this.#store(decide);
    const { crashesPerStep, crashesPerTurn } = host.limits;
    const crashesTooMany = Math.max(turn.crashesInStep - crashesPerStep, turn.crashesInTurn - crashesPerTurn);
    if (crashesTooMany > 0) {
      const ending = endingWith(
        'error',
        `The host died ${turn.crashesInTurn} times during this turn, which was given up.`,
      );
      await store(() => (turn.stopping ? [] : [{ type: 'turn.stopping', ...ending }]));
    }
    try {
      const { grant, sandbox = false } = turn.started;
      const machine = await abortable(openTurnMachine(host, grant, sandbox), paused, (late) => late.close());
      const isBare = crashesTooMany > CRASHES_WHILE_ENDING;
      const [journal, viewers] = [this.#journal, this.#viewers];
      await new TurnRun({ host, journal, viewers, turn, ...machine, paused, store, isBare })
        .run()
        .finally(machine.close);
    } catch (error) {
      if (paused.aborted) throw error;
      if (isOffline(error)) return error;
      await this.#endWithoutMachine(turn, endingWith('error', messageOf(error)));
    } finally {
      this.#viewers.resetStreaming();
    }
    return undefined;
  }

  async #waitForBox(turn: TurnProgress, outage: Error, failures: number): Promise<void> {
    const { clock, limits } = this.#host;
    const { stopping, offlineSince = clock.now() } = turn;
    // A stop is not done while a command may run there.
    const limitMs = stopping ? (turn.hasActed ? limits.pendingStopMs : 0) : limits.offlineMs;
    const waitedMs = clock.now() - offlineSince;
    if (waitedMs >= limitMs && this.#isBusy) {
      const waited = `The box was away for ${Math.round(waitedMs / 1000)} s. ${outage.message}`;
      return this.#endWithoutMachine(turn, endingWith('offline', waited));
    }
    await this.#store(() => boxEntries(this.#journal, turn, outage));
    await this.#sleep(backoffMs(failures, clock), () => turn.stopping !== stopping);
  }

  /** Stores nothing if a stop comes meanwhile, which may have to wait for the box. */
  async #endWithoutMachine(turn: TurnProgress, ending: TurnEnding): Promise<void> {
    const { stopping } = turn;
    const changes = unlisted(await recordedChanges(this.#journal, turn), ending.error!.message);
    Object.assign(changes, notSaved(this.#journal, ending.error!.message));
    const isLeftRunning = turn.hasActed && (!!stopping || turn.isAtWork);
    await this.#store(() =>
      turn.stopping === stopping ? closingEntries(this.#journal, turn, { ending, changes, isLeftRunning }) : [],
    );
  }

  /** Tries until the store takes the entries, as after a full disk: a reply that is paid for is not asked for again. */
  async #store(decide: () => NewEntry[]): Promise<void> {
    const journal = this.#journal;
    for (let attempt = 1; ; attempt++) {
      let entries: NewEntry[] | undefined;
      try {
        await journal.change(() => (entries = decide()));
        return;
      } catch (error) {
        if (this.#paused.signal.aborted || !entries) throw error;
        // Deleting is how a user frees a full disk, so it must not need room.
        if (journal.turn?.isDeleted) return journal.assume(entries);
        const message = `The turn waits, as it cannot be stored: ${messageOf(error)}`;
        if (attempt === 1) this.#host.log(`Conversation "${journal.id}": ${message}`);
        const delayMs = backoffMs(attempt, this.#host.clock);
        this.#viewers.showWait(message, attempt, delayMs);
        await this.#sleep(delayMs, () => journal.turn?.isDeleted);
      }
    }
  }

  #sleep(delayMs: number, isNeedless: () => unknown): Promise<void> {
    return this.#journal.until(isNeedless, this.#paused.signal, delayMs);
  }
}
