import { abortable } from '../abort.ts';
import { APIConnectionError, APIStatusError, APITimeoutError, invalidRequest, messageOf } from '../errors.ts';
import { classifyFailure, type Redact } from './classify.ts';

const DEFAULT_IDLE_TIMEOUT_MS = 300_000;
const MAX_TIMER_MS = 2 ** 31 - 1;
const MAX_ERROR_BODY_CHARS = 65_536;
/** A shorter key is a placeholder, and hiding it would garble messages. */
const MIN_SECRET_LENGTH = 6;
/** How long a finished reply's connection may take to end, so that it can be used again. */
const LINGER_MS = 200;

export interface Transport {
  fetch?: typeof fetch;
  idleTimeoutMs?: number;
  signal?: AbortSignal;
}

export type HeaderLayer = Record<string, string | undefined> | undefined;

export interface HttpRequest {
  url: string;
  /** Later layers win. */
  headers?: HeaderLayer[];
  /** With one, the method is POST. */
  body?: string | FormData | URLSearchParams;
  /** What errors must not show, besides the headers' credentials. */
  secrets?: string[];
}

/** JSON in which each lone surrogate is U+FFFD. `JSON.stringify` only escapes them, and servers refuse the escape. */
export function toWellFormedJson(body: object): string {
  const json = JSON.stringify(body);
  if (!json.includes('\\ud')) return json;
  return json.replace(/\\(?:\\|ud[89a-f]..)/g, (escape) => (escape.length > 2 ? '\ufffd' : escape));
}

function mergeHeaders(layers: HeaderLayer[]): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const [name, value] of layers.flatMap((layer) => Object.entries(layer ?? {}))) {
    if (value === undefined) continue;
    const clean = String(value).trim();
    // Checked here, because the platform's own error would quote the value.
    if (/[^\t -~\x80-\xff]/.test(clean)) {
      throw invalidRequest(
        `The ${name} header has a line break or another character that HTTP forbids. Check the key.`,
      );
    }
    headers[name.toLowerCase()] = clean;
  }
  return headers;
}

function redactor(headers: Record<string, string>, others: string[]): Redact {
  const credentials = Object.entries(headers).filter(([name]) => /auth|key|token|secret|cookie/.test(name));
  const secrets = [...credentials.map(([, value]) => value.replace(/^(Bearer|Basic) +/i, '')), ...others];
  return (text) =>
    secrets
      .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
      .reduce((clean, secret) => clean.replaceAll(secret, '[redacted]'), text);
}

/** One request and its response, with the idle time-out, the caller's abort and typed errors. */
export class Exchange {
  readonly redact: Redact;
  readonly host: string;
  /** Set once `send` has resolved. */
  response!: Response;
  readonly #request: HttpRequest;
  readonly #headers: Record<string, string>;
  readonly #transport: Transport;
  readonly #controller = new AbortController();
  readonly #decoder = new TextDecoder();
  #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  /** Undefined while the caller is busy: a slow reader is not a silent server. */
  #waitingSince: number | undefined;

  constructor(request: HttpRequest, transport: Transport) {
    this.#request = request;
    this.#transport = transport;
    this.#headers = mergeHeaders(request.headers ?? []);
    this.redact = redactor(this.#headers, request.secrets ?? []);
    this.host = new URL(request.url).host;
  }

  /** Resolves when a successful response begins. Then read it to its end, or call `close`. */
  async send(): Promise<this> {
    const { fetch: send = fetch, signal: callerSignal } = this.#transport;
    callerSignal?.throwIfAborted();
    callerSignal?.addEventListener('abort', this.#onAbort);
    const { url, body } = this.#request;
    const { signal } = this.#controller;
    // A redirect would carry the key's header to wherever it leads.
    const init = body ? ({ method: 'POST', body, redirect: 'manual' } as const) : {};
    this.#startWaiting();
    try {
      this.response = await abortable(send(url, { ...init, headers: this.#headers, signal }), signal);
    } catch (error) {
      this.#fail(error, `Could not reach ${this.host}`);
    }
    this.#stopTimer();
    this.#reader = this.response.body?.getReader();
    if (this.response.ok) return this;
    const text = await this.readText(MAX_ERROR_BODY_CHARS).catch(() => '');
    callerSignal?.throwIfAborted();
    const { status } = this.response;
    if (status >= 400) throw classifyFailure(this.response, text, this.redact);
    throw new APIStatusError(status, `${this.host} answered with a redirect. Set baseUrl to the final address.`);
  }

  /** The next piece of the body, or undefined at its end. */
  async read(): Promise<string | undefined> {
    this.#startWaiting();
    try {
      const bytes = (await this.#reader?.read())?.value;
      this.#waitingSince = undefined;
      this.#controller.signal.throwIfAborted();
      if (bytes) return this.#decoder.decode(bytes, { stream: true });
    } catch (error) {
      this.#fail(error, `The connection to ${this.host} broke during the reply`);
    }
    this.#release();
    return undefined;
  }

  /** The whole body, or as much as it takes to reach `maxChars`. */
  async readText(maxChars: number): Promise<string> {
    let text = '';
    for (let piece = await this.read(); piece !== undefined; piece = await this.read()) {
      text += piece;
      if (text.length < maxChars) continue;
      this.close();
      break;
    }
    return text;
  }

  close(reason?: unknown): void {
    this.#release();
    this.#controller.abort(reason);
    // An injected fetch may ignore its signal. Cancelling ends a pending read all the same.
    this.#reader?.cancel().catch(() => {});
  }

  /** Closes without making the caller wait, and without tearing down a connection that is about to end by itself. */
  closeGently(): void {
    this.#release();
    const timer = setTimeout(() => this.close(), LINGER_MS);
    void Promise.resolve(this.#reader?.read()).then(
      (result) => result?.value ?? clearTimeout(timer),
      () => clearTimeout(timer),
    );
  }

  readonly #onAbort = (): void => this.close(this.#transport.signal?.reason);

  #fail(error: unknown, context: string): never {
    const { aborted, reason } = this.#controller.signal;
    this.close();
    if (aborted) throw reason;
    const cause = error instanceof Error && error.cause instanceof Error ? ` (${error.cause.message})` : '';
    throw new APIConnectionError(this.redact(`${context}: ${messageOf(error)}${cause}`));
  }

  /** One timer serves many reads: it looks at the clock when it fires, and sets itself again. */
  #startWaiting(): void {
    this.#waitingSince = Date.now();
    if (this.#timer === undefined) this.#watch();
  }

  #watch(): void {
    this.#timer = undefined;
    if (this.#waitingSince === undefined) return;
    const { idleTimeoutMs = DEFAULT_IDLE_TIMEOUT_MS } = this.#transport;
    const leftMs = this.#waitingSince + idleTimeoutMs - Date.now();
    if (leftMs > 0) this.#timer = setTimeout(() => this.#watch(), Math.min(leftMs, MAX_TIMER_MS));
    else this.close(new APITimeoutError(`${this.host} sent nothing for ${idleTimeoutMs} ms (idleTimeoutMs).`));
  }

  #stopTimer(): void {
    clearTimeout(this.#timer);
    this.#timer = this.#waitingSince = undefined;
  }

  #release(): void {
    this.#stopTimer();
    this.#transport.signal?.removeEventListener('abort', this.#onAbort);
  }
}
