import { malformedResponse } from '../../errors.ts';
import { parseJson } from '../../json.ts';
import { wasCutOff } from '../../provider.ts';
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
  /** Its name came with a complete JSON object. */
  cameWhole?: boolean;
  /** Arguments that wait for the name. */
  held: string;
  /** The call that those arguments continue if no name ever comes. */
  continues?: Call;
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
    call.cameWhole = call.held.endsWith('}') && parseJson(call.held) !== undefined;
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
    for (const { name, held, continues } of this.#calls) {
      if (name || !held) continue;
      if (continues) this.#extend(continues, held);
      else if (!wasCutOff(this.#reply.facts)) throw malformedResponse('A tool call came without a name.');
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
    const latest = this.#calls.at(-1);
    const current = index == null ? latest : this.#byIndex.get(index);
    if (!id) {
      if (!current) return this.#open(index, latest);
      // Some servers repeat the name with each piece, and others label whole calls by nothing but their names.
      const opensAnother = fields?.name && (index == null ? current.name : current.cameWhole && fields.arguments);
      return opensAnother ? this.#open(index) : current;
    }
    if (current?.id === id) return current;
    const key = `${index}:${id}`;
    const isUnlabelled = current && !current.id && !current.name;
    const call = this.#byIndexAndId.get(key) ?? (isUnlabelled ? current : this.#open(index, current));
    call.id = id;
    this.#byIndexAndId.set(key, call);
    return call;
  }

  #open(serverIndex: CallFragment['index'], previous?: Call): Call {
    const call = { index: this.#calls.length, held: '', continues: previous?.name ? previous : previous?.continues };
    this.#calls.push(call);
    if (serverIndex != null) this.#byIndex.set(serverIndex, call);
    return call;
  }
}
