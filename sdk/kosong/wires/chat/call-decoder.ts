import { malformedResponse } from '../../errors.ts';
import { fillEmptyArguments } from '../common.ts';
import type { Reply } from '../wire.ts';

export interface CallFragment {
  index?: number | null;
  id?: string | null;
  function?: { name?: string | null; arguments?: string | object | null } | null;
  /** Where Gemini's compatible endpoint puts its thought signature. */
  extra_content?: unknown;
}

interface Call {
  /** Our own, as a server's can be shared or missing. */
  index: number;
  id?: string;
  name?: string;
  hasArguments?: boolean;
  /** Arguments that wait for the name. */
  held: string;
  previous?: Call;
}

/** Sorts the fragments of tool calls, which every server cuts and labels in its own way. */
export class CallDecoder {
  readonly #reply: Reply;
  readonly #calls: Call[] = [];
  readonly #byIndex = new Map<number, Call>();
  readonly #byIndexAndId = new Map<string, Call>();

  constructor(reply: Reply) {
    this.#reply = reply;
  }

  decode(fragment: CallFragment): void {
    const call = this.#callFor(fragment);
    const name = fragment.function?.name;
    const given = fragment.function?.arguments ?? '';
    const text = typeof given === 'string' ? given : JSON.stringify(given);
    if (call.name) return this.#extend(call, text);
    call.held += text;
    if (!name) return;
    call.name = name;
    call.hasArguments = call.held !== '';
    this.#reply.parts.push({
      type: 'function',
      id: call.id ?? `call_${call.index + 1}`,
      name,
      arguments: call.held || null,
      index: call.index,
      ...(fragment.extra_content != null && { extras: { extraContent: fragment.extra_content } }),
    });
  }

  end(): void {
    for (const { name, id, held, previous } of this.#calls) {
      if (name || !held) continue;
      if (!id && previous) this.#extend(previous, held);
      else if (this.#reply.finishReason !== 'truncated') throw malformedResponse('A tool call came without a name.');
    }
    const named = this.#calls.filter((call) => call.name);
    fillEmptyArguments(this.#reply, named);
  }

  #extend(call: Call, argumentsPart: string): void {
    if (!argumentsPart) return;
    call.hasArguments = true;
    this.#reply.parts.push({ type: 'tool_call_part', argumentsPart, index: call.index });
  }

  /** A new id opens a call, even at an index in use. Without an id, a fragment goes by index, else to the latest. */
  #callFor({ index, id, function: fields }: CallFragment): Call {
    const current = index == null ? this.#calls.at(-1) : this.#byIndex.get(index);
    if (!id) {
      const opensAnother = index == null && fields?.name && current?.name;
      return current && !opensAnother ? current : this.#open(index);
    }
    if (current?.id === id) return current;
    const key = `${index}:${id}`;
    const isUnlabelled = current && !current.id && !current.name;
    const call = this.#byIndexAndId.get(key) ?? (isUnlabelled ? current : this.#open(index));
    call.id = id;
    this.#byIndexAndId.set(key, call);
    return call;
  }

  #open(serverIndex: CallFragment['index']): Call {
    const last = this.#calls.at(-1);
    const call = { index: this.#calls.length, held: '', previous: last?.name ? last : last?.previous };
    this.#calls.push(call);
    if (serverIndex != null) this.#byIndex.set(serverIndex, call);
    return call;
  }
}
