// The second runner: the host as the one client of an agent that speaks ACP. The SDK's connection keeps its request ids in
// memory and cannot be resumed, so this reads and writes the lines itself.
import type * as acp from '@agentclientprotocol/sdk';
import * as z from 'zod/mini';
import { isSuspended, Suspension } from '../../agent/suspension.ts';
import { killNamed, spawnMarked } from '../../agent/tools/shell/ending.ts';
import { findProcess } from '../../agent/tools/shell/reattach.ts';
import { onAbort, STOP_GRACE_MS } from '../../agent/waiting.ts';
import { hasCode, kaosError } from '../../kaos/errors.ts';
import type { ProcessInfo } from '../../kaos/kaos.ts';
import { messageOf } from '../../kosong/errors.ts';
import { isDeeperThan, isObject, parseJson } from '../../kosong/json.ts';
import { abortable } from '../../shared/abort.ts';
import type { TurnEnding } from '../entries.ts';
import { MAX_DEPTH } from '../host/bodies.ts';
import type { Gateway } from '../host/models.ts';
import { isOffline, unlessOffline } from '../host/refusals.ts';
import type { HostedTurn } from '../host/runner.ts';
import { endingWith } from '../host/turn/endings.ts';
import { AgentProcess } from './agent-process.ts';
import { briefingFor, commandFor, presetOf } from './command.ts';
import { GatewayLink } from './gateway-link.ts';
import { encodeLine } from './lines.ts';
import { installLine } from './presets.ts';
import { AgentRecord, type AgentState, type Launch, type Note, type Outgoing, type RequestId } from './record.ts';
import { NOT_FOUND, READY } from './supervisor.ts';
import { CALL, ID, lenient, Updates } from './updates.ts';

const VERSION = 1;
const [AUTH_REQUIRED, NO_SUCH_METHOD, BAD_PARAMS] = [-32000, -32601, -32602];
const MAX_ERROR_CHARS = 2000;
/** Killing the agent and its strays may take two seconds more, and a revocation has five in all. */
const CANCEL_GRACE_MS = 1500;
const STOPPED = 'The turn was stopped.';
const NO_NODE = "An agent needs Node.js on the box's PATH.";

const flag = lenient(z.boolean());
const count = z.catch(z.int().check(z.gte(0)), 0);
const CONTROL = z.object({ port: z.int(), key: ID });
const INITIALIZED = z.object({
  protocolVersion: z.optional(z.unknown()),
  agentCapabilities: lenient(
    z.object({
      loadSession: flag,
      sessionCapabilities: lenient(z.object({ resume: lenient(z.object({})) })),
      promptCapabilities: lenient(z.object({ image: flag, audio: flag, embeddedContext: flag })),
    }),
  ),
});
const USAGE = z.object({ inputTokens: count, outputTokens: count, cachedReadTokens: count, cachedWriteTokens: count });
const PERMISSION = z.object({ toolCall: CALL, options: z.array(z.object({ optionId: ID, kind: z.string() })) });

const REASONS = new Map<unknown, TurnEnding['reason']>(
  Object.entries({
    end_turn: 'completed',
    max_tokens: 'truncated',
    max_turn_requests: 'max_steps',
    refusal: 'filtered',
    cancelled: 'aborted',
  } satisfies Record<acp.StopReason, TurnEnding['reason']>),
);

interface Requests {
  initialize: acp.InitializeRequest;
  'session/new': acp.NewSessionRequest;
  'session/load': acp.LoadSessionRequest;
  'session/resume': acp.ResumeSessionRequest;
  'session/set_mode': acp.SetSessionModeRequest;
  'session/prompt': acp.PromptRequest;
}

