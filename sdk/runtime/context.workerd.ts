import type { Slot } from './slot.ts';

// A static import would stop a Worker without `nodejs_als` from starting. Bundlers leave a computed name alone.
const hooks = (await import(['node', 'async_hooks'].join(':')).catch(() => undefined)) as
  | typeof import('node:async_hooks')
  | undefined;

/** Requests share a Worker's globals but not its sockets, so there is no default. */
export function createSlot<Value>(): Slot<Value> {
  const bound = hooks && new hooks.AsyncLocalStorage<Value>();
  return { get: () => bound?.getStore(), run: bound && ((value, fn) => bound.run(value, fn)) };
}
