import { describeError } from '../../kosong/calls/retry.ts';
import {
  APIEmptyResponseError,
  createAssistantMessage,
  extractText,
  type GenerateResult,
  type Message,
} from '../../kosong/index.ts';
import type { ReplyEvent } from '../events.ts';
import { estimateRequest } from '../request/budget.ts';
import { CutPromptError } from '../request/cut-prompt.ts';
import { withNewestMedia, withoutMedia } from '../request/media.ts';
import type { ModelRequest } from '../request/model-chain.ts';
import { suspectedMedia } from '../request/refused-media.ts';
import { isStopped } from '../suspension.ts';
import {
  compactedHistory,
  isOverflow,
  type Split,
  splitEarly,
  splitHistory,
  SUMMARY_SYSTEM,
  summaryRequest,
} from './compaction.ts';
import type { TurnEntry } from './state.ts';
import type { Agent } from './turn.ts';

/** A summary that overflows is asked for again with half the transcript, up to this many times in all. */
const SUMMARY_ATTEMPTS = 4;

/** Asks for the next reply, or for a summary that makes room for one. */
export async function askModel(agent: Agent): Promise<void> {
  const { transcript, turn, setup } = agent;
  const { max_input_tokens, max_context_tokens } = agent.models.current.capability;
  const limit = max_input_tokens || max_context_tokens || Infinity;
  const usedTokens = transcript.usedTokens(agent.promptTokens);
  const mayCompact = setup.compact !== false;
  const isDue = mayCompact && !turn.state.isCompacted && !agent.hasSummaryFailed;
  const early = isDue && splitEarly(transcript.messages, limit, usedTokens);
  if (early) {
    // Before an overflow, a summary that fails is no reason to stop, nor to pay for another at every step.
    agent.hasSummaryFailed = !(await compact(agent, early).catch(() => false));
    return;
  }
  await askForReply(agent, transcript.messages)
    .catch(async (error: unknown) => {
      // The real limit is below what was just sent, whatever the capability says.
      const split = mayCompact && isOverflow(error) && splitHistory(transcript.messages, Math.min(limit, usedTokens));
      if (split && error instanceof CutPromptError) {
        await turn.show({ type: 'retrying', attempt: 1, delayMs: 0, error: describeError(error) });
        setup.warn(error.advice);
      }
      if (!split || !(await compact(agent, split))) throw error;
    })
    .catch((error: unknown) => askWithoutRefusedMedia(agent, error));
}

/** `before` is stored together with the reply. */
async function askForReply(agent: Agent, history: readonly Message[], ...before: TurnEntry[]): Promise<void> {
  const { turn, setup, transcript, store } = agent;
  const request = {
    system: setup.system,
    tools: setup.declarations,
    history: setup.maxMediaBytes === undefined ? history : withNewestMedia(history, setup.maxMediaBytes),
    usedTokens: transcript.usedTokens(agent.promptTokens),
  };
  let shown = '';
  const reply = await ask(agent, request, (event) => {
    if (event.type === 'text.delta') shown += event.text;
    if (event.type === 'retrying') shown = '';
    return turn.show(event);
  }).catch(async (error: unknown) => {
    // The user has read this text, and may refer to it. Unfinished calls and unsigned thinking could not be sent again.
    if (isStopped(turn.signal) && shown.trim())
      await store({ type: 'message', message: createAssistantMessage(shown) });
    throw error;
  });
  await store(...before, { type: 'message', message: reply.message }, agent.models.stepDone(reply));
}

/** Media leaves the history only once a request without it is answered, so a wrong guess loses nothing. */
async function askWithoutRefusedMedia(agent: Agent, refusal: unknown): Promise<void> {
  const { turn, transcript } = agent;
  const error = describeError(refusal);
  const reason = `the provider refused a request that held it. ${error.message}`;
  for (const [index, suspects] of suspectedMedia(refusal, transcript.messages).entries()) {
    await turn.show({ type: 'retrying', attempt: index + 1, delayMs: 0, error });
    const history = withoutMedia(transcript.messages, suspects, reason);
    try {
      return await askForReply(agent, history, { type: 'compaction', history, cause: 'media' });
    } catch (next) {
      if (describeError(next).statusCode !== error.statusCode) throw next;
    }
  }
  throw refusal;
}

/** Replaces the older messages by a summary, and says whether the model gave a whole one. */
async function compact(agent: Agent, split: Split, attempt = 1): Promise<boolean> {
  const { turn, transcript, store } = agent;
  const history = [summaryRequest(split, split.contextTokens / 2 ** (attempt - 1))];
  const request = { system: SUMMARY_SYSTEM, history, usedTokens: estimateRequest(SUMMARY_SYSTEM, [], history) };
  let reply;
  try {
    reply = await ask(agent, request, (event) => (event.type === 'retrying' ? turn.show(event) : undefined));
  } catch (error) {
    if (isOverflow(error) && attempt < SUMMARY_ATTEMPTS) return compact(agent, split, attempt + 1);
    throw error;
  }
  const summary = extractText(reply.message).trim();
  const isWhole = !!summary && reply.finishReason !== 'filtered' && reply.finishReason !== 'truncated';
  const entries: TurnEntry[] = [agent.models.stepDone(reply)];
  if (isWhole) entries.push({ type: 'compaction', history: compactedHistory(split, summary, transcript.memory) });
  await store(...entries);
  return isWhole;
}

async function ask(agent: Agent, request: ModelRequest, show: (event: ReplyEvent) => unknown): Promise<GenerateResult> {
  const { turn, store } = agent;
  try {
    return await agent.models.ask({ ...request, signal: turn.signal }, show);
  } catch (error) {
    // Thinking that led to no answer is paid for too.
    if (error instanceof APIEmptyResponseError) await store(agent.models.stepDone(error));
    throw error;
  }
}
