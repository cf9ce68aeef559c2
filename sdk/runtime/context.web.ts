import type { Slot } from './slot.ts';

/** Browsers cannot carry a value across `await`. */
export function createSlot<Value>(): Slot<Value> {
  let current: Value | undefined;
  return { get: () => current, setDefault: (value) => void (current = value) };
}
