import { activeTools } from '../kosong/calls/generate.ts';
import { Generation } from '../kosong/calls/stream-generate.ts';
import {
  type ChatProvider,
  estimateTokens,
  type Fallback,
  type GenerateResult,
  getModelCapability,
  type LLMEvent,
  type Message,
  type ModelCapability,
  type StreamedMessagePart,
  type StreamGenerateOptions,
  type Tool,
} from '../kosong/index.ts';
import type { EventOf } from './events.ts';
import { withOutcome } from './outcome.ts';

type Delta = EventOf<'text.delta' | 'think.delta' | 'tool.call.delta'>;

/** A model to ask, with what is known of it. */
export interface Target extends Fallback {
  capability: ModelCapability;
}

export interface ReplyRequest extends Pick<StreamGenerateOptions, 'system' | 'tools' | 'history' | 'retry' | 'signal'> {
  /** The model, then its fallbacks. */
  targets: readonly Target[];
  /** How many tokens the request holds. */
  usedTokens: number;
}

export function toTarget({ provider, capability, auth }: Fallback): Target {
  return {
    provider,
    auth,
    capability: capability ?? getModelCapability(provider.name, provider.modelName),
  };
}

export function estimateRequest(system = '', tools: readonly Tool[] = [], history: readonly Message[] = []): number {
  return estimateTokens(system) + estimateTokens(JSON.stringify(declarations(tools))) + estimateTokens(history);
}

/** Providers get plain JSON, without the schemas and functions of the agent's tools. */
function declarations(tools: readonly Tool[] = []): Tool[] {
  return activeTools(tools).map(({ name, description, parameters }) => ({ name, description, parameters }));
}

/** Gets one reply. Unlike `streamGenerate` it throws, since callers need the error itself and not its JSON. */
export async function* requestReply({
  targets,
  usedTokens,
  ...request
}: ReplyRequest): AsyncGenerator<
  Delta | EventOf<'retrying'> | Extract<LLMEvent, { type: 'llm.sent' }>,
  GenerateResult
> {
  const [first, ...fallbacks] = targets.map((target) => ({ ...target, provider: withBudget(target, usedTokens) }));
  const batches = withOutcome(
    new Generation({ ...request, ...first!, fallbacks, tools: declarations(request.tools) }).run(),
  );
  const callNames = new Map<string, string>();
  for await (const batch of batches) {
    for (const event of batch) {
      if (event.type === 'llm.sent') yield event;
      if (event.type === 'llm.retrying') yield { ...event, type: 'retrying' };
      const delta = event.type === 'llm.streaming.part' && toDelta(event.part, callNames);
      if (delta) yield delta;
    }
  }
  return batches.value;
}

/** Some providers refuse a request whose input and completion budget together exceed the context. */
function withBudget({ provider, capability }: Target, usedTokens: number): ChatProvider {
  const cap = Math.min(provider.maxCompletionTokens ?? Infinity, capability.max_output_tokens || Infinity);
  if (cap === Infinity) return provider;
  const maxContextTokens = capability.max_context_tokens;
  const room = maxContextTokens - usedTokens;
  // The count is partly a guess: leave a margin, and if no room seems left, let the provider be the judge.
  if (room <= 0) return provider.withMaxCompletionTokens(cap);
  const margin = Math.floor(Math.min(usedTokens, room) / 2);
  return provider.withMaxCompletionTokens(cap, { usedContextTokens: usedTokens + margin, maxContextTokens });
}

function toDelta(part: StreamedMessagePart, callNames: Map<string, string>): Delta | undefined {
  switch (part.type) {
    case 'text':
      return part.text ? { type: 'text.delta', text: part.text } : undefined;
    case 'think':
      return part.think ? { type: 'think.delta', text: part.think } : undefined;
    case 'function':
      callNames.set(part.id, part.name);
      return { type: 'tool.call.delta', toolCallId: part.id, name: part.name, argumentsPart: part.arguments ?? '' };
    case 'tool_call_part': {
      const { toolCallId = '', argumentsPart } = part;
      if (!argumentsPart) return undefined;
      return { type: 'tool.call.delta', toolCallId, name: callNames.get(toolCallId)!, argumentsPart };
    }
    default:
      return undefined;
  }
}
