import {
  APIContextOverflowError,
  APIRequestTooLargeError,
  createAssistantMessage,
  estimateTokens,
  extractText,
  type GenerateResult,
  inputTotal,
  type Message,
  type TokenUsage,
} from '../kosong/index.ts';
import { Calls } from './calls.ts';
import {
  COMPACT_AT,
  compactedHistory,
  type Split,
  splitHistory,
  SUMMARY_SYSTEM,
  summaryRequest,
} from './compaction.ts';
import type { AgentEvent, DoneReason } from './events.ts';
import { createVideoUploader } from './llm.ts';
import { Models } from './models.ts';
import type { AgentOptions } from './options.ts';
import { withOutcome } from './outcome.ts';
import { estimateRequest } from './request.ts';
import { defaultSystemPrompt } from './system-prompt.ts';
import type { AgentTool } from './tool.ts';
import { codingTools } from './tools/index.ts';

const DEFAULT_MAX_STEPS = 100;
/** A summary that overflows is asked for again with half the transcript, up to this many times in all. */
const SUMMARY_ATTEMPTS = 4;

type Events<Result = void> = AsyncGenerator<AgentEvent, Result>;

/** Too many tokens or too many bytes: a shorter history mends either. */
export function isOverflow(error: unknown): boolean {
  return error instanceof APIContextOverflowError || error instanceof APIRequestTooLargeError;
}

/** The steps of one turn. Whenever `run` returns or throws, each call in `history` has its result. */
export class Turn {
  history: Message[];
  readonly #options: AgentOptions;
  readonly #signal: AbortSignal;
  readonly #models: Models;
  readonly #system: string;
  readonly #tools: Map<string, AgentTool>;
  /** The size of the next request: what the provider last counted, and an estimate of what came since. */
  #usedTokens = 0;
  #hasSummaryFailed = false;

  constructor(options: AgentOptions, signal: AbortSignal) {
    this.#options = options;
    this.#signal = signal;
    this.#models = new Models(options);
    this.#system = options.system ?? defaultSystemPrompt(options.kaos);
    const { provider, capability, auth } = this.#models.current;
    const tools = options.tools ?? codingTools({ capability, uploadVideo: createVideoUploader(provider, auth) });
    this.#tools = new Map(tools.map((tool) => [tool.name, tool]));
    this.history = [...options.history];
    this.#estimateUse();
  }

  get usage(): TokenUsage {
    return this.#models.usage;
  }

  async *run(): Events<DoneReason> {
    const { kaos, approve, takeMessages, maxSteps = DEFAULT_MAX_STEPS } = this.#options;
    for (let step = 0; step < maxSteps; step++) {
      const reply = yield* this.#replyWithinContext();
      const { message, usage, finishReason } = reply;
      yield this.#append(message);
      if (usage && inputTotal(usage) > 0) this.#usedTokens = inputTotal(usage) + usage.output;
      yield this.#models.count(reply);

      for await (const event of new Calls(reply, { kaos, approve, tools: this.#tools, signal: this.#signal }).run()) {
        yield event.type === 'message' ? this.#append(event.message) : event;
      }
      this.#signal.throwIfAborted();

      const typed = [...(takeMessages?.() ?? [])];
      for (const message of typed) yield this.#append(message);
      if (typed.length > 0) continue;
      if (finishReason === 'filtered') return 'filtered';
      if (message.toolCalls.length > 0 || finishReason === 'paused') continue;
      return finishReason === 'truncated' ? 'truncated' : 'completed';
    }
    return 'max_steps';
  }

  async *#replyWithinContext(): Events<GenerateResult> {
    if (this.#options.compact === false) return yield* this.#reply();
    const { max_input_tokens, max_context_tokens } = this.#models.current.capability;
    const limit = max_input_tokens || max_context_tokens || Infinity;
    if (this.#usedTokens > limit * COMPACT_AT) yield* this.#compactEarly(limit);
    try {
      return yield* this.#reply();
    } catch (error) {
      // The real limit is below what was just sent, whatever the capability says.
      const realLimit = Math.min(limit, this.#usedTokens);
      const split = isOverflow(error) && splitHistory(this.history, realLimit, { keepRecent: false });
      if (!split || !(yield* this.#compact(split))) throw error;
      return yield* this.#reply();
    }
  }

  async *#reply(): Events<GenerateResult> {
    const reply = withOutcome(
      this.#models.ask({
        system: this.#system,
        tools: [...this.#tools.values()],
        history: this.history,
        usedTokens: this.#usedTokens,
        signal: this.#signal,
      }),
    );
    let shown = '';
    try {
      for await (const event of reply) {
        if (event.type === 'text.delta') shown += event.text;
        if (event.type === 'retrying') shown = '';
        yield event;
      }
    } catch (error) {
      // The user has read this text, and may refer to it. Unfinished calls and unsigned thinking could not be sent again.
      if (this.#signal.aborted && shown.trim()) yield this.#append(createAssistantMessage(shown));
      throw error;
    }
    return reply.value;
  }

  /** Before an overflow, a summary that fails is no reason to stop, nor to pay for another at every step. */
  async *#compactEarly(limit: number): Events {
    const split = !this.#hasSummaryFailed && splitHistory(this.history, limit, { keepRecent: true });
    if (!split) return;
    try {
      this.#hasSummaryFailed = !(yield* this.#compact(split));
    } catch {
      this.#hasSummaryFailed = true;
    }
  }

  /** Replaces the older messages by a summary, and says whether the model gave a whole one. */
  async *#compact(split: Split): Events<boolean> {
    for (let attempt = 1; ; attempt++) {
      const history = [summaryRequest(split, split.contextTokens / 2 ** (attempt - 1))];
      const usedTokens = estimateRequest(SUMMARY_SYSTEM, [], history);
      const reply = withOutcome(
        this.#models.ask({ system: SUMMARY_SYSTEM, history, usedTokens, signal: this.#signal }),
      );
      try {
        for await (const event of reply) if (!event.type.endsWith('.delta')) yield event;
      } catch (error) {
        if (isOverflow(error) && attempt < SUMMARY_ATTEMPTS) continue;
        throw error;
      }
      yield this.#models.count(reply.value);
      const summary = extractText(reply.value.message).trim();
      const { finishReason } = reply.value;
      if (!summary || finishReason === 'filtered' || finishReason === 'truncated') return false;
      this.history = compactedHistory(split, summary);
      this.#estimateUse();
      yield { type: 'compacted', history: [...this.history] };
      return true;
    }
  }

  #append(message: Message): AgentEvent {
    this.#usedTokens += estimateTokens(message);
    this.history.push(message);
    return { type: 'message', message };
  }

  #estimateUse(): void {
    this.#usedTokens = estimateRequest(this.#system, [...this.#tools.values()], this.history);
  }
}
