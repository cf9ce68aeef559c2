import { AsyncLocalStorage } from 'node:async_hooks';
import type { Slot } from './slot.ts';

export function createSlot<Value>(): Slot<Value> {
  const bound = new AsyncLocalStorage<Value>();
  let fallback: Value | undefined;
  return {
    get: () => bound.getStore() ?? fallback,
    run: (value, fn) => bound.run(value, fn),
    setDefault: (value) => void (fallback = value),
  };
}
