import { malformedResponse } from '../../errors.ts';
import type { JsonObject } from '../../json.ts';

/** One value of a call's arguments, or one more piece of a string. Vertex sends these when asked to stream calls. */
export interface PartialArg {
  jsonPath?: string;
  stringValue?: string | null;
  numberValue?: number | null;
  boolValue?: boolean | null;
  willContinue?: boolean | null;
}

const PATH_STEP = /\.([^.[]+)|\[(\d+)\]|\[['"](.*?)['"]\]/g;

/** Adds a value to the list, or joins it to the string before it: following a path costs more than parsing the event. */
export function keepPartialArg(kept: PartialArg[], arg: PartialArg): void {
  const last = kept.at(-1);
  if (last?.stringValue != null && last.jsonPath === arg.jsonPath) last.stringValue += arg.stringValue ?? '';
  else kept.push(arg);
}

export function applyPartialArg(args: JsonObject, arg: PartialArg): void {
  const steps = [...String(arg.jsonPath).matchAll(PATH_STEP)];
  let node = args;
  for (const [at, [, name, position, quoted = '']] of steps.entries()) {
    const key = name ?? position ?? quoted;
    if (typeof node !== 'object' || (Array.isArray(node) && !(Number(key) <= node.length))) {
      throw malformedResponse("A path in a tool call's arguments does not fit those before it.");
    }
    const old = Object.hasOwn(node, key) ? node[key] : undefined;
    const next = steps[at + 1];
    const value = next ? (old ?? (next[2] ? [] : {})) : leafValue(arg, old);
    // Defined and not assigned, so that `__proto__` is a key like any other.
    Object.defineProperty(node, key, { value, enumerable: true, writable: true, configurable: true });
    node = value as JsonObject;
  }
}

function leafValue({ stringValue, numberValue, boolValue }: PartialArg, old: unknown): unknown {
  if (stringValue == null) return numberValue ?? boolValue ?? null;
  return typeof old === 'string' ? old + stringValue : stringValue;
}
