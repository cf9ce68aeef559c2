// A conversation as it is stored and exported. Later releases must still open it: see docs/ide.md.
import type { Message, TokenUsage } from 'kaos-sdk/kosong';

export const FORMAT = 'kaos-conversation';
export const VERSION = 1;

/** What a run of `write` and `edit` calls did to one file. */
export interface FileEdit {
  path: string;
  /** `before` is null for a new file. Absent where the file was too large to keep, or not text. */
  text?: { before: string | null; after: string };
}

/** The files that a turn changed. */
export interface Changes {
  edits: FileEdit[];
  /** Paths that changed in other ways once a command had started. */
  others: string[];
}

/** Entries are only ever added. */
export type Entry =
  | { type: 'message'; message: Message }
  /** From here on the model gets `history` in place of all that came before. */
  | { type: 'compaction'; history: Message[] }
  | { type: 'notice'; text: string; isError: boolean }
  | ({ type: 'changes' } & Changes)
  /** The user undid the `changes` entry with the index `of`. `skipped` could not be put back. */
  | { type: 'undo'; of: number; restored: string[]; skipped: string[] };

export interface Spend {
  usage: TokenUsage;
  /** In US dollars, for the requests whose price is known. */
  cost: number;
  unpricedRequests: number;
  /** The size of the last request with its reply. */
  contextTokens: number;
}

export interface Header {
  format: typeof FORMAT;
  version: typeof VERSION;
  id: string;
  title: string;
  updatedAt: string;
  isTour: boolean;
  /** Tools that run without asking. */
  allowedTools: string[];
  spend: Spend;
  /** Present while a turn runs: what it has changed so far. */
  turn?: Changes;
}

export interface StoredConversation extends Header {
  entries: Entry[];
}

export function checkVersion({ version }: { version: unknown }): void {
  if (version === VERSION) return;
  throw new Error(`It is in format version ${String(version)}, and this release reads ${VERSION}. Update kaos-sdk.`);
}

export function newId(): string {
  // Not `crypto.randomUUID`, which a page on plain HTTP lacks.
  return crypto.getRandomValues(new BigUint64Array(1))[0]!.toString(36);
}
