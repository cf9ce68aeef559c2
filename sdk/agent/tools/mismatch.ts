import { excerpt } from '../excerpt.ts';
import { LONE_CR_NOTE } from './text.ts';

const MAX_QUOTE_CHARS = 2000;

/** Tells the model why `oldText` is not in `file`, so that its next try can be right. */
export function explainMismatch(file: string, oldText: string, newText: string): string {
  if (file === '\n') return 'The file is empty: use write.';
  if (oldText.includes('\n') && file.includes(oldText.replaceAll('\n', '\r'))) return LONE_CR_NOTE;

  const unnumbered = oldText.replace(/^-?\d+\t/gm, '');
  if (unnumbered && file.includes(unnumbered)) return 'Leave out the line numbers that read puts before each line.';

  const looseFile = loosen(file);
  const looseOld = loosen(oldText).trim();
  const oldLines = looseOld.split('\n');
  const quoteFrom = (offset: number): string => {
    const line = lineAt(looseFile, offset);
    const lines = file.split('\n', line - 1 + oldLines.length).slice(line - 1);
    return `From line ${line}, the file has:\n${excerpt(lines.join('\n'), MAX_QUOTE_CHARS)}`;
  };

  const whole = looseOld ? looseFile.indexOf(looseOld) : -1;
  if (whole >= 0) return `It differs only in white space, or in the form of quotes or accents. ${quoteFrom(whole)}`;
  if (newText.trim() && file.includes(newText)) {
    return `newText is, at line ${lineAt(file, file.indexOf(newText))}: the edit may have been made already.`;
  }
  const start = oldLines.length > 1 ? looseFile.indexOf(`${oldLines[0]}\n`) : -1;
  if (start >= 0) return `Its first line is, but what follows differs. ${quoteFrom(start)}`;
  return 'Read the file again: it may have changed.';
}

/** Removes the differences that are hard to see, and keeps every line on its number. */
function loosen(text: string): string {
  return text
    .normalize('NFKC')
    .replace(/[^\S\n]+/g, '')
    .replace(/[‘’“”"]/g, "'");
}

/** The number, from 1, of the line that holds `offset`. */
export function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf('\n'); at >= 0 && at < offset; at = text.indexOf('\n', at + 1)) line++;
  return line;
}
