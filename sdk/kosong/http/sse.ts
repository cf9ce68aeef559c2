import { malformedResponse } from '../errors.ts';

const MAX_EVENT_MIB = 32;
const MAX_STRAY_CHARS = 65_536;

export interface SseParser {
  feed: (piece: string) => void;
  /** Ends the last event. Gives the lines after it that are not SSE, such as an HTML page or a bare JSON error. */
  finish: () => string;
}

function fieldValue(text: string, afterColon: number, end: number): string {
  return text.slice(text[afterColon] === ' ' ? afterColon + 1 : afterColon, end);
}

/**
 * Server-sent events, less the ids, which no wire needs. It is ours because eventsource-parser is four times the size,
 * and discards the one thing that explains a failure: text that is no event.
 */
export function createSseParser(onEvent: (data: string, name: string) => void): SseParser {
  let unfinishedLine = '';
  let data = '';
  let name = '';
  let stray = '';
  let charsSinceEvent = 0;
  let endedInCr = false;

  /** It takes positions, since cutting out each line first makes the parser a quarter slower. */
  function takeLine(text: string, start = 0, end = text.length): void {
    if (end > start && text[end - 1] === '\r') end--;
    if (start === end) {
      if (data) {
        onEvent(data, name);
        stray = '';
        charsSinceEvent = 0;
      }
      data = name = '';
    } else if (text.startsWith('data:', start)) {
      const value = fieldValue(text, start + 'data:'.length, end);
      data = data ? `${data}\n${value}` : value;
    } else if (text.startsWith('event:', start)) name = fieldValue(text, start + 'event:'.length, end);
    else if (stray.length < MAX_STRAY_CHARS) stray += text.slice(start, end).replace(/^(id|retry)?:.*/s, '');
  }

  function feed(piece: string): void {
    if (!piece) return;
    let start = endedInCr && piece[0] === '\n' ? 1 : 0;
    endedInCr = piece.endsWith('\r');
    const text = piece.includes('\r') ? piece.replace(/\r(?!\n)/g, '\n') : piece;
    charsSinceEvent += text.length;
    for (let end; (end = text.indexOf('\n', start)) >= 0; start = end + 1) {
      if (unfinishedLine) takeLine(unfinishedLine + text.slice(start, end));
      else takeLine(text, start, end);
      unfinishedLine = '';
    }
    unfinishedLine += text.slice(start);
    if (charsSinceEvent > MAX_EVENT_MIB << 20) {
      throw malformedResponse(`The server sent an event of over ${MAX_EVENT_MIB} MiB.`);
    }
  }

  function finish(): string {
    takeLine(unfinishedLine);
    takeLine('');
    return stray;
  }

  return { feed, finish };
}
