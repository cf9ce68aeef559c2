import { signal } from '@preact/signals';
import type { Message } from 'kaos-sdk/kosong';
import type { Conversation } from '../conversations/conversation.ts';
import { Reply } from './reply.ts';

/** What the page shows of a running turn, and the handles that the user has on it. */
export class Turn {
  readonly conversation: Conversation;

  readonly reply = signal(new Reply());
  /** Why nothing seems to happen, such as a wait before a retry. */
  readonly status = signal('');
  /** What the user has sent since the last step. */
  readonly queued = signal<readonly Message[]>([]);

  readonly #stopping = new AbortController();
  readonly signal = this.#stopping.signal;

  constructor(conversation: Conversation) {
    this.conversation = conversation;
  }

  stop(): void {
    this.status.value = 'Stopping';
    this.#stopping.abort();
  }

  queue(message: Message): void {
    this.queued.value = [...this.queued.value, message];
  }

  takeMessages(): readonly Message[] {
    const messages = this.queued.value;
    if (messages.length > 0) this.queued.value = [];
    return messages;
  }
}
