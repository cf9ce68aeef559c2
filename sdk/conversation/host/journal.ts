import { onAbort } from '../../agent/waiting.ts';
import type { Clock } from '../../kaos/protocol/clock.ts';
import type { Scope } from '../../kaos/tokens.ts';
import { oneAtATime } from '../../shared/pool.ts';
import type { ConversationInfo, Entry, EntryBody, Prompt, TurnGrant } from '../entries.ts';
import type { ConversationError } from '../errors.ts';
import { branchOf, emptyOverview, overviewAfter } from '../overview.ts';
import { type ConversationLog, damagedError } from '../stores/store.ts';
import { scopesAfter } from './access.ts';
import { PAGE_BYTES } from './limits.ts';
import { letGo } from './refusals.ts';
import { SettingsRecord } from './settings.ts';
import { TurnProgress } from './turn/progress.ts';

const MAX_LISTED_AGENT_CHARS = 200;

type LastTurn = ConversationInfo['lastTurn'];

function lastTurnAfter(last: LastTurn, entry: Entry): LastTurn {
  if (entry.type === 'turn.done') return { reason: entry.reason, at: entry.at };
  return entry.type === 'imported' ? undefined : last;
}

/** An imported entry keeps its time. */
export type NewEntry = EntryBody & { at?: string };

/**
 * The one writer of a conversation's log, and what the log says so far. Entries stay in the store: memory holds only
 * this digest of them.
 */
export class Journal {
  readonly id: string;
  overview = emptyOverview();
  /** What a token needs to see the conversation. */
  scopes: Scope[] = ['llm'];
  readonly settings = new SettingsRecord();
  turn: TurnProgress | undefined;
  /** Of the latest turn that was not imported. */
  lastGrant: TurnGrant | undefined;
  seq = 0;
  bytes = 0;
  createdAt: string | undefined;
  updatedAt = '';
  /** The latest that was stored. */
  prompt: Prompt | undefined;
  /** What a workspace was last saved as. */
  commit: string | undefined;
  hasHistory = false;
  isClosed = false;
  readonly messageIds = new Set<string>();
  readonly askedCallIds = new Set<string>();
  /** The `seq` of each `undo` and `redo`, by that of its `changes`. */
  readonly undone = new Map<number, number[]>();
  /** Told of entries once they are stored, with their JSON. */
  onAppend: (entries: Entry[], texts: string[]) => void = () => {};
  /** Calls `append`, which stores the entries. The journal has yet to apply them. */
  aroundAppend = (_: Entry[], append: () => Promise<void>): Promise<void> => append();
  onSecondWriter: () => void = () => {};
  /** Runs work when no other change is under way. */
  readonly exclusively = oneAtATime();
  readonly #log: ConversationLog;
  readonly #clock: Clock;
  readonly #watchers = new Set<() => void>();
  /** The model's history begins after this entry. */
  #historyAfter = 0;
  #lastTurn: LastTurn;

  private constructor(id: string, log: ConversationLog, clock: Clock) {
    this.id = id;
    this.#log = log;
    this.#clock = clock;
  }

  static async load(id: string, log: ConversationLog, clock: Clock): Promise<Journal> {
    const journal = new Journal(id, log, clock);
    for (let page; (page = await log.read(journal.seq, PAGE_BYTES)).length > 0;) {
      try {
        for (const text of page) journal.#apply(JSON.parse(text) as Entry, text);
      } catch {
        throw damagedError(id, `entry ${journal.seq + 1} cannot be read.`);
      }
    }
    return journal;
  }

  /** The JSON of some of the entries from `after` to `end`. The store may be ahead, by an append that is under way. */
  async page(after: number, end = this.seq, maxBytes = PAGE_BYTES): Promise<string[]> {
    this.#requireOpen();
    if (after >= end) return [];
    const page = await this.#log.read(after, maxBytes);
    if (page.length === 0) throw damagedError(this.id, `entry ${after + 1} is gone.`);
    return page.slice(0, end - after);
  }

  async *pages(after: number, end = this.seq): AsyncGenerator<string[]> {
    for (let page; (page = await this.page(after, end)).length > 0; after += page.length) yield page;
  }

  async *entries(after: number): AsyncGenerator<Entry[]> {
    for await (const page of this.pages(after)) yield page.map((text) => JSON.parse(text) as Entry);
  }

