import {
  addUsage,
  APIEmptyResponseError,
  emptyUsage,
  type GenerateResult,
  type MessageOrigin,
  type TokenUsage,
} from '../kosong/index.ts';
import type { AgentEvent, EventOf } from './events.ts';
import type { AgentOptions } from './options.ts';
import { withOutcome } from './outcome.ts';
import { type ReplyRequest, requestReply, type Target, toTarget } from './request.ts';

/** The models of one turn, and what they have cost. */
export class Models {
  usage: TokenUsage = emptyUsage();
  #targets: Target[];
  readonly #retry: AgentOptions['retry'];
  #origin: MessageOrigin | undefined;

  constructor(options: AgentOptions) {
    this.#targets = [options, ...(options.fallbacks ?? [])].map(toTarget);
    this.#retry = options.retry;
  }

  /** The one that is asked first. */
  get current(): Target {
    return this.#targets[0]!;
  }

  /** Yields deltas and retries, and returns the reply, which the caller then gives to `count`. */
  async *ask(request: Omit<ReplyRequest, 'targets' | 'retry'>): AsyncGenerator<AgentEvent, GenerateResult> {
    // Two targets may be one model with two keys, so `origin` cannot tell them apart. Each attempt asks its own `auth`.
    let asked = 0;
    const targets = this.#targets.map(({ auth, ...target }, index): Target => ({
      ...target,
      auth() {
        asked = index;
        return typeof auth === 'function' ? auth() : auth;
      },
    }));
    const reply = withOutcome(requestReply({ ...request, targets, retry: this.#retry }));
    try {
      for await (const event of reply) {
        if (event.type === 'llm.sent') this.#origin = event.origin;
        else yield event;
      }
    } catch (error) {
      // Thinking that led to no answer is paid for too.
      if (error instanceof APIEmptyResponseError) yield this.count(error);
      throw error;
    }
    // Otherwise each step of an outage would sit through all the retries again.
    this.#targets = [...this.#targets.slice(asked), ...this.#targets.slice(0, asked)];
    return reply.value;
  }

  /** Adds the last reply to `usage`. */
  count({ usage, finishReason }: Pick<GenerateResult, 'usage' | 'finishReason'>): EventOf<'step.done'> {
    usage ??= emptyUsage();
    this.usage = addUsage(this.usage, usage);
    return { type: 'step.done', origin: this.#origin!, usage, finishReason };
  }
}
