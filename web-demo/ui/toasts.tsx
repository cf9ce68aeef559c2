import { signal } from '@preact/signals';
import { X } from 'lucide-preact';
import type { VNode } from 'preact';
import { IconButton } from './icon-button.tsx';

const MAX_TOASTS = 3;
const toasts = signal<string[]>([]);

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Tells the user of a failure. It stays until it is dismissed, so that nobody has to read it in a hurry. */
export function toast(text: string): void {
  toasts.value = [...toasts.peek().filter((other) => other !== text), text].slice(-MAX_TOASTS);
}

/** Lets `work` run on, and if it fails says "Could not `what`" with the cause. */
export function attempt(what: string, work: Promise<unknown>): void {
  work.catch((error: unknown) => toast(`Could not ${what}. ${messageOf(error)}`));
}

export function Toasts(): VNode {
  return (
    <div class="toasts" role="log" aria-label="Problems">
      {toasts.value.map((text) => (
        <div class="toast" key={text}>
          <p>{text}</p>
          <IconButton
            icon={X}
            label="Dismiss"
            onClick={() => (toasts.value = toasts.value.filter((other) => other !== text))}
          />
        </div>
      ))}
    </div>
  );
}
