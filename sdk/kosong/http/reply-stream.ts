import { iterateParts, type PartBatches } from '../batches.ts';
import { APIConnectionError, APITimeoutError, ChatProviderError, malformedResponse } from '../errors.ts';
import { isObject, parseJson } from '../json.ts';
import type { StreamedMessagePart } from '../message.ts';
import type { FinishReason, StreamedMessage } from '../provider.ts';
import type { TokenUsage } from '../usage.ts';
import type { Decoder, Reply, Wire } from '../wires/wire.ts';
import { classifyFailure, excerpt } from './classify.ts';
import type { Exchange } from './exchange.ts';
import { SseParser } from './sse.ts';

const MAX_EVENT_MIB = 32;
const MAX_REPLY_MIB = 500;

/** A response's server-sent events, decoded by a wire. Each network read is handled whole, with no promise inside. */
export class ReplyStream implements StreamedMessage {
  id: string | null = null;
  usage: TokenUsage | null = null;
  finishReason: FinishReason | null = null;
  rawFinishReason: string | null = null;
  readonly traceId: string | null;
  readonly #exchange: Exchange;
  readonly #realNames: ReadonlyMap<string, string>;
  readonly #reply: Reply = { parts: [] };
  readonly #decoder: Decoder;
  readonly #parser = new SseParser((data) => this.#onEvent(data));
  readonly #batches = this.#read();
  #chars = 0;
  /** The body has ended, so a broken event is one that was cut. */
  #isFlushing = false;

  constructor(exchange: Exchange, wire: Wire, realNames: ReadonlyMap<string, string>) {
    this.traceId = exchange.response.headers.get('x-trace-id');
    this.#exchange = exchange;
    this.#realNames = realNames;
    this.#decoder = wire.createDecoder(this.#reply);
  }

  [Symbol.asyncIterator](): AsyncIterator<StreamedMessagePart> {
    return iterateParts(this.#batches);
  }

  async *#read(): PartBatches {
    const reply = this.#reply;
    try {
      while (!reply.isClosed) {
        const text = await this.#exchange.read().catch((error: unknown) => this.#forgiveIfFinished(error));
        if (text === undefined) break;
        this.#feed(text);
        if (reply.parts.length > 0) yield this.#takeParts();
      }
      this.#end();
      yield this.#takeParts();
    } catch (error) {
      this.#exchange.close();
      // What came before the fault in the same read belongs to the partial message.
      yield this.#takeParts();
      throw error;
    } finally {
      if (reply.isClosed || this.#isFlushing) this.#exchange.closeGently();
      else this.#exchange.close();
    }
  }

  /** After the finish reason only the usage is still to come, and the answer is worth more. */
  #forgiveIfFinished(error: unknown): undefined {
    const isLost = error instanceof APIConnectionError || error instanceof APITimeoutError;
    if (!isLost || !this.#reply.rawFinishReason) throw error;
  }

  #feed(text: string): void {
    this.#parser.feed(text);
    this.#chars += text.length;
    if (this.#parser.pendingChars > MAX_EVENT_MIB << 20) throw this.#malformed(`an event of over ${MAX_EVENT_MIB} MiB`);
    if (this.#chars > MAX_REPLY_MIB << 20) throw this.#malformed(`a reply of over ${MAX_REPLY_MIB} MiB`);
  }

  #onEvent(data: string): void {
    const reply = this.#reply;
    if (reply.isClosed) return;
    if (data === '[DONE]') return void (reply.isClosed = true);
    if (this.#parser.isError) throw this.#failure(data);
    let event: unknown;
    try {
      event = JSON.parse(data);
    } catch {
      if (this.#isFlushing) return;
      throw this.#malformed('an event that is not valid JSON', data);
    }
    if (!isObject(event)) return;
    if (event.error || event.type === 'error') throw this.#failure(data);
    try {
      this.#decoder.decode(event);
    } catch (error) {
      throw error instanceof ChatProviderError ? error : this.#malformed('an event of an unexpected shape', data);
    }
    if (reply.failure) throw this.#failure(JSON.stringify(reply.failure));
  }

  #end(): void {
    const reply = this.#reply;
    if (!reply.isClosed) {
      this.#isFlushing = true;
      this.#parser.feed('\n\n');
    }
    if (!reply.isClosed && !reply.rawFinishReason) throw this.#explainEarlyEnd();
    this.#decoder.end?.();
    this.id = reply.id ?? null;
    this.usage = reply.usage ?? null;
    this.rawFinishReason = reply.rawFinishReason ?? null;
    this.finishReason = reply.rawFinishReason ? (reply.finishReason ?? 'other') : null;
  }

  #explainEarlyEnd(): ChatProviderError {
    const { stray } = this.#parser;
    const [body]: unknown[] = [parseJson(stray)].flat();
    if (isObject(body) && body.error) return this.#failure(stray);
    // A few letters are the start of a line that was cut.
    if (/\W/.test(stray)) return this.#malformed(`${body ? 'JSON' : 'text'} in place of an event stream`, stray);
    return new APIConnectionError(`The stream from ${this.#exchange.host} ended before the reply was complete.`);
  }

  #takeParts(): StreamedMessagePart[] {
    const parts = this.#reply.parts.splice(0);
    if (this.#realNames.size === 0) return parts;
    for (const part of parts) if (part.type === 'function') part.name = this.#realNames.get(part.name) ?? part.name;
    return parts;
  }

  #failure(body: string): ChatProviderError {
    return classifyFailure(this.#exchange.response, body, this.#exchange.redact);
  }

  #malformed(what: string, text?: string): ChatProviderError {
    const { host, redact } = this.#exchange;
    return malformedResponse(`${host} sent ${what}${text ? `: ${excerpt(text, redact)}` : '.'}`);
  }
}
