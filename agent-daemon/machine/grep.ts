// Search by a program on the machine, so that it runs beside the files and can be killed.
import { posix } from 'node:path';
import type { Backend, WalkOptions } from '../../sdk/kaos/backend.ts';
import { chunksOf } from '../../sdk/kaos/bytes.ts';
import { kaosError } from '../../sdk/kaos/errors.ts';
import type { GrepLine, GrepOptions } from '../../sdk/kaos/kaos.ts';
import { MAX_GREP_LINE_LENGTH, MAX_PATH_LENGTH } from '../../sdk/kaos/limits.ts';
import { joinPath } from '../../sdk/kaos/paths.ts';
import { isDirectory, requireRegularFile } from './file-errors.ts';
import { isStagingName } from './staging-names.ts';

const SEARCH_FLAGS = ['--no-config', '--no-messages', '--no-ignore-messages', '--crlf'];
/** Not `--json`, which lists every match within a line and so can be many times its size. */
const RECORD_FLAGS = ['--null', '--with-filename', '--line-number', '--no-heading', '--color=never'];

/** Ripgrep's arguments, less the program and the path. */
export function ripgrepArguments(pattern: string, options: GrepOptions): string[] {
  const { glob, ignoreCase, fixed, context, maxResults } = options;
  return [
    ...SEARCH_FLAGS,
    ...RECORD_FLAGS,
    ...(glob ? ['--glob', glob] : []),
    ...(ignoreCase ? ['--ignore-case'] : []),
    ...(fixed ? ['--fixed-strings'] : []),
    ...(context ? [`--context=${context}`] : []),
    ...(maxResults ? [`--max-count=${maxResults}`] : []),
    '--regexp',
    pattern,
    '--',
  ];
}

/** What can come before a record's path: the mark between groups of context, and notices of binary files. */
const NOT_A_RECORD = /^(?:--\r?\n|[^]*: (?:binary file matches|WARNING: stopped searching binary file) .*\r?\n)+/;
const LONGEST_RECORD = MAX_PATH_LENGTH + MAX_GREP_LINE_LENGTH;

/** Parses `PATH NUL LINE : TEXT LF`, with `-` for `:` in context. A path may hold LF, but never NUL. */
async function* parseRecords(output: AsyncIterable<Uint8Array>): AsyncGenerator<GrepLine[]> {
  const decoder = new TextDecoder();
  let held = '';
  for await (const chunk of output) {
    const text = held + decoder.decode(chunk, { stream: true });
    const lines: GrepLine[] = [];
    let start = 0;
    for (;;) {
      const pathEnd = text.indexOf('\0', start);
      const end = pathEnd < 0 ? -1 : text.indexOf('\n', pathEnd);
      if (end < 0) break;
      const [head = '', line, mark] = /^(\d+)([:-])/.exec(text.slice(pathEnd + 1, pathEnd + 24)) ?? [];
      const textStart = pathEnd + 1 + head.length;
      const textEnd = Math.min(text[end - 1] === '\r' ? end - 1 : end, textStart + MAX_GREP_LINE_LENGTH);
      const path = text.slice(start, pathEnd).replace(NOT_A_RECORD, '');
      if (head) lines.push({ path, line: Number(line), text: text.slice(textStart, textEnd), isMatch: mark === ':' });
      start = end + 1;
    }
    // The middle of a very long line is dropped here, since only its start is given.
    held = text.slice(start, start + LONGEST_RECORD);
    yield lines;
  }
}

async function firstWords(stream: ReadableStream<Uint8Array>): Promise<string> {
  let text = '';
  for await (const chunk of chunksOf(stream)) if (text.length < 2000) text += new TextDecoder().decode(chunk);
  return text.trim().slice(0, 2000);
}

/**
 * `Backend.grep` by `command`, to which the path is added. It must print records and exit as ripgrep and
 * `grep -rnHsZ` do.
 */
export async function* grep(
  machine: Pick<Backend, 'stat' | 'realpath' | 'spawn'>,
  command: string[],
  path: string,
  { admits, context = 0, maxResults = Infinity, signal }: GrepOptions & WalkOptions,
): AsyncGenerator<GrepLine[]> {
  const [{ stMode }, realPath] = await Promise.all([
    machine.stat(path, { signal }),
    machine.realpath(path, { signal }),
  ]);
  const isTree = isDirectory(stMode);
  if (!isTree) requireRegularFile(stMode, path);
  if (maxResults === 0) return;
  // Ripgrep takes a glob as relative to its own directory.
  const [cwd, target] = isTree ? [realPath, '.'] : [posix.dirname(realPath), `./${posix.basename(realPath)}`];
  const child = await machine.spawn([...command, target], { cwd, signal });
  const complaint = firstWords(child.stderr).catch(() => '');
  const locate = (base: string, found: string): string =>
    isTree ? joinPath(base, found[1] === '\\' ? found.slice(2).replaceAll('\\', '/') : found.slice(2)) : base;

  try {
    let matches = 0;
    let lastMatch: GrepLine | undefined;
    const trailsLastMatch = (line: GrepLine): boolean =>
      !line.isMatch && line.path === lastMatch?.path && line.line <= lastMatch.line + context;
    for await (const records of parseRecords(chunksOf(child.stdout, signal))) {
      const batch: GrepLine[] = [];
      let isComplete = false;
      for (const record of records) {
        if (isStagingName(posix.basename(record.path)) || admits?.(locate(realPath, record.path)) === false) continue;
        isComplete = matches === maxResults && !trailsLastMatch(record);
        if (isComplete) break;
        if (record.isMatch) [matches, lastMatch] = [matches + 1, record];
        batch.push({ ...record, path: locate(path, record.path) });
      }
      if (batch.length > 0) yield batch;
      if (isComplete || (matches === maxResults && context === 0)) return;
    }
    // Exit code 2 with nothing said means only that some file could not be read.
    const exitCode = await child.wait();
    if (exitCode === 2 && (await complaint))
      throw kaosError('EINVAL', `pattern or glob is not valid: ${await complaint}`);
    if (exitCode < 0 || exitCode > 2) {
      throw kaosError(
        'EIO',
        `The search ended early (${child.exitSignal ?? exitCode}) ${await complaint}`.trim(),
        path,
      );
    }
  } finally {
    if (child.exitCode === null) await child.kill('SIGKILL').catch(() => {});
    await child.dispose();
  }
}