export async function runAcpTurn(turn: HostedTurn, gateway: Gateway | undefined): Promise<TurnEnding> {
  const record = new AgentRecord();
  for await (const page of turn.log.history()) for (const entry of page) record.apply(entry);
  if (record.state?.turnId !== turn.state.started.id) {
    const limit = turn.limitReached();
    if (limit) return limit;
    await claimAgent(turn, record, gateway);
  }
  // A stop that found the disk full is lost at a restart, though the agent has been told, or its question dropped.
  const { isCancelled, question } = record.state!;
  const wasStopped = isCancelled ?? (question && !turn.state.openCalls.get(question.toolCallId)!.asked);
  if (wasStopped && !turn.state.stopping) await turn.store([{ type: 'turn.stopping', reason: 'aborted' }]);
  // An agent that has lain idle may be gone before it has had the prompt.
  return (
    (await new AcpTurn(turn, record, gateway).run()) ??
    claimAgent(turn, record, gateway).then(() => runAcpTurn(turn, gateway))
  );
}

/** Makes the last turn's process this turn's, if that may be, and else names a new one. */
async function claimAgent(turn: HostedTurn, record: AgentRecord, gateway: Gateway | undefined): Promise<void> {
  const { kaos, log } = turn;
  const { agent, upstream, model } = log.overview.settings!;
  const launch: Launch = { agent: agent!, upstream, model };
  if (!kaos.features.exec) throw kaosError('EACCES', 'An agent is a process, and this turn may start none.');
  if (!kaos.features.countedInput || !kaos.features.ports) {
    throw kaosError('ENOTSUP', 'This machine cannot keep an agent. Update kaos-daemon there.');
  }
  commandFor(launch, gateway);
  const turnId = turn.state.started.id;
  const { state: last, process } = record;
  const isSame = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);
  const info = process === undefined ? undefined : await findProcess(kaos, process);
  const isKept = info?.running && last?.ending && !last.isCancelled && isSame(launch, record.launch);
  if (info && !isKept)
    await killNamed(kaos, info.name)
      .then(() => kaos.forget(info.name))
      .catch(unlessOffline);
  const session = isSame(agent, record.launch?.agent) && {
    sessionId: last?.sessionId,
    isBlank: last?.isBlank,
    costUsd: last?.costUsd,
  };
  const note: Note = isKept
    ? { state: { ...last, turnId, ending: undefined } }
    : { launch, state: { turnId, read: 0, written: 0, calls: [], ...session } };
  const name = isKept ? info.name : `agent-${turnId}`;
  await turn.store([{ type: 'runner', process: name, note }]);
  record.take(name, note);
}

/** One host's part of a turn. Each step stores the new state, its entries and its message at once, and only then sends that. */
class AcpTurn {
  readonly #turn: HostedTurn;
  readonly #record: AgentRecord;
  readonly #gateway: Gateway | undefined;
  readonly #state: AgentState;
  readonly #updates: Updates;
  /** Aborts with what keeps this host from going on. */
  readonly #over = new AbortController();
  #agent: AgentProcess | undefined;
  #link: GatewayLink | undefined;
  #cancelDeadline: (() => void) | undefined;

  constructor(turn: HostedTurn, record: AgentRecord, gateway: Gateway | undefined) {
    this.#turn = turn;
    this.#record = record;
    this.#gateway = gateway;
    this.#state = record.state!;
    this.#updates = new Updates(turn, this.#state);
  }

