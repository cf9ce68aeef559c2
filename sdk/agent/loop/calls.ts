// The steps that give calls their results. Each gets exactly one, whatever goes wrong, unless the turn is suspended.
import { isRunnable } from '../../kosong/calls/generate.ts';
import { describeError } from '../../kosong/calls/retry.ts';
import { createToolMessage, type Message } from '../../kosong/index.ts';
import { textPart } from '../../kosong/message.ts';
import { abortable } from '../../shared/abort.ts';
import type { Approval, ApprovalRequest } from '../options.ts';
import { isSuspended, Suspension } from '../suspension.ts';
import type { AgentTool, Caution, MemoryRecord, ToolContext } from '../tool.ts';
import { abortableWithGrace, STOP_GRACE_MS } from '../waiting.ts';
import { parseArguments } from './arguments.ts';
import { repeatNote } from './repeats.ts';
import { failureText, toContent } from './result.ts';
import type { OpenCall, Question, TurnEntry } from './state.ts';
import { withMemory } from './transcript.ts';
import type { Agent, Outcome } from './turn.ts';

const ABORTED = 'The turn was aborted.';
const INPUT_HAS_CHANGED = 'What this call would do has changed since it was approved. Make it again, to ask afresh.';
const UNKNOWN_OUTCOME =
  'The call was started, but the turn was interrupted before its result was stored, so its outcome is unknown. ' +
  'It was not run again. Check what it did before you repeat it.';

/** Stores a call's question, or its result if it could not run whatever the answer. */
export async function askAbout(open: OpenCall, agent: Agent): Promise<void> {
  const call = new PreparedCall(open, agent);
  await call.prepare();
  if (isSuspended(agent.turn.signal)) return;
  if (call.isReady) await agent.store(call.question);
  else await agent.store({ type: 'message', message: await call.perform() });
}

/** Runs calls side by side, and stores their results in order. Gives an outcome if one has to stay open. */
export async function runCalls(open: OpenCall[], agent: Agent): Promise<Outcome | undefined> {
  const { turn, store } = agent;
  const prepared = open.map((call) => new PreparedCall(call, agent));
  const admitted = await takeWhile(prepared, async (call) => (await call.admit()) && !isSuspended(turn.signal));
  const calls = await takeWhile(admitted, (call) => call.announce());
  await store(...calls.flatMap((call) => (call.isReady ? call.startEntry : [])));

  const results = await Promise.allSettled(calls.map((call) => call.perform()));
  const messages = results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
  await store(...messages.map((message): TurnEntry => ({ type: 'message', message })));
  if (messages.length === open.length) return undefined;
  const next = prepared[messages.length]!;
  if (next.caution && !isSuspended(turn.signal)) return store(next.question).then(() => undefined);
  const { cause } = (results.find((result) => result.status === 'rejected')?.reason ?? {}) as Suspension;
  return { reason: 'suspended', ...(cause !== undefined && { error: describeError(cause) }) };
}

async function takeWhile<Item>(items: Item[], test: (item: Item) => Promise<boolean>): Promise<Item[]> {
  for (const [index, item] of items.entries()) if (!(await test(item))) return items.slice(0, index);
  return items;
}

/** One call, from its arguments to its result. */
class PreparedCall {
  /** What it has had the tools remember. */
  readonly memory: MemoryRecord = {};
  /** Set if the call needs an answer, whatever its tool's name says. */
  caution: Caution | undefined;
  readonly #call: OpenCall;
  readonly #agent: Agent;
  readonly #tool: AgentTool | undefined;
  readonly #isResumed: boolean;
  #input: unknown;
  #refusal: string | undefined;

  constructor(call: OpenCall, agent: Agent) {
    this.#call = call;
    this.#agent = agent;
    this.#tool = agent.setup.tools.get(call.name);
    this.#isResumed = !!call.isStarted;
  }

  /** Nothing stands against its first run. */
  get isReady(): boolean {
    return !this.#isResumed && this.#refusal === undefined && !this.#agent.turn.state.stopping;
  }

