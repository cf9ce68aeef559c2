import type { Media } from '../media.ts';
import type { Message, MessageOrigin, Role, ThinkPart } from '../message.ts';

/** What the ids of tool calls may look like. */
export interface IdFormat {
  maxLength: number;
  /** Ids are exactly `maxLength` letters and digits. */
  fixed?: boolean;
}

/** What one model on one wire demands of a history. */
export interface HistoryRules {
  origin: MessageOrigin;
  /** The vendor's other models whose signatures this one can read. */
  signedBy?: RegExp;
  takesThinking(part: ThinkPart, isOwn: boolean): boolean;
  takesMedia(media: Media, role: Role): boolean;
  /** Media that is refused here moves from the result to a user message after the batch. */
  takesInResult(media: Media, result: Message): boolean;
  toolCallId: IdFormat;
  toolName: RegExp;
  /** System messages may stand within the history. */
  takesSystemTurns: boolean;
  /** System messages may load tools. */
  takesToolsInHistory?: boolean;
  /** A user speaks first, and nobody twice in a row. */
  alternates?: boolean;
  refusesUserAfterResult?: boolean;
  /** Whether the history may end with this assistant message. By default it may. */
  takesPrefill?(message: Message): boolean;
}

/** One repair. It changes nothing that it is given. */
export type Pass = (history: readonly Message[], rules: HistoryRules) => readonly Message[];
