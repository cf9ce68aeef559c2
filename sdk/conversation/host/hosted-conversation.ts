import type { Approval } from '../../agent/index.ts';
import { isRevoked, REVOKED } from '../../gateway/ledger.ts';
import { unpriced } from '../../gateway/prices.ts';
import type { Kaos } from '../../kaos/index.ts';
import { NEVER_REVOKED, SCOPES, type TokenClaims } from '../../kaos/tokens.ts';
import type { Landing } from '../../kaos/workspaces.ts';
import { messageOf } from '../../kosong/errors.ts';
import { type ContentPart, createUserMessage } from '../../kosong/index.ts';
import type { ConversationSettings, EntryOf, SettingsChange, TurnEnding } from '../entries.ts';
import { ConversationError } from '../errors.ts';
import type { ConversationKey } from '../stores/store.ts';
import { grantOf, requireLimitsOf, requireScopes } from './access.ts';
import { importedEntries, type ImportFile } from './import.ts';
import type { Journal, NewEntry } from './journal.ts';
import { inMib } from './limits.ts';
import { quitMerge } from './merge.ts';
import type { HostContext } from './options.ts';
import {
  openTurnMachine,
  type Placing,
  refuseUnattended,
  refuseWayOut,
  runsUnasked,
  wantsSandbox,
} from './placement.ts';
import { unknownConversation } from './refusals.ts';
import { differences, hasModel, strengthOf } from './settings.ts';
import { TurnDriver } from './turn/driver.ts';
import { endingWith, openingEntries } from './turn/endings.ts';
import type { TurnProgress } from './turn/progress.ts';
import { type Past, forgetCheckpoints, type Reversal, revert } from './undo.ts';
import { Viewers } from './viewers.ts';
import { ConversationWorkspace } from './workspace.ts';

/** How long a stop or a deletion waits for the turn's end, before it answers that this is pending. */
const STOP_ANSWER_MS = 10_000;

/** What a conversation needs of the host that holds it in memory. */
export interface Residence {
  /** Keeps the conversation in memory until the function that it gives is called. */
  retain(): () => void;
  /** Drops it from memory, so that its log is read afresh. */
  evict(): void;
  /** Throws unless one more of the owner's turns may run. It then counts as running until the function is called. */
  takeTurn(): () => void;
}

/** A conversation in its host's memory, and what callers can ask of it. Each change gives the log's last `seq`. */
export class HostedConversation {
  readonly journal: Journal;
  readonly viewers: Viewers;
  readonly driver: TurnDriver;
  readonly workspace: ConversationWorkspace;
  readonly #key: ConversationKey;
  readonly #host: HostContext;
  readonly #residence: Residence;
  #removal: Promise<void> | undefined;
  #revokedAt: number | undefined;

