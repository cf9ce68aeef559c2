import type { EventOf } from './events.ts';

/** How much of one call's live output may wait for a slow consumer. Past it, the oldest is dropped. */
const MAX_WAITING_CHARS = 1024 * 1024;

type Letter = EventOf<'tool.output' | 'tool.result'>;

/** Holds the events of running calls until the consumer asks for them. */
export class Mailbox {
  readonly #letters: Letter[] = [];
  readonly #waitingOutput = new Map<string, EventOf<'tool.output'>>();
  #wake: (() => void) | undefined;

  post(letter: Letter): void {
    this.#letters.push(letter);
    this.#wake?.();
  }

  /** Joins the output that already waits for this call, if any does. */
  postOutput(toolCallId: string, text: string): void {
    const waiting = this.#waitingOutput.get(toolCallId);
    if (!waiting) {
      const letter = { type: 'tool.output', toolCallId, text } as const;
      this.#waitingOutput.set(toolCallId, letter);
      return this.post(letter);
    }
    waiting.text += text;
    if (waiting.text.length > MAX_WAITING_CHARS) {
      waiting.text = `\n[some output is left out]\n${waiting.text.slice(-MAX_WAITING_CHARS / 2).toWellFormed()}`;
    }
  }

  async take(): Promise<Letter> {
    if (this.#letters.length === 0) await new Promise<void>((resolve) => (this.#wake = resolve));
    const letter = this.#letters.shift()!;
    this.#waitingOutput.delete(letter.toolCallId);
    return letter;
  }
}
