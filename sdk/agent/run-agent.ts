import { describeError } from '../kosong/calls/retry.ts';
import { addUsage, emptyUsage, getModelCapability, type Message } from '../kosong/index.ts';
import { EventQueue } from './event-queue.ts';
import type { AgentEvent, EventOf } from './events.ts';
import { createVideoUploader } from './llm.ts';
import { createAgent, takeStep } from './loop/agent.ts';
import { type TurnEntry, TurnState } from './loop/state.ts';
import { Transcript } from './loop/transcript.ts';
import { type AgentSetup, DEFAULT_MAX_STEPS, type Outcome, type Turn } from './loop/turn.ts';
import { type AgentOptions, checkAgentOptions, type ResumeOptions } from './options.ts';
import { skippedIn } from './project/project-context.ts';
import { declarations } from './request/budget.ts';
import { isStopped, Suspension } from './suspension.ts';
import { defaultSystemPrompt, joinPrompt } from './system-prompt.ts';
import { usableTools } from './tool.ts';
import { codingTools } from './tools/index.ts';
import { endLeftovers, LEFT_RUNNING } from './tools/shell/ending.ts';
import { onAbort } from './waiting.ts';

/**
 * Runs one turn: asks the model, runs the calls that it makes, and asks again until it answers. It never throws: the
 * last event is `done`, with the reason and a history that can be sent again. Leaving the loop early aborts the turn,
 * and waits for its tools to stop.
 */
export function runAgent(options: AgentOptions): AsyncGenerator<AgentEvent, void> {
  const controller = new AbortController();
  let isOver = false;

  async function* events(): AsyncGenerator<AgentEvent, void> {
    const queue = new EventQueue();
    const turn = runInMemory(options, controller, queue).then((done) => {
      isOver = true;
      void queue.push(done);
    });
    try {
      yield* queue;
    } finally {
      await turn;
    }
  }

  // A generator sees `return` only at its next `yield`, which a silent command could put off for an hour.
  const generator = events();
  const leave = generator.return.bind(generator);
  generator.return = (value) => {
    if (!isOver) controller.abort();
    return leave(value);
  };
  generator.throw = (error: unknown) => generator.return().then(() => Promise.reject(error));
  return generator;
}

/** Takes a turn's steps with no store: each entry becomes an event. */
async function runInMemory(
  options: AgentOptions,
  controller: AbortController,
  queue: EventQueue,
): Promise<EventOf<'done'>> {
  const { signal } = controller;
  const state = new TurnState();
  const transcript = new Transcript();
  const listeners: (() => void)[] = [];
  const warnings = new Set<string>();
  let usage = emptyUsage();
  let outcome: Outcome | undefined;

  async function store(entries: TurnEntry[]): Promise<void> {
    for (const entry of entries) {
      state.apply(entry);
      if (entry.type === 'step.done') usage = addUsage(usage, entry.usage);
      if (entry.type === 'message' || entry.type === 'step.done') await queue.push(entry);
      if (entry.type === 'compaction') await queue.push({ ...entry, type: 'compacted' });
    }
  }

  try {
    checkAgentOptions(options);
    const { kaos, history, resume, processName, maxSteps = DEFAULT_MAX_STEPS } = options;
    transcript.apply({ type: 'compaction', history: [...history] });
    for (const [key, value] of Object.entries(resume?.memory ?? {})) transcript.memory.set(key, value);
    if (resume) restore(state, history, resume);
    onAbort(signal, () => isStopped(signal) && state.apply({ type: 'turn.stopping', reason: 'aborted' }));
    listeners.push(onAbort(options.signal, () => controller.abort(options.signal!.reason)));
    listeners.push(onAbort(options.suspend, () => controller.abort(new Suspension())));

    const turn: Turn = {
      state,
      kaos,
      signal,
      store,
      processName,
      show: (event) => queue.push(event),
      takeMessages: async () =>
        Array.from((await options.takeMessages?.()) ?? [], (message) => ({ type: 'message', message })),
      limitReached: () => (state.replies < maxSteps ? undefined : { reason: 'max_steps' }),
      // `approve` is asked in place of the log.
      mustAsk: () => false,
      // A call that always asks goes on to `approve`, and without one is denied.
      waitForAnswer: async (toolCallId) =>
        state.apply({ type: 'approval.answered', toolCallId, approval: !!options.approve }),
    };
    for (const problem of skippedIn(options.instructions ?? '')) warnings.add(problem);
    const agent = createAgent(turn, transcript, { ...setupOf(options), warn: (text) => warnings.add(text) });
    while (!outcome) outcome = await takeStep(agent);
    const earlierNames = resume && processName ? callsOfLastTurn(history).map((id) => processName(id)) : [];
    if (isStopped(signal) && !(await endLeftovers(kaos, signal, earlierNames))) warnings.add(LEFT_RUNNING);
  } catch (error) {
    outcome ??= { reason: 'error', error: describeError(error) };
  }
  for (const stopListening of listeners) stopListening();
  const given = Array.isArray(options?.history) ? options.history : [];
  const history = transcript.messages.length > 0 ? transcript.messages : given.slice();
  const warning = [...warnings, outcome.warning].filter(Boolean).join('\n');
  return { type: 'done', ...outcome, ...(warning && { warning }), history, usage } as EventOf<'done'>;
}

function setupOf(options: AgentOptions): Omit<AgentSetup, 'warn'> {
  const { provider, auth, kaos, capability = getModelCapability(provider.name, provider.modelName) } = options;
  const given = options.tools ?? codingTools({ capability, uploadVideo: createVideoUploader(provider, auth) });
  const tools = usableTools(given, kaos);
  const system = joinPrompt(options.system ?? defaultSystemPrompt(kaos), options.instructions);
  return { ...options, system, tools, declarations: declarations([...tools.values()]) };
}

/** Puts `state` in the step in which `history` ends. */
function restore(state: TurnState, history: readonly Message[], resume: ResumeOptions): void {
  const request = history.findLast(({ role }) => role === 'user');
  const step = history.slice(history.findLastIndex(({ role }) => role !== 'tool'));
  for (const message of request ? [request, ...step] : step) state.apply({ type: 'message', message });
  for (const toolCallId of resume.started ?? []) state.apply({ type: 'call.started', toolCallId, name: '' });
  state.finish = { finishReason: resume.finishReason ?? null, rawFinishReason: resume.rawFinishReason ?? null };
  state.replies = 0;
}

/** The ids of the calls since the model last gave an answer. */
function callsOfLastTurn(history: readonly Message[]): string[] {
  const answer = history.findLastIndex(({ role, toolCalls }) => role === 'assistant' && toolCalls.length === 0);
  return history.slice(answer + 1).flatMap(({ toolCalls }) => toolCalls.map(({ id }) => id));
}
