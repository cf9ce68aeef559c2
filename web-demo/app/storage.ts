import { effect, signal, type Signal } from '@preact/signals';
import { createStore, type UseStore } from 'idb-keyval';
import { kaos } from '../connection/connection.ts';
import { messageOf, toast } from '../ui/toasts.tsx';

/** One of this workspace's databases. Another folder or box at the same origin has its own. */
export function workspaceStore(name: string): UseStore {
  let store: UseStore | undefined;
  return (...use) => (store ??= createStore(`kaos-${name}:${location.pathname}:${kaos.getcwd()}`, name))(...use);
}

/** A signal whose value is kept for the next visit. */
export function setting<Value>(name: string, initial: Value, storage = localStorage): Signal<Value> {
  const key = `kaos-${name}`;
  const stored = storage.getItem(key);
  const value = signal(stored === null ? initial : (JSON.parse(stored) as Value));
  effect(() => storage.setItem(key, JSON.stringify(value.value)));
  return value;
}

/** Gives a function that has `work` run: at once or, if it is running, once more afterwards however often it is asked. */
export function coalesced(work: () => Promise<void>): () => Promise<void> {
  let running: Promise<void> | undefined;
  let again = false;
  async function run(): Promise<void> {
    try {
      do {
        again = false;
        await work();
      } while (again);
    } finally {
      running = undefined;
    }
  }
  return () => {
    again = true;
    return (running ??= run());
  };
}

let unfinishedWrites = 0;

/** Whether leaving the page now could lose something. */
export function isWriting(): boolean {
  return unfinishedWrites > 0;
}

/** Gives a function to call after each change to `what`. Writes start at once, since a reload may come next. */
export function autosave(what: string, write: () => Promise<void>): () => void {
  const save = coalesced(write);
  return () => {
    unfinishedWrites++;
    void save()
      .catch((error: unknown) => toast(`Could not keep ${what} in this browser. ${messageOf(error)}`))
      .finally(() => unfinishedWrites--);
  };
}
