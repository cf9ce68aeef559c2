// Whose a change is. The root is scanned whenever a turn starts or stops running commands, and a path before and after a
// turn writes it. So all that differs between two scans was made while the same turns were acting there.
import { foldersOf } from './byte-paths.ts';
import { MAX_SILENCE_MS } from './limits.ts';
import { type Change, isFile, isFolder, isUnheld } from './versions.ts';

/** The paths that file calls have changed, each with a time. */
export class Writes {
  readonly #paths = new Map<string, number>();
  readonly #trees = new Map<string, number>();
  /** A write may have made the folders above it. */
  readonly #folders = new Set<string>();
  /** The files that something else had changed before a call did. */
  readonly mixed = new Set<string>();

  /** `isTree` is for a call that moves or removes all below the path. `ctimeMs` is that of what the call left there. */
  add(path: string, isTree: boolean, ctimeMs = Infinity): void {
    (isTree ? this.#trees : this.#paths).set(path, ctimeMs);
    for (const folder of foldersOf(path)) this.#folders.add(folder);
  }

  get hasTrees(): boolean {
    return this.#trees.size > 0;
  }

  get paths(): string[] {
    return [...this.#paths.keys(), ...this.#trees.keys()];
  }

  /** The latest `ctimeMs` of the calls that can explain the change, if any can. */
  find({ path, before, after }: Change): number | undefined {
    const times = [
      this.#paths.get(path),
      this.#trees.get(path),
      ...(this.#trees.size > 0 ? foldersOf(path).map((folder) => this.#trees.get(folder)) : []),
    ].filter((time) => time !== undefined);
    const isOfFolder = !isFile(before) && (isUnheld(after) || (isFolder(after) && !isFolder(before)));
    if (isOfFolder && this.#folders.has(path)) return Infinity;
    return times.length === 0 ? undefined : isFolder(after) ? Infinity : Math.max(...times);
  }
}

/** The time from one mark of a turn to its next, in which it may change files. */
export interface Span {
  /** Anything may be a command's doing. Otherwise only what the turn `wrote` is its own. */
  runsCommands: boolean;
  startedAt: number;
  wrote: Writes;
  changes: Change[];
  /** Other clients' commands, which may have made any change since the last scan. */
  rivals: Set<object>;
}

/** The `ctimeMs` of a call that left nothing at its path. */
export const GONE = 0;

export interface Evidence {
  /** What came through the daemon, from anybody. */
  writes: Writes[];
  /** Undefined for a path that is gone. */
  ctimeOf(path: string): number | undefined;
  /** Whether a command ran in another root that has this path too. */
  isContested(path: string): boolean;
}

export const isSilent = ({ startedAt }: Span): boolean => Date.now() - startedAt > MAX_SILENCE_MS;

/** Whether a file has changed since a call left it with the time `leftAt`. */
export const hasChangedSince = (leftAt: number, ctime: number | undefined): boolean =>
  ctime === undefined ? leftAt !== GONE && leftAt !== Infinity : ctime > leftAt;

/** Gives each change to the spans that may have made it. */
export function attribute(changes: Change[], spans: Span[], evidence: Evidence): Map<Span, Change[]> {
  const running = spans.filter(({ runsCommands }) => runsCommands);
  const shares = new Map(spans.map((span) => [span, [] as Change[]]));
  for (const change of changes) {
    const writers = spans.filter(({ wrote }) => wrote.find(change) !== undefined);
    const times = evidence.writes.flatMap((writes) => writes.find(change) ?? []);
    const isWritten = times.length > 0;
    const isMixed =
      isWritten &&
      (hasChangedSince(Math.max(...times), evidence.ctimeOf(change.path)) ||
        evidence.writes.some(({ mixed }) => mixed.has(change.path)));
    const authors = new Set([...writers, ...(isMixed || (!isWritten && writers.length === 0) ? running : [])]);
    const isInDoubt = writers.length === 0 && (isMixed || evidence.isContested(change.path));
    for (const author of authors) {
      const hasRival = author.rivals.size > 0 || [...authors].some((other) => other !== author && !isSilent(other));
      const isShared = isInDoubt || hasRival || (isSilent(author) && !writers.includes(author));
      shares.get(author)!.push(isShared ? { ...change, shared: true } : change);
    }
  }
  return shares;
}