  get request(): ApprovalRequest {
    return { id: this.#call.id, name: this.#call.name, input: this.#input, readOnly: this.#tool?.readOnly ?? false };
  }

  get question(): Question {
    const { id: toolCallId, name, input } = this.request;
    return { type: 'approval.asked', toolCallId, name, input, memory: this.memory, ...this.caution };
  }

  get startEntry(): TurnEntry {
    const { id: toolCallId, name, readOnly } = this.request;
    return { type: 'call.started', toolCallId, name, ...(readOnly && { readOnly }) };
  }

  /** Checks the arguments, and has the tool prepare them. */
  async prepare(): Promise<void> {
    const { turn } = this.#agent;
    const json = await this.#withGrace(this.#parse()).catch((error: unknown) => this.#refuse(failureText(error)));
    const { id: toolCallId, name, readOnly } = this.request;
    if (isSuspended(turn.signal)) return;
    await turn.show({ type: 'tool.call', toolCallId, name, input: json ?? null, readOnly });
    if (this.#call.approval !== undefined) this.#heed(this.#call.approval);
    if (!this.isReady) return;
    const tool = this.#tool!;
    try {
      if (tool.prepare) this.#input = await this.#withGrace(tool.prepare(this.#input, this.#toolContext()));
      const wouldAsk = turn.mustAsk(name, false);
      // A read that could not be asked about is spared the look at its file.
      if (!tool.caution || this.#call.approval || (readOnly && !wouldAsk)) return;
      const caution = await this.#withGrace(tool.caution(this.#input, this.#toolContext()));
      if (wouldAsk || caution?.alwaysAsks) this.caution = caution;
    } catch (error) {
      if (!turn.signal.aborted) this.#refuse(failureText(error));
    }
  }

  /** Prepares the call, and asks `approve`. False if the answer comes later. */
  async admit(): Promise<boolean> {
    const { setup, turn } = this.#agent;
    const { signal } = turn;
    const { asked } = this.#call;
    await this.prepare();
    if (!this.isReady || signal.aborted) return true;
    if (this.caution) return false;
    // The tool's `prepare` has run again since the question, and may have found another state.
    if (asked && JSON.stringify(this.#input) !== JSON.stringify(asked.input)) this.#refuse(INPUT_HAS_CHANGED);
    if (!setup.approve) return true;
    try {
      const approval = await abortable(setup.approve(this.request, { signal, memory: { ...this.memory } }), signal);
      if (approval === 'later') return false;
      this.#heed(approval);
    } catch (error) {
      if (!signal.aborted) this.#refuse(`Asking for approval failed: ${failureText(error)}`);
    }
    return true;
  }

  /** Tells `beforeCall`, whose failure stops the turn. False if the call has to stay open. */
  async announce(): Promise<boolean> {
    const { setup, turn, store } = this.#agent;
    if (isSuspended(turn.signal)) return false;
    try {
      if (this.isReady && setup.beforeCall) await this.#withGrace(setup.beforeCall(this.request));
    } catch (error) {
      if (error instanceof Suspension) return false;
      await store({ type: 'turn.stopping', reason: 'error', error: describeError(error) });
    }
    return true;
  }

  /** Gives the call's result, and rejects only if its tool leaves it open. */
  async perform(): Promise<Message> {
    const { turn, setup, transcript, folders } = this.#agent;
    const { id: toolCallId, name } = this.#call;
    const runs = this.isReady || this.#isResumed;
    let isOver = false;
    const { content, isError } = await this.#run((text) => {
      if (text && !isOver) void turn.show({ type: 'tool.output', toolCallId, text });
    }).finally(() => (isOver = true));
    // An unknown tool changes nothing either.
    const isReadOnly = (call: { name: string }): boolean => setup.tools.get(call.name)?.readOnly ?? true;
    const note = !turn.signal.aborted && repeatNote(this.#call, { content, isError }, transcript.messages, isReadOnly);
    if (note) content.push(textPart(note));
    if (runs) content.push(...(await folders.partsFor(name, this.#input, transcript.messages, turn.signal)));
    await turn.show({ type: 'tool.result', toolCallId, name, content, isError });
    return withMemory({ ...createToolMessage(toolCallId, content), ...(isError && { isError }) }, { ...this.memory });
  }

  async #run(onOutput: ToolContext['onOutput']): Promise<Pick<Message, 'content'> & { isError: boolean }> {
    const { state, signal } = this.#agent.turn;
    const failure = (text: string): { content: Message['content']; isError: true } => ({
      content: toContent(text),
      isError: true,
    });
    const tool = this.#tool!;
    if (this.#isResumed && (this.#refusal !== undefined || !tool.resume)) return failure(UNKNOWN_OUTCOME);
    // `resume` is called even after a stop, since it can end what the earlier run started.
    if (!this.#isResumed && !this.isReady) {
      return failure(`The call did not run. ${this.#refusal ?? state.stopping?.error?.message ?? ABORTED}`);
    }
    try {
      const running = tool[this.#isResumed ? 'resume' : 'run']!(this.#input, this.#toolContext(onOutput));
      return { content: toContent(await this.#withGrace(running)), isError: false };
    } catch (error) {
      if (error instanceof Suspension && tool.resume) throw error;
      if (!signal.aborted || error !== signal.reason) return failure(failureText(error));
      const cause = isSuspended(signal) ? 'The turn was interrupted.' : ABORTED;
      return failure(`${cause} The call may have done a part of its work.`);
    }
  }

  /** Gives the arguments as the model wrote them, or rejects with what is wrong with the call. */
  async #parse(): Promise<unknown> {
    const { setup, turn } = this.#agent;
    const { finishReason = null, rawFinishReason = null } = turn.state.finish ?? {};
    if (!this.#tool) {
      const names = [...setup.tools.keys()].join(', ') || 'none';
      throw new Error(`There is no tool "${this.#call.name}". The tools are: ${names}.`);
    }
    if (finishReason === 'filtered' || !isRunnable(this.#call, { finishReason, rawFinishReason })) {
      throw new Error(
        finishReason === 'truncated'
          ? 'The arguments were cut off at the output limit. Do the work in smaller calls.'
          : `The provider stopped the reply (${rawFinishReason ?? finishReason}).`,
      );
    }
    const { json, input } = await parseArguments(this.#tool, this.#call.arguments);
    this.#input = input;
    return json;
  }

  #heed(approval: Approval): void {
    if (approval === true) return;
    this.#refuse(approval && approval.deny ? `The user denied it: ${approval.deny}` : 'The user denied it.');
  }

  #refuse(reason: string): undefined {
    this.#refusal ??= reason;
  }

  #toolContext(onOutput: ToolContext['onOutput'] = () => {}): ToolContext {
    const { turn, transcript } = this.#agent;
    const toolCallId = this.#call.id;
    const memory = {
      get: (key: string) => transcript.memory.get(key),
      set: (key: string, value: string) => void transcript.memory.set(key, (this.memory[key] = value)),
    };
    const processName = turn.processName?.(toolCallId);
    return { kaos: turn.kaos, signal: turn.signal, toolCallId, onOutput, memory, processName };
  }

  #withGrace<Result>(work: Result | Promise<Result>): Promise<Result> {
    return abortableWithGrace(work, this.#agent.turn.signal, STOP_GRACE_MS);
  }
}
