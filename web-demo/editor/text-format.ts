/** What the editor takes off a file to show it, and puts back to save it. */
export interface TextFormat {
  bom: boolean;
  crlf: boolean;
}

const BOM = '\uFEFF';

/** The file's text, BOM and all, or why it has none. */
export function decodeUtf8(data: Uint8Array): { text: string } | { problem: 'binary' | 'not-utf-8' } {
  const isUtf16 = (data[0] === 0xff && data[1] === 0xfe) || (data[0] === 0xfe && data[1] === 0xff);
  if (data.includes(0) && !isUtf16) return { problem: 'binary' };
  try {
    return { text: new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(data) };
  } catch {
    return { problem: 'not-utf-8' };
  }
}

/** In a file with mixed line ends, each CR stays in the text as a character, so that saving changes none of them. */
export function stripFormat(raw: string): { text: string; format: TextFormat } {
  const format = { bom: raw.startsWith(BOM), crlf: raw.includes('\r\n') && !/(?<!\r)\n/.test(raw) };
  const text = format.bom ? raw.slice(1) : raw;
  return { text: format.crlf ? text.replaceAll('\r\n', '\n') : text, format };
}

export function applyFormat(text: string, { bom, crlf }: TextFormat): string {
  return (bom ? BOM : '') + (crlf ? text.replaceAll('\n', '\r\n') : text);
}
