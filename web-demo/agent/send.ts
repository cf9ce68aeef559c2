// Starting and stopping turns. The agent's code is fetched at the first one.
import { batch, signal } from '@preact/signals';
import { createUserMessage, type Message } from 'kaos-sdk/kosong';
import type { Conversation } from '../conversations/conversation.ts';
import { conversation, newConversation } from '../conversations/current.ts';
import { effort, type Model } from '../models/models.ts';
import { messageOf } from '../ui/toasts.tsx';
import { returnToDraft } from './draft.ts';
import { Turn } from './turn.ts';

export const runningTurn = signal<Turn>();

async function start(
  target: Conversation,
  message: Message | undefined,
  play: (turn: Turn) => Promise<void>,
): Promise<void> {
  const turn = new Turn(target);
  batch(() => {
    if (message) target.add({ type: 'message', message });
    target.startTurn();
    runningTurn.value = turn;
  });
  await play(turn).catch((error: unknown) => target.add({ type: 'notice', text: messageOf(error), isError: true }));
  batch(() => {
    target.endTurn();
    returnToDraft(turn.takeMessages());
    runningTurn.value = undefined;
  });
}

/** Starts a turn or, while one runs, hands it the message for its next step. Without a message, tries again. */
export function send(model: Model, message?: Message): void {
  const running = runningTurn.value;
  if (running) return message && running.queue(message);
  // A model is never shown the tour's script as if it had said those things.
  const target = conversation.value.header.value.isTour ? newConversation() : conversation.value;
  void start(target, message, async (turn) => (await import('./run-turn.ts')).runWithModel(turn, model, effort.value));
}

export function startTour(): void {
  const target = newConversation();
  target.update({ isTour: true, title: 'Scripted tour' });
  void start(target, createUserMessage('Show me around.'), async (turn) => (await import('./tour.ts')).runTour(turn));
}
