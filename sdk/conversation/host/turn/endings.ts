import type { TurnEntry } from '../../../agent/loop/state.ts';
import { DEFAULT_MAX_STEPS } from '../../../agent/loop/turn.ts';
import { LEFT_RUNNING } from '../../../agent/tools/shell/ending.ts';
import { createToolMessage } from '../../../kosong/index.ts';
import type { Changes, EntryOf, TurnEnding, TurnGrant } from '../../entries.ts';
import { randomId } from '../../ids.ts';
import { sharedGrant } from '../access.ts';
import type { Journal, NewEntry } from '../journal.ts';
import { type ConversationLimits, inMib } from '../limits.ts';
import type { HostContext } from '../options.ts';
import { wantsSandbox } from '../placement.ts';
import { differences, strengthOf } from '../settings.ts';
import type { TurnProgress } from './progress.ts';

export function endingWith(reason: TurnEnding['reason'], message: string): TurnEnding {
  return { reason, error: { kind: 'other', message, retryable: false } };
}

/** Why the turn may send no further request, if it may not. */
export function limitReached(journal: Journal, turn: TurnProgress, limits: ConversationLimits): TurnEnding | undefined {
  const { settings, spend } = journal.overview;
  const { maxSteps = DEFAULT_MAX_STEPS, maxCostUsd = Infinity } = settings!;
  if (turn.replies >= maxSteps) return { reason: 'max_steps' };
  if (spend.cost >= maxCostUsd) {
    return endingWith(
      'max_cost',
      `The conversation has cost $${spend.cost.toFixed(4)}, and maxCostUsd is ${maxCostUsd}.`,
    );
  }
  if (maxCostUsd < Infinity && turn.spend.unpricedRequests > 0) {
    return endingWith('error', 'The turn has used a model whose price is not known, so maxCostUsd could not hold.');
  }
  if (journal.bytes < limits.conversationBytes) return undefined;
  return endingWith('error', `A conversation holds at most ${inMib(limits.conversationBytes)}, and this one is full.`);
}

/** A provider answers 402 too, so it is the ledger that says whether the token's budget has ended the turn. */
export async function withBudget(ending: TurnEnding, grant: TurnGrant, host: HostContext): Promise<TurnEnding> {
  return ending.error?.statusCode === 402 && (await isBudgetSpent(grant, host))
    ? { ...ending, reason: 'max_cost' }
    : ending;
}

export async function isBudgetSpent({ subject, maxCostUsd }: TurnGrant, { ledger }: HostContext): Promise<boolean> {
  if (maxCostUsd === undefined) return false;
  const account = await ledger?.read(subject!).catch(() => undefined);
  return !!account && account.spend.cost >= maxCostUsd;
}

/** What begins a turn. Settings that a weaker token made are taken back first. */
export function openingEntries(journal: Journal, grant: TurnGrant): NewEntry[] {
  const settings = journal.settings.trustedBy(grant);
  const started: NewEntry = { type: 'turn.started', id: randomId(), grant, sandbox: wantsSandbox(grant, settings) };
  const untrusted = differences(settings, journal.overview.settings!);
  if (untrusted.length === 0) return [started];
  const text = `This turn does not use the ${untrusted.join(' and ')} that a token with fewer scopes, or with limits, had set.`;
  return [
    { type: 'settings', settings, by: { ...strengthOf(grant), names: untrusted } },
    started,
    { type: 'notice', text, isError: false },
  ];
}

/**
 * All that ends a turn, to be stored at once: a result for each call that has none, the changes, and the reason. The
 * messages that still wait join the history, and begin the next turn unless they came before a stop.
 */
export function closingEntries(
  journal: Journal,
  turn: TurnProgress,
  { ending, changes, isLeftRunning }: { ending: TurnEnding; changes: Changes; isLeftRunning: boolean },
): NewEntry[] {
  // Its log is about to go, and until then must say that it has to.
  if (turn.isDeleted) {
    turn.isClosed = true;
    return [];
  }
  const results = [...turn.openCalls.values()].map(({ id, isStarted }): NewEntry => {
    const state = isLeftRunning ? 'it may still be running' : 'any command of it has been ended';
    const text = isStarted
      ? `The turn ended without a result of this call, which had started. Its outcome is unknown, and ${state}.`
      : 'The call did not run. The turn ended before it.';
    return { type: 'message', message: { ...createToolMessage(id, text), isError: true } };
  });
  const { queued } = journal.overview;
  const stopped = queued.filter(({ seq }) => seq < turn.stoppedThrough);
  const next = queued.slice(stopped.length);
  const { reason, error } = isLeftRunning ? leftRunning(ending) : (turn.stopping ?? ending);

  const entries = [...results, ...stopped.map(joined)];
  entries.push({ type: 'changes', ...changes }, { type: 'turn.done', reason, error });
  if (next.length === 0) return entries;
  const grant = sharedGrant(next.map((entry) => entry.grant));
  return [...entries, ...openingEntries(journal, grant), ...next.map(joined)];
}

/** A queued message, as it joins the history. */
export const joined = ({ id, message }: EntryOf<'message.queued'>): TurnEntry => ({ type: 'message', id, message });

/** A turn is not called stopped while its processes may run. */
function leftRunning({ reason, error }: TurnEnding): TurnEnding {
  const message = `${error?.message ?? ''} ${LEFT_RUNNING}`.trim();
  return endingWith(reason === 'offline' ? reason : 'error', message);
}
