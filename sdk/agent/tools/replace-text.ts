import { explainMismatch, lineAt } from './mismatch.ts';

const MAX_GROWTH_CHARS = 16 * 1024 * 1024;

interface Edit {
  oldText: string;
  newText: string;
  replaceAll?: boolean;
}

interface Edited {
  text: string;
  count: number;
  firstLine: number;
}

/**
 * Applies an edit, or throws why it cannot. `read` shows neither CRs nor whether the last line has an end, so the edit
 * is matched against the file as it would be with LF after every line; the file itself keeps its own line ends.
 */
export function replaceText(file: string, edit: Edit): Edited {
  if (!edit.oldText.isWellFormed() || !edit.newText.isWellFormed()) {
    throw new Error('oldText or newText holds half of a character (a lone surrogate).');
  }
  // An edit that spells out the file's CRs means them.
  if (edit.oldText.includes('\r') && file.includes(edit.oldText)) {
    const starts = findMatches(file, edit);
    return {
      text: file.split(edit.oldText).join(edit.newText),
      count: starts.length,
      firstLine: lineAt(file, starts[0]!),
    };
  }

  const addedEnd = file.endsWith('\n') ? '' : lineEndAt(file, file.lastIndexOf('\n'));
  const ended = file + addedEnd;
  const plain = toLf(ended);
  const plainEdit = { ...edit, oldText: toLf(edit.oldText), newText: toLf(edit.newText) };
  const starts = findMatches(plain, plainEdit);
  const text = splice(ended, starts, plainEdit);
  return {
    text: text.endsWith(addedEnd) ? text.slice(0, text.length - addedEnd.length) : text,
    count: starts.length,
    firstLine: lineAt(plain, starts[0]!),
  };
}

function findMatches(text: string, { oldText, newText, replaceAll }: Edit): number[] {
  if (oldText === newText) throw new Error('oldText and newText are the same, so there is nothing to change.');
  const first = text.indexOf(oldText);
  if (first < 0) throw new Error(`oldText is not in the file. ${explainMismatch(text, oldText, newText)}`);

  const starts = [first];
  // Matches that overlap are ambiguous too.
  const [step, wanted] = replaceAll ? [oldText.length, Infinity] : [1, 6];
  for (let at = first; starts.length < wanted && (at = text.indexOf(oldText, at + step)) >= 0;) starts.push(at);
  if (starts.length > 1 && !replaceAll) {
    const lines = starts.slice(0, 5).map((start) => lineAt(text, start));
    throw new Error(
      `oldText occurs more than once, at lines ${lines.join(', ')}${starts.length > 5 ? ' and later' : ''}. ` +
        'Add the text around the one that you mean, or set replaceAll.',
    );
  }
  if (starts.length * (newText.length - oldText.length) > MAX_GROWTH_CHARS) {
    throw new Error(`The edit would add more than ${MAX_GROWTH_CHARS} characters, in ${starts.length} places.`);
  }
  return starts;
}

/** Makes the edit in `file`, at `starts`, which count each CRLF as one character. */
function splice(file: string, starts: number[], { oldText, newText }: Edit): string {
  // What both texts start and end with is context, and stays as the file has it.
  const shortest = Math.min(oldText.length, newText.length);
  let before = 0;
  let after = 0;
  while (before < shortest && oldText[before] === newText[before]) before++;
  while (before + after < shortest && oldText.at(-1 - after) === newText.at(-1 - after)) after++;
  const inserted = newText.slice(before, newText.length - after);

  let offset = 0;
  let plainOffset = 0;
  const seek = (target: number): number => {
    for (; plainOffset < target; plainOffset++) offset += file.startsWith('\r\n', offset) ? 2 : 1;
    return offset;
  };

  let result = '';
  let copied = 0;
  let nextLf = -1;
  for (const start of starts) {
    const from = seek(start + before);
    const to = seek(start + oldText.length - after);
    if (nextLf < from) nextLf = file.indexOf('\n', Math.min(from, file.length - 1));
    // New lines take the ends of those that they replace, and then that of the line that they start in.
    const ends = file.slice(from, to).match(/\r?\n/g) ?? [];
    let line = 0;
    result += file.slice(copied, from) + inserted.replaceAll('\n', () => ends[line++] ?? lineEndAt(file, nextLf));
    copied = to;
  }
  return result + file.slice(copied);
}

function lineEndAt(file: string, lfOffset: number): string {
  return file[lfOffset - 1] === '\r' ? '\r\n' : '\n';
}

function toLf(text: string): string {
  return text.replaceAll('\r\n', '\n');
}
