const MAX_STRAY_CHARS = 65_536;

/**
 * Server-sent events, less the ids and most names, which no wire needs. It is ours because a general parser would be a
 * tenth of the bundle, and would discard the one thing that explains a failure: text that is no event.
 */
export class SseParser {
  /** The lines since the last event that are not SSE, such as an HTML page or a bare JSON error. */
  stray = '';
  /** How much has come since the last event. */
  pendingChars = 0;
  /** The event at hand is named `error`. */
  isError = false;
  readonly #onData: (data: string) => void;
  #line = '';
  #data = '';
  #endedInCr = false;

  constructor(onData: (data: string) => void) {
    this.#onData = onData;
  }

  feed(piece: string): void {
    let text = this.#endedInCr && piece[0] === '\n' ? piece.slice(1) : piece;
    this.#endedInCr = piece.endsWith('\r');
    if (text.includes('\r')) text = text.replace(/\r\n?/g, '\n');
    this.pendingChars += text.length;
    let start = 0;
    for (let end; (end = text.indexOf('\n', start)) >= 0; start = end + 1) {
      const line = this.#line + text.slice(start, end);
      this.#line = '';
      if (line.startsWith('data:')) {
        const value = line.slice(line[5] === ' ' ? 6 : 5);
        this.#data = this.#data ? `${this.#data}\n${value}` : value;
      } else if (!line && this.#data) {
        const data = this.#data;
        this.#data = this.stray = '';
        this.pendingChars = text.length - end;
        this.#onData(data);
      } else if (line.startsWith('event:')) this.isError = line.slice(6).trim() === 'error';
      else if (!/^(id|retry)?(:|$)/.test(line) && this.stray.length < MAX_STRAY_CHARS) this.stray += line;
    }
    this.#line += text.slice(start);
  }
}