  /** The entries from the last compaction on. */
  history(): AsyncGenerator<Entry[]> {
    return this.entries(this.#historyAfter);
  }

  async entry(seq: number): Promise<Entry | undefined> {
    return seq >= 1 && seq <= this.seq ? (JSON.parse((await this.page(seq - 1, seq, 0))[0]!) as Entry) : undefined;
  }

  /**
   * Stores the entries that `decide` gives, all or none, and gives the last `seq`. Nothing changes between the decision
   * and the write, so a check in `decide` still holds for its entries.
   */
  change(decide: () => NewEntry[] | Promise<NewEntry[]>): Promise<number> {
    return this.exclusively(async () => {
      this.#requireOpen();
      const bodies = await decide();
      if (bodies.length > 0) await this.#append(bodies);
      return this.seq;
    });
  }

  /** Has the turn go by entries that are not stored. Nobody else sees them, and a restart forgets them. */
  assume(bodies: NewEntry[]): void {
    for (const body of bodies) this.turn?.advance({ seq: 0, at: this.updatedAt, ...body });
    this.#notify();
  }

  /** Calls `listener` after each change. Gives a function that unsubscribes. */
  watch(listener: () => void): () => void {
    this.#watchers.add(listener);
    return () => void this.#watchers.delete(listener);
  }

  /** Resolves once `test` passes, `signal` aborts, the time is up or the journal is closed. */
  until(test: () => unknown, signal?: AbortSignal, timeoutMs?: number): Promise<void> {
    if (test() || signal?.aborted || this.isClosed) return Promise.resolve();
    return new Promise((resolve) => {
      const end = (): void => {
        for (const stop of stops) stop?.();
        resolve();
      };
      const stops = [
        this.watch(() => (this.isClosed || test()) && end()),
        onAbort(signal, end),
        timeoutMs === undefined ? undefined : this.#clock.after(timeoutMs, end),
      ];
    });
  }

  close(): void {
    this.isClosed = true;
    this.#log.close?.();
    this.#notify();
  }

  #notify(): void {
    for (const watcher of this.#watchers) watcher();
  }

  /** By now the id may name another conversation, or the log may have another writer. */
  #requireOpen(): void {
    if (this.isClosed) throw letGo();
  }

  async #append(bodies: NewEntry[]): Promise<void> {
    const at = new Date(this.#clock.now()).toISOString();
    const entries = bodies.map((body, index): Entry => ({ seq: this.seq + index + 1, at, ...body }));
    const texts = entries.map((entry) => JSON.stringify(entry));
    const overview = entries.reduce(overviewAfter, this.overview);
    const { title, status, approvals, spend, unsaved } = overview;
    const scopes = entries.reduce(scopesAfter, this.scopes);
    const hasDeadline = !!unsaved || approvals.some(({ deadline }) => deadline);
    const branch = branchOf(this.id, overview);
    const agent = overview.settings?.agent;
    const lastTurn = entries.reduce(lastTurnAfter, this.#lastTurn);
    const summary = {
      id: this.id,
      title,
      status,
      updatedAt: at,
      spend,
      scopes,
      ...(branch && { branch }),
      ...(agent && { agent: typeof agent === 'string' ? agent : agent.args[0]!.slice(-MAX_LISTED_AGENT_CHARS) }),
      ...(lastTurn && { lastTurn }),
      ...(hasDeadline && { hasDeadline }),
    };
    await this.aroundAppend(entries, () => this.#log.append(this.seq, texts, summary)).catch((error) => {
      if ((error as ConversationError).status === 409) this.onSecondWriter();
      throw error;
    });
    entries.forEach((entry, index) => this.#apply(entry, texts[index]!));
    this.onAppend(entries, texts);
    this.#notify();
  }

  #apply(entry: Entry, text: string): void {
    if (entry.seq !== this.seq + 1) throw new RangeError('An entry is out of order.');
    this.overview = overviewAfter(this.overview, entry);
    this.settings.apply(entry, this.scopes);
    this.scopes = scopesAfter(this.scopes, entry);
    this.#lastTurn = lastTurnAfter(this.#lastTurn, entry);
    this.turn?.advance(entry);
    this.#index(entry);
    this.createdAt ??= entry.at;
    this.updatedAt = entry.at;
    this.bytes += text.length;
    this.seq++;
  }

  #index(entry: Entry): void {
    this.hasHistory ||= entry.type !== 'settings';
    switch (entry.type) {
      case 'message':
      case 'message.queued':
        if (entry.id !== undefined) this.messageIds.add(entry.id);
        break;
      case 'approval.asked':
        this.askedCallIds.add(entry.toolCallId);
        break;
      case 'compaction':
        this.#historyAfter = entry.seq - 1;
        break;
      case 'changes':
      case 'branch':
        this.commit = entry.commit;
        break;
      case 'prompt':
        this.prompt = entry.prompt ?? this.prompt;
        break;
      case 'undo':
      case 'redo':
        this.undone.set(entry.of, [...(this.undone.get(entry.of) ?? []), entry.seq]);
        break;
      case 'turn.started':
        this.turn = new TurnProgress(entry);
        this.lastGrant = entry.grant;
        break;
      case 'imported':
        this.turn = this.lastGrant = this.commit = undefined;
        break;
      case 'turn.done':
        this.turn = undefined;
    }
  }
}
