// An agent keeps no progress of its own, so another can take over between any two steps.
import { describeError } from '../../kosong/calls/retry.ts';
import { APIEmptyResponseError } from '../../kosong/index.ts';
import { abortable } from '../../shared/abort.ts';
import { FolderInstructions } from '../project/folder-instructions.ts';
import { estimateRequest } from '../request/budget.ts';
import { ModelChain } from '../request/model-chain.ts';
import { isSuspended } from '../suspension.ts';
import { askAbout, runCalls } from './calls.ts';
import { isOverflow } from './compaction.ts';
import { askModel } from './requests.ts';
import { nextStep, type TurnEnding } from './state.ts';
import type { Transcript } from './transcript.ts';
import type { Agent, AgentSetup, Outcome, Turn } from './turn.ts';

export function createAgent(turn: Turn, transcript: Transcript, setup: AgentSetup): Agent {
  return {
    turn,
    setup,
    transcript,
    models: new ModelChain(setup),
    folders: new FolderInstructions(turn.kaos, setup.system, setup.warn),
    promptTokens: estimateRequest(setup.system, setup.declarations),
    async store(...entries) {
      if (entries.length > 0) await turn.store(entries);
      for (const entry of entries) transcript.apply(entry);
    },
  };
}

/** Takes the step that the log calls for. Gives undefined if another follows, and never rejects. */
export async function takeStep(agent: Agent): Promise<Outcome | undefined> {
  const { turn, setup, store } = agent;
  const { state, signal } = turn;
  if (isSuspended(signal)) return { reason: 'suspended' };
  try {
    if (state.reply && state.openCalls.size === 0 && !state.stopping) {
      await store(...(await abortable(turn.takeMessages(), signal)));
    }
    const step = nextStep(state, setup.tools, turn);
    if (step.type === 'end') return step.ending;
    if (step.type === 'run') return await runCalls(step.calls, agent);
    if (step.type === 'ask') await askAbout(step.call, agent);
    if (step.type === 'wait') await turn.waitForAnswer(step.call.id);
    if (step.type === 'request') await askModel(agent);
    if (step.type === 'remind') await store({ type: 'message', message: step.message });
    return undefined;
  } catch (error) {
    return isSuspended(signal) ? { reason: 'suspended' } : (state.stopping ?? endingOf(error));
  }
}

function endingOf(thrown: unknown): TurnEnding {
  const error = describeError(thrown);
  const finishReason = thrown instanceof APIEmptyResponseError && thrown.finishReason;
  if (finishReason === 'filtered' || finishReason === 'truncated') return { reason: finishReason, error };
  return { reason: isOverflow(thrown) ? 'context_overflow' : 'error', error };
}