  /** Gives undefined if the last turn's process has ended, and this turn has not used it. */
  async run(): Promise<TurnEnding | undefined> {
    const { signal } = this.#turn;
    const state = this.#state;
    const stopListening = onAbort(signal, () => {
      if (isSuspended(signal) || !this.#isPrompted) this.#over.abort(signal.reason);
      else this.#setDeadline(CANCEL_GRACE_MS, 'did not stop');
    });
    try {
      try {
        if (!state.failure && !(await this.#connect())) return undefined;
        await this.#follow();
      } catch (error) {
        if (error instanceof Suspension || isOffline(error) || isSuspended(signal)) throw error;
        if (!state.ending)
          await this.#end({ failure: signal.aborted ? STOPPED : messageOf(error) || 'The agent failed.' });
      }
      this.#setDeadline(STOP_GRACE_MS / 2, 'did not answer');
      const finished = this.#link?.finish(this.#turn.limits.agentIdleMs);
      await abortable(finished, this.#over.signal).catch(unlessOffline);
      if (state.failure) throw new Error(state.failure);
      return state.ending;
    } finally {
      stopListening();
      this.#cancelDeadline?.();
      this.#over.abort(new Suspension());
    }
  }

  get #isPrompted(): boolean {
    return this.#state.awaiting?.method === 'session/prompt';
  }

  /** Whether the line just read belongs to this turn's prompt, and is not from before it. */
  get #isReply(): boolean {
    return this.#isPrompted && this.#state.read > (this.#state.idleThrough ?? 0);
  }

  #setDeadline(delayMs: number, fault: string): void {
    this.#cancelDeadline?.();
    this.#cancelDeadline = this.#turn.clock.after(delayMs, () =>
      this.#over.abort(
        new Error(`The agent ${fault} within ${delayMs / 1000} s. ${this.#agent?.lastWords ?? ''}`.trim()),
      ),
    );
  }

  async #connect(): Promise<boolean> {
    const [turn, record, state] = [this.#turn, this.#record, this.#state];
    const { signal } = this.#over;
    if (!this.#isPrompted) this.#setDeadline(this.#turn.limits.agentStartMs, 'did not start');
    let info = await findProcess(turn.kaos, record.process!);
    signal.throwIfAborted();
    if (!info && !state.control) info = await this.#spawn();
    if (info?.running && state.control) await this.#openLink();
    if (state.ending) return true;
    const isIdle = !!state.control && !state.awaiting;
    if (isIdle && !this.#link) return false;
    if (!info) throw new Error('The agent is gone, as its box or its sandbox has ended. Send a message to go on.');
    if (turn.state.stopping && info.inputBytes! < state.written) throw new Error(STOPPED);
    this.#agent = await AgentProcess.attach(turn.kaos, info, record, signal);
    if (isIdle) {
      state.idleThrough = info.outputBytes!.stdout;
      await this.#prompt();
    }
    return true;
  }

  async #spawn(): Promise<ProcessInfo | undefined> {
    const name = this.#record.process!;
    const { args, env } = commandFor(this.#record.launch!, this.#gateway);
    const child = await spawnMarked(this.#turn.kaos, args, name, env).catch((error) => {
      throw hasCode(error, 'ENOENT') ? new Error(`${NO_NODE} ${messageOf(error)}`) : error;
    });
    await child.dispose();
    return findProcess(this.#turn.kaos, name);
  }

  async #openLink(): Promise<void> {
    this.#link = await GatewayLink.open(this.#state.control!, {
      turn: this.#turn,
      gateway: this.#gateway,
      upstream: this.#record.launch!.upstream,
      signal: this.#over.signal,
      mayRequest: () => this.#heedLimits(),
      storeStep: (step) => this.#turn.store([step]).then(() => this.#updates.showAgain()),
      fail: (error) => this.#over.abort(error),
    });
  }

  /** Stops a turn that has reached a limit, and says whether it goes on. */
  async #heedLimits(): Promise<boolean> {
    const turn = this.#turn;
    const limit = !turn.state.stopping && !this.#state.ending && turn.limitReached();
    if (limit) await turn.store([{ type: 'turn.stopping', ...limit }]);
    return !turn.state.stopping && !this.#state.ending;
  }

  async #follow(): Promise<void> {
    const [turn, state] = [this.#turn, this.#state];
    for (let next; !state.ending && !state.failure;) {
      this.#over.signal.throwIfAborted();
      if (turn.signal.aborted && !state.isCancelled) await this.#cancel();
      else if (state.question) await this.#answer(state.question);
      else {
        (next ??= this.#agent!.lines.next()).catch(() => {});
        const wait = state.isCancelled ? next : abortable(next, turn.signal);
        const line = await wait.catch((error: unknown) => {
          if (error !== turn.signal.reason || state.isCancelled) throw error;
        });
        if (!line || (turn.signal.aborted && !state.isCancelled)) continue;
        next = undefined;
        if (line.done) throw await this.#exitError();
        state.read += line.value.bytes;
        await this.#handle(line.value.text);
      }
    }
  }

  async #exitError(): Promise<Error> {
    const code = await this.#agent!.exitCode();
    const preset = presetOf(this.#record.launch!);
    if (code === NOT_FOUND && !this.#state.control) return new Error(NO_NODE);
    if (preset && code === NOT_FOUND && !this.#isPrompted) {
      return new Error(`${preset.title} is not on the box's PATH. Install it there with: ${installLine(preset)}`);
    }
    const exit = code === -1 ? 'was killed' : `exited with code ${code}`;
    return new Error(`The agent ${exit}. ${this.#agent!.lastWords}`.trim());
  }

  async #handle(line: string): Promise<void> {
    // Text that did not end its line must not hide the message after it.
    const message = parseJson(line.slice(Math.max(0, line.indexOf('{"'))));
    if (!isObject(message) || !(message.jsonrpc || message.method)) return this.#agent!.overhear(line);
    if (isDeeperThan(MAX_DEPTH, message)) throw new Error(`The agent sent a message nested over ${MAX_DEPTH} deep.`);
    const { id, method, params, result, error } = message;
    const state = this.#state;
    if (method === undefined) {
      // An agent that could not read a request cannot name it.
      if (id === state.awaiting?.id || (id === null && error)) await this.#onResponse(result, error);
    } else if (typeof id === 'string' || typeof id === 'number') await this.#onRequest(id, method, params);
    else if (method === READY && !state.control) await this.#initialize(params);
    // The updates that come while a session loads are its history, which the log has.
    else if (method === 'session/update' && this.#isReply && isObject(params)) {
      state.hasFailed ||= presetOf(this.#record.launch!)?.showsFailure?.(params.update);
      this.#updates.apply(params.update);
      if (this.#updates.isDue) await this.#commit();
    }
  }

  async #initialize(control: unknown): Promise<void> {
    this.#state.control = CONTROL.parse(control);
    await this.#openLink();
    // The agent is on the machine, and needs no files or terminals of its client.
    await this.#request('initialize', { protocolVersion: VERSION, clientCapabilities: {} });
  }

  async #onResponse(given: unknown, error: unknown): Promise<void> {
    const state = this.#state;
    const method = state.awaiting?.method as keyof Requests;
    const result = isObject(given) ? given : {};
    const preset = presetOf(this.#record.launch!);
    const session = { cwd: this.#turn.kaos.getcwd(), mcpServers: [], _meta: preset?.meta };
    if (error != null) {
      const isLoad = method === 'session/load' || method === 'session/resume';
      if (isLoad && !needsLogin(error)) return this.#request('session/new', session);
      if (!this.#isPrompted || needsLogin(error)) throw new Error(describeError(error));
      return this.#end({ ending: endingWith('error', describeError(error)) });
    }
    switch (method) {
      case 'initialize': {
        const { protocolVersion, agentCapabilities: can } = INITIALIZED.parse(result);
        if (protocolVersion !== VERSION) {
          throw new Error(
            `The agent speaks version ${clip(protocolVersion)} of ACP, and this host version ${VERSION}.`,
          );
        }
        state.accepts = can?.promptCapabilities;
        const { sessionId } = state;
        const load = can?.sessionCapabilities?.resume ? 'session/resume' : can?.loadSession && 'session/load';
        return load && sessionId
          ? this.#request(load, { ...session, sessionId })
          : this.#request('session/new', session);
      }
      case 'session/prompt':
        return this.#onPromptResult(result);
      case 'session/set_mode':
        return this.#prompt();
      default:
        if (method === 'session/new') {
          const sessionId = ID.safeParse(result.sessionId).data;
          if (!sessionId) throw new Error('The agent gave its session no id.');
          Object.assign(state, { sessionId, isBlank: true, costUsd: undefined });
        }
        if (!preset?.mode) return this.#prompt();
        return this.#request('session/set_mode', { sessionId: state.sessionId!, modeId: preset.mode });
    }
  }

  async #prompt(): Promise<void> {
    const [turn, record, state] = [this.#turn, this.#record, this.#state];
    const notice = (text: string): void => this.#updates.add({ type: 'notice', text, isError: false });
    const now = briefingFor(turn.kaos, turn.log.overview.settings!);
    const briefing = state.isBlank || now !== record.briefing ? now : undefined;
    const transcript = record.transcript(!!state.isBlank);
    if (transcript && state.isBlank)
      notice('The agent has no session of this conversation to load, so it gets the transcript.');
    if (record.omitsMedia) {
      notice('The agent does not take this kind of attachment, so it was left out.');
    }
    const texts = [
      briefing,
      transcript && `Earlier in this conversation:\n\n${transcript}\n\nThe user's new message follows.`,
    ];
    const prompt = texts.flatMap((text) => (text ? ({ type: 'text', text: `${text}\n\n` } as const) : []));
    state.isBlank = state.hasFailed = undefined;
    this.#cancelDeadline?.();
    await this.#request('session/prompt', { sessionId: state.sessionId!, prompt }, briefing);
  }

  async #onPromptResult({ stopReason, usage }: Record<string, unknown>): Promise<void> {
    const reason = REASONS.get(stopReason);
    const fault = this.#state.hasFailed
      ? 'The agent failed: its last reply says why.'
      : !reason && `The agent's stop reason is ${clip(stopReason)}.`;
    this.#updates.closeAll();
    // Through the gateway, each request has been counted.
    if (!this.#record.launch!.upstream) this.#addOwnUsage(usage);
    await this.#end({
      ending: fault ? endingWith('error', fault) : { reason: reason! },
    });
  }

  #addOwnUsage(given: unknown): void {
    const { costUsd } = this.#state;
    const tokens = USAGE.parse(isObject(given) ? given : {});
    const { agent } = this.#record.launch!;
    const usage = {
      inputOther: tokens.inputTokens,
      inputCacheRead: tokens.cachedReadTokens,
      inputCacheCreation: tokens.cachedWriteTokens,
      output: tokens.outputTokens,
    };
    // An agent that has been started again may count from nothing.
    const cost = costUsd && costUsd.stated - (costUsd.stated < costUsd.stored ? 0 : costUsd.stored);
    if (costUsd) costUsd.stored = costUsd.stated;
    const origin = { vendor: 'acp', wire: 'acp', model: typeof agent === 'string' ? agent : agent.args[0]! };
    this.#updates.add({ type: 'step.done', origin, usage, cost, finishReason: null });
  }

  async #onRequest(id: RequestId, method: unknown, params: unknown): Promise<void> {
    if (method !== 'session/request_permission') {
      return this.#commit({ id, error: { code: NO_SUCH_METHOD, message: 'This client has no such method.' } });
    }
    const request = PERMISSION.safeParse(params).data;
    if (!request) return this.#commit({ id, error: { code: BAD_PARAMS, message: 'It needs a toolCall and options.' } });
    if (!this.#isReply || this.#turn.state.stopping) return this.#commit({ id, result: outcomeOf(undefined) });
    // Never "always", which would outlast the answer and the setting.
    const option = (kind: acp.PermissionOptionKind): string | undefined =>
      request.options.find((each) => each.kind === kind)?.optionId;
    const shown = this.#updates.question(request.toolCall);
    const question = {
      requestId: id,
      toolCallId: shown.toolCallId,
      yes: option('allow_once'),
      no: option('reject_once'),
    };
    if (question.yes === undefined)
      return this.#respond(question, 'The agent offered no way to allow this call only once.');
    if (!this.#turn.mustAsk(shown.name, false)) return this.#respond(question, undefined);
    this.#state.question = question;
    this.#updates.add({ type: 'approval.asked', ...shown });
    await this.#commit();
  }

  async #answer(question: NonNullable<AgentState['question']>): Promise<void> {
    const turn = this.#turn;
    const call = turn.state.openCalls.get(question.toolCallId)!;
    const agent = this.#agent!;
    if (!agent.hasExited) await Promise.race([turn.waitForAnswer(call.id), agent.exited]);
    this.#over.signal.throwIfAborted();
    if (turn.signal.aborted && !this.#state.isCancelled) return;
    if (turn.state.stopping)
      return this.#respond({ ...question, no: undefined }, 'The call was not allowed. The turn ended first.');
    // The rest of its output is still read, and the end of that fails the turn.
    if (agent.hasExited)
      return this.#respond({ ...question, no: undefined }, 'The call did not run. The agent exited first.');
    const { approval } = call;
    const reason = typeof approval === 'object' ? ` ${approval.deny}` : '';
    await this.#respond(question, approval === true ? undefined : `The user denied this call.${reason}`);
  }

  #respond(
    { requestId, toolCallId, yes, no }: NonNullable<AgentState['question']>,
    denial: string | undefined,
  ): Promise<void> {
    this.#state.question = undefined;
    this.#updates.answered(toolCallId, denial);
    return this.#commit({ id: requestId, result: outcomeOf(denial ? no : yes) });
  }

  #cancel(): Promise<void> {
    this.#state.isCancelled = true;
    const params: acp.CancelNotification = { sessionId: this.#state.sessionId! };
    return this.#commit({ method: 'session/cancel', params });
  }

  #end(outcome: Pick<AgentState, 'ending' | 'failure'>): Promise<void> {
    this.#updates.closeAll();
    Object.assign(this.#state, outcome, { awaiting: undefined, question: undefined });
    return this.#commit();
  }

  #request<Method extends keyof Requests>(method: Method, params: Requests[Method], briefing?: string): Promise<void> {
    const id = this.#state.written + 1;
    this.#state.awaiting = { id, method };
    return this.#commit({ id, method, params }, briefing);
  }

  async #commit(message?: Omit<Outgoing, 'jsonrpc'>, briefing?: string): Promise<void> {
    const [turn, record, state] = [this.#turn, this.#record, this.#state];
    const input: Outgoing | undefined = message && { jsonrpc: '2.0', ...message };
    const bytes = input && encodeLine(record.whole(input));
    state.written += bytes?.length ?? 0;
    const note: Note = { state, input, briefing };
    const wasStopping = !!turn.state.stopping;
    const entries = this.#updates.take();
    await turn.store([...entries, { type: 'runner', process: record.process!, note: structuredClone(note) }]);
    record.take(record.process!, note);
    // A prompt or a yes must not follow a stop, and nothing can be sent in its place.
    if (bytes && turn.state.stopping && !wasStopping) throw new Error(STOPPED);
    if (bytes) this.#agent!.write(bytes);
    // As with our own agent, the call that reaches a limit still runs.
    const isStarting = entries.some((entry) => 'toolCallId' in entry && turn.state.openCalls.has(entry.toolCallId));
    if (this.#isPrompted && !isStarting) await this.#heedLimits();
  }
}

function outcomeOf(optionId: string | undefined): acp.RequestPermissionResponse {
  return { outcome: optionId === undefined ? { outcome: 'cancelled' } : { outcome: 'selected', optionId } };
}

const needsLogin = (error: unknown): boolean => isObject(error) && error.code === AUTH_REQUIRED;

function describeError(error: unknown): string {
  const { message = error, data } = isObject(error) ? error : {};
  const words = `${clip(message)}${data == null ? '' : ` ${clip(data)}`}`;
  const fix = 'Log it in inside the sandbox, or give the conversation an upstream and a model.';
  return needsLogin(error) ? `The agent needs a login: ${words}\n${fix}` : `The agent failed: ${words}`;
}

function clip(value: unknown): string {
  return (typeof value === 'string' ? value : (JSON.stringify(value) ?? 'none'))
    .slice(0, MAX_ERROR_CHARS)
    .toWellFormed();
}