  constructor(key: ConversationKey, journal: Journal, host: HostContext, residence: Residence) {
    this.#key = key;
    this.workspace = new ConversationWorkspace(journal, host, () => residence.retain());
    this.#host = this.workspace.host;
    this.#residence = residence;
    this.journal = journal;
    this.viewers = new Viewers(journal, host.clock);
    this.driver = new TurnDriver(journal, this.viewers, this.#host, {
      retain: () => residence.retain(),
      remove: () => this.#remove().catch(() => {}),
    });
    journal.onSecondWriter = () => residence.evict();
    journal.onAppend = (entries, texts) => this.viewers.showEntries(entries, texts);
  }

  /** Throws unless the conversation exists, and is open to this token. */
  admit(claims: TokenClaims): void {
    if (this.journal.seq === 0 || this.#removal) throw unknownConversation(this.journal.id);
    if (isRevoked(claims, this.#revokedAt)) throw new ConversationError(401, REVOKED);
    requireScopes(claims, this.journal.scopes);
  }

  configure(claims: TokenClaims, change: SettingsChange): Promise<number> {
    return this.journal.change(async () => {
      await this.#admitOrCreate(claims);
      requireLimitsOf(claims, this.journal.turn?.started.grant);
      const present = this.journal.overview.settings;
      const merged = Object.entries({ ...present, ...change }).filter(([, value]) => value != null);
      const settings = Object.fromEntries(merged) as unknown as ConversationSettings;
      if (!hasModel(settings) && (!settings.agent || settings.upstream || settings.model)) {
        throw new ConversationError(
          400,
          'A conversation needs an upstream and a model. One with an agent may have neither.',
        );
      }
      if (this.journal.turn && differences(settings, present!).includes('agent')) {
        throw new ConversationError(409, 'agent cannot change during a turn. Stop it, or wait for its end.');
      }
      if (change.upstream) this.#requireUpstream(change.upstream);
      await this.#requirePrice(settings);
      const given = Object.fromEntries(merged.filter(([name]) => name in change));
      await this.#checkPlacement(claims, { ...given, sandbox: settings.sandbox }, given);
      await this.workspace.configure(claims, settings.workspace);
      // A token that repeats what a weaker one has set makes it its own.
      const names = Object.keys(change);
      const untrusted = differences(settings, this.journal.settings.trustedBy(claims));
      const isNews = differences(settings, present ?? {}).length > 0 || untrusted.some((name) => names.includes(name));
      return isNews ? [{ type: 'settings', settings, by: { ...strengthOf(claims), names } }] : [];
    });
  }

  send(claims: TokenClaims, id: string, content: string | ContentPart[]): Promise<number> {
    return this.#steer(claims, async (takeTurn) => {
      const { journal } = this;
      if (journal.messageIds.has(id)) return [];
      this.workspace.requireTrusted(claims);
      const message = createUserMessage(content);
      this.#requireRoom(JSON.stringify(message).length);
      if (!journal.turn) takeTurn();
      const grant = await grantOf(claims, this.#host);
      if (journal.turn) return [{ type: 'message.queued', id, message, grant }];
      await this.#checkPlacement(claims, journal.settings.trustedBy(claims));
      return [...openingEntries(journal, grant), { type: 'message', id, message }];
    });
  }

  answer(claims: TokenClaims, toolCallId: string, approval: Approval): Promise<number> {
    return this.#steer(claims, (takeTurn) => {
      if (this.journal.overview.approvals.some((asked) => asked.toolCallId === toolCallId)) {
        if (!this.driver.isActive) takeTurn();
        return [{ type: 'approval.answered', toolCallId, approval }];
      }
      throw this.journal.askedCallIds.has(toolCallId)
        ? new ConversationError(409, 'That call has been answered already, or its turn has ended.')
        : new ConversationError(404, 'No call of that id has asked for approval.');
    });
  }

  /** Sends away the viewers whose tokens were made up to `at`, and stops the turn if its token was. */
  async revoke(at: number): Promise<void> {
    this.#revokedAt = Math.max(at, this.#revokedAt ?? 0);
    this.viewers.dismissAll(new ConversationError(401, REVOKED), (claims) => isRevoked(claims, at));
    const grant = await this.journal.exclusively(() => this.journal.turn?.started.grant);
    if (!grant || !isRevoked(grant, at) || this.#removal) return;
    await this.#storeStop({ scopes: [...SCOPES], issuedAt: NEVER_REVOKED }, endingWith('expired', REVOKED));
  }

  /** Waits for the turn's end, and says if that is still `pending`. */
  async stop(claims: TokenClaims): Promise<{ seq: number; pending: boolean }> {
    const { turn, refusal } = await this.#storeStop(claims, {});
    if (refusal) throw refusal;
    await this.#untilEnded(turn);
    return { seq: this.journal.seq, pending: !!turn && this.journal.turn === turn && !this.#removal };
  }

  /** A repeat that finds all as it was last reported gives that entry again. */
  async revert(claims: TokenClaims, seq: number, reversal: Reversal): Promise<EntryOf<Reversal['type']>> {
    const { journal } = this;
    let entrySeq: number | undefined;
    const lastSeq = await this.#change(claims, async () => {
      const changes = await journal.entry(seq);
      if (changes?.type !== 'changes') throw new ConversationError(404, `Entry ${seq} is not a "changes" entry.`);
      this.#refuseDuringTurn();
      const history = (await Promise.all((journal.undone.get(seq) ?? []).map((each) => journal.entry(each)))) as Past[];
      const [report, notices] = await this.#onMachine(claims, async (kaos) => {
        const done = await revert(kaos, changes, reversal, history);
        const hasUndone = reversal.type === 'undo' && done.restored.length > 0;
        return [done, hasUndone ? await quitMerge(kaos, journal, changes) : []] as const;
      });
      const [entry, earlier] = [{ ...reversal, of: seq, ...report }, history.at(-1)];
      if (!earlier || JSON.stringify({ ...earlier, paths: undefined, ...entry }) !== JSON.stringify(earlier))
        return [...notices, entry];
      entrySeq = earlier.seq;
      return notices;
    });
    return (await journal.entry(entrySeq ?? lastSeq)) as EntryOf<Reversal['type']>;
  }

  /** Puts the workspace on its branch now. If it is there already, nothing is stored. */
  async save(claims: TokenClaims): Promise<Landing & { seq: number }> {
    const { journal } = this;
    let landing: Landing;
    const seq = await this.#change(claims, async () => {
      this.#refuseDuringTurn();
      landing = await this.workspace.save(claims);
      const isNews = landing.branch !== journal.overview.branch || landing.commit !== journal.commit;
      return isNews || journal.overview.unsaved ? [{ type: 'branch', ...landing }] : [];
    });
    return { seq, ...landing! };
  }

  import(claims: TokenClaims, file: ImportFile): Promise<number> {
    return this.journal.change(async () => {
      await this.#admitOrCreate(claims);
      if (!this.journal.hasHistory) return importedEntries(file, this.journal, claims);
      throw new ConversationError(409, `Conversation "${this.journal.id}" has begun. Import under another id.`);
    });
  }

  /** Ends the turn first, so that its commands do not outlive their log. Until they have ended, it is `pending`. */
  async delete(claims: TokenClaims): Promise<{ pending: boolean }> {
    const { turn, refusal } = await this.#storeStop(claims, { thenDelete: true });
    await this.#untilEnded(turn);
    if (!this.#removal && refusal) throw refusal;
    await this.#removal;
    return { pending: !this.#removal };
  }

  /** A stop acts before it is stored, so that no request follows it, and since its command may be what fills the disk. */
  async #storeStop(
    claims: TokenClaims,
    more: { thenDelete?: true } & Partial<TurnEnding>,
  ): Promise<{ turn?: TurnProgress; refusal?: Error }> {
    const { journal } = this;
    const entries: NewEntry[] = [{ type: 'turn.stopping', reason: 'aborted', ...more }];
    let turn: TurnProgress | undefined;
    try {
      await journal.change(() => {
        this.admit(claims);
        turn = journal.turn;
        if (!turn && more.thenDelete) this.#remove(claims).catch(() => {});
        if (!turn) return [];
        // A second stop is for the messages that came after the first, which would begin another turn.
        const lastQueued = journal.overview.queued.at(-1)?.seq ?? 0;
        if (!more.thenDelete && turn.stoppedThrough > lastQueued) return [];
        journal.assume(entries);
        return entries;
      });
      return { turn };
    } catch (error) {
      if ((error as ConversationError).status !== 507) throw error;
      return { turn, refusal: error as Error };
    }
  }

  #untilEnded(turn: TurnProgress | undefined): Promise<void> {
    const { journal } = this;
    const isSettled = (): boolean =>
      !turn || journal.turn !== turn || (turn.hasActed && turn.offlineSince !== undefined);
    return journal.until(isSettled, undefined, STOP_ANSWER_MS);
  }

  async #onMachine<Result>(claims: TokenClaims, work: (kaos: Kaos) => Promise<Result>): Promise<Result> {
    const { kaos, close } = await this.#host.openMachine(await grantOf(claims, this.#host));
    try {
      return await work(kaos);
    } finally {
      await close();
    }
  }

  /** Without `claims`, it is the turn that was stopped for this. */
  #remove(claims: TokenClaims = this.journal.turn!.started.grant): Promise<void> {
    const { journal } = this;
    return (this.#removal ??= journal
      .exclusively(async () => {
        // A machine that is away must not keep a user from deleting. Its store drops them in time.
        await forgetCheckpoints(journal, (work) => this.#onMachine(claims, work)).catch((error: unknown) =>
          this.#host.log(`Cannot delete the checkpoints of conversation "${journal.id}": ${messageOf(error)}`),
        );
        await this.workspace.remove(claims);
        await this.#host.store.remove(this.#key);
      })
      .then(() => this.viewers.dismissAll(new ConversationError(404, `Conversation "${journal.id}" has been deleted.`)))
      .finally(() => this.#residence.evict()));
  }

  #change(claims: TokenClaims, decide: () => NewEntry[] | Promise<NewEntry[]>): Promise<number> {
    return this.journal.change(() => {
      this.admit(claims);
      this.#refuseIfDeleted();
      return decide();
    });
  }

  /** A change that a turn acts on. */
  async #steer(
    claims: TokenClaims,
    decide: (takeTurn: () => void) => NewEntry[] | Promise<NewEntry[]>,
  ): Promise<number> {
    let release: (() => void) | undefined;
    const takeTurn = (): void => void (release = this.#residence.takeTurn());
    return this.#change(claims, () => {
      requireLimitsOf(claims, this.journal.turn?.started.grant);
      return decide(takeTurn);
    }).finally(() => release?.());
  }

  async #admitOrCreate(claims: TokenClaims): Promise<void> {
    if (this.#removal) throw new ConversationError(503, `Conversation "${this.journal.id}" is being deleted.`);
    if (this.journal.seq > 0) {
      this.admit(claims);
      return this.#refuseIfDeleted();
    }
    const { conversationsPerOwner } = this.#host.limits;
    if ((await this.#host.store.count(this.#key.owner)) < conversationsPerOwner) return;
    throw new ConversationError(429, `You have ${conversationsPerOwner} conversations, the limit. Delete some.`);
  }

  /** Refuses what a turn could not run under, and the ways out in `given`. If the machine cannot be had, the turn finds out. */
  async #checkPlacement(claims: TokenClaims, settings: Placing, given: Placing = {}): Promise<void> {
    const host = this.#host;
    const asksWayOut = given.sandbox === false || !!given.allowNet?.length;
    if (asksWayOut) refuseWayOut(claims);
    if (!host.openSandbox && given.sandbox !== undefined) {
      throw new ConversationError(400, 'sandbox is no setting here: turns use the Kaos that this host was given.');
    }
    const sandbox = wantsSandbox(claims, settings);
    if (!asksWayOut && !(host.openSandbox && sandbox && runsUnasked(settings))) return;
    const machine = await openTurnMachine(host, await grantOf(claims, host), sandbox).catch(() => undefined);
    if (!machine) return;
    await machine.close();
    if (asksWayOut) refuseWayOut(claims, machine.kaos);
    refuseUnattended(machine, settings);
  }

  #refuseDuringTurn(): void {
    if (this.journal.turn) throw new ConversationError(409, 'A turn is under way. Stop it, or wait for its end.');
  }

  #refuseIfDeleted(): void {
    if (!this.journal.turn?.isDeleted) return;
    throw new ConversationError(409, `Conversation "${this.journal.id}" is deleted once its commands have ended.`);
  }

  async #requirePrice({ upstream, model, maxCostUsd }: ConversationSettings): Promise<void> {
    const { priceOf } = this.#host.runner;
    if (maxCostUsd === undefined || !upstream || !model || !priceOf || (await priceOf({ upstream, model }))) return;
    throw new ConversationError(400, unpriced(upstream, model));
  }

  #requireUpstream(name: string): void {
    const { upstreams } = this.#host.runner;
    if (upstreams.includes(name)) return;
    const list = upstreams.join(', ') || 'none, as no provider key is set';
    throw new ConversationError(404, `There is no upstream "${name}". The host has: ${list}.`);
  }

  #requireRoom(messageBytes: number): void {
    const { limits } = this.#host;
    const { overview, bytes } = this.journal;
    if (!overview.settings?.agent && !overview.settings?.model)
      throw new ConversationError(409, 'This conversation has no model. PUT {upstream, model}.');
    if (overview.settings.upstream) this.#requireUpstream(overview.settings.upstream);
    if (bytes + messageBytes > limits.conversationBytes) {
      const limit = inMib(limits.conversationBytes);
      throw new ConversationError(413, `A conversation holds at most ${limit}, and this one is full. Start another.`);
    }
    const { queued } = overview;
    const queuedBytes = queued.reduce((sum, { message }) => sum + JSON.stringify(message).length, messageBytes);
    if (queued.length >= limits.queuedMessages || (queued.length > 0 && queuedBytes > limits.messageBytes)) {
      const limit = `${limits.queuedMessages} messages, of ${inMib(limits.messageBytes)} in all,`;
      throw new ConversationError(429, `At most ${limit} may await their step. Wait for it, or stop the turn.`);
    }
  }
}
