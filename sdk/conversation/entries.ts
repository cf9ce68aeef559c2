// The log of a conversation, as it is stored and exported. Later releases must still open it: see docs/formats.md.
import type { TurnEnding, TurnEntry } from '../agent/loop/state.ts';
import type { TokenClaims, Scope } from '../kaos/tokens.ts';
import type { Message, Tool } from '../kosong/index.ts';
import type { Spend } from '../kosong/usage.ts';
import type { OptionList } from '../shared/options.ts';

export type { Spend, TurnEnding };

export type AgentName = 'claude' | 'codex' | 'opencode';

/** How a conversation's turns run. */
export interface ConversationSettings {
  /** One of the gateway's upstreams, or of the `providers` of `LocalConversations`. Only an `agent` can do without. */
  upstream?: string;
  model?: string;
  /** An agent on the box that takes the turns in place of ours: by name, or the command of any that speaks ACP. */
  agent?: AgentName | { args: string[]; env?: Record<string, string> };
  /** By default, the start of the first message. */
  title?: string;
  /** The thinking effort, as `withThinking` takes it. */
  effort?: string;
  /** With `ask`, the default, each call that changes something waits for an answer. */
  approval?: 'ask' | 'auto';
  /** Tools that run without asking. */
  allowedTools?: string[];
  /** Added to the system prompt. */
  instructions?: string;
  /** How many replies one turn may take; 100 by default. */
  maxSteps?: number;
  /** No request is sent once the whole conversation has cost this much. The model's price must be known. */
  maxCostUsd?: number;
  /** With false, the next turns of an unconfined token run on the machine itself. */
  sandbox?: boolean;
  /** `HOST[:PORT]` rules that the turns of an unconfined token open for their sandbox, until it ends. */
  allowNet?: string[];
  /** Gives the conversation its own checkout, branch and sandbox. It cannot change after the first turn. */
  workspace?: WorkspaceSettings;
}

/** How a conversation's workspace is made. */
export interface WorkspaceSettings {
  /** A new branch, `kaos/ID` by default. */
  branch?: string;
  /** The commit to start from, `HEAD` by default. */
  from?: string;
  /** A shell command that runs before the first request. After a failure, the next turn runs it again. */
  setup?: string;
}

export const SETTING_NAMES: OptionList<ConversationSettings> = {
  upstream: true,
  model: true,
  agent: true,
  title: true,
  effort: true,
  approval: true,
  allowedTools: true,
  instructions: true,
  maxSteps: true,
  maxCostUsd: true,
  sandbox: true,
  allowNet: true,
  workspace: { branch: true, from: true, setup: true },
};

/** Settings to change. Those that are left out stay, and `null` restores a default. */
export type SettingsChange = {
  [Name in keyof ConversationSettings]?: ConversationSettings[Name] | (Name extends 'title' ? never : null);
};

/** How strong a token is. One that `isLimited` has `maxCostUsd` or `models`. */
export interface Strength {
  scopes: Scope[];
  isLimited?: true;
}

/** What a turn may do. It is no credential. */
export interface TurnGrant extends TokenClaims {
  /** Tells whether the secret is still the one that signed the sender's token. */
  secretId: string;
}

/** What a turn did to one file. */
export interface FileEdit {
  /** Relative to the working directory, unless it lies outside. */
  path: string;
  /** From checkpoints. */
  status?: 'added' | 'changed' | 'deleted';
  /** From checkpoints: a unified diff, unless the turn's diffs are too long to keep. */
  patch?: string;
  /** Somebody else may have made this change, so it is undone only by name. */
  shared?: true;
  /** Without checkpoints. `before` is null for a new file. Absent where the file was too large to keep, or not text. */
  text?: { before: string | null; after: string };
}

/** The checkpoints around a turn's work, as the last release stored them. */
export interface CheckpointPair {
  before: string;
  after: string;
}

/** Where a workspace's work is in the user's repository. */
export interface BranchState {
  /** It is not the one of the settings if somebody else has moved that, or has it checked out. */
  branch?: string;
  commit?: string;
  /** In place of `commit`: why the work is not on the branch yet. */
  unsaved?: string;
}

/** The files that a turn changed. */
export interface Changes extends BranchState {
  /** By path. A path comes again if someone else changed the file in between. */
  edits: FileEdit[];
  /** Paths that changed too, and that an undo cannot put back: ignored or large files, or a `.git`. */
  others: string[];
  /** The id of the turn, under which its machine keeps what an undo needs. */
  tracked?: string;
  checkpoints?: CheckpointPair[];
  /** Says what is missing from these lists, and why. */
  unseen?: string;
}

/** The parts of a turn's prompt that come from its machine and its tools. */
export interface Prompt {
  system: string;
  /** The project's instructions and skills. */
  project: string;
  tools: Tool[];
}

export type EntryBody =
  | TurnEntry
  /** The turn's prompt is fixed for `model`. Without `prompt`, it is the same as the last. */
  | { type: 'prompt'; model: string; prompt?: Prompt }
  /** The runner works through a named `process`, which may outlast the turn. Only the runner reads its `note`. */
  | { type: 'runner'; process: string; note?: unknown }
  | { type: 'notice'; text: string; isError: boolean }
  | ({ type: 'changes' } & Changes)
  /** The host has saved a workspace between turns, or has failed to. */
  | ({ type: 'branch' } & BranchState)
  | { type: 'setup.started'; command: string }
  /** The user undid or redid the `changes` entry whose `seq` is `of`, or `paths` of it. `skipped` could not be changed. */
  | { type: 'undo' | 'redo'; of: number; paths?: string[]; restored: string[]; skipped: string[] }
  /** All the settings from here on. `by` has the strength of the token that made this change, and the names that it gave. */
  | { type: 'settings'; settings: ConversationSettings; by?: Strength & { names: string[] } }
  /** A message came during a turn. It comes again as a `message` when it joins the history. */
  | { type: 'message.queued'; id: string; message: Message; grant: TurnGrant }
  /** With `sandbox`, the turn runs in its sandbox, if there can be one. */
  | { type: 'turn.started'; id: string; grant: TurnGrant; sandbox?: boolean }
  /** A `write` or an `edit` changed a file. A `write` has the text that it `replaced`, if it can be kept, or null. */
  | { type: 'file.edited'; toolCallId: string; edit: FileEdit; replaced?: string | null }
  | { type: 'checkpoint.before' | 'checkpoint.after'; id: string }
  | { type: 'checkpoint.failed'; message: string }
  | { type: 'box.offline'; message: string }
  | { type: 'box.online' }
  /** The host shut down in good order. A `turn.resumed` without this follows a crash. */
  | { type: 'turn.paused' }
  | { type: 'turn.resumed' }
  | ({ type: 'turn.done' } & TurnEnding)
  /** All before this came from a file, and nothing of it goes on. Reading it takes `scopes`. */
  | { type: 'imported'; scopes: Scope[]; isLimited?: true; title: string; spend?: Spend; isTour?: boolean };

/** One record of a conversation's log. `seq` counts from 1, and `at` is an ISO time. Entries are only ever added. */
export type Entry = EntryBody & { seq: number; at: string };

/** The entries of one type. */
export type EntryOf<Type extends Entry['type']> = Entry & { type: Type };

/** `waiting` is for an answer, and `offline` for the box. */
export type ConversationStatus = 'idle' | 'running' | 'waiting' | 'offline';

/** A conversation, as it is listed. */
export interface ConversationInfo {
  id: string;
  title: string;
  status: ConversationStatus;
  updatedAt: string;
  /** Of its workspace. */
  branch?: string;
  /** The name of its `agent`, or the program of one that is given by `args`. */
  agent?: string;
  /** How and when its latest finished turn ended. */
  lastTurn?: { reason: TurnEnding['reason']; at: string };
  /** Missing until a conversation that an earlier release stored gets its next entry. */
  spend?: Spend;
  /** Why it cannot be opened, if it is known to be damaged. */
  error?: string;
}

/** A whole conversation as a file, in format version 2. */
export interface ExportedConversation extends Pick<ConversationInfo, 'id' | 'title' | 'updatedAt'> {
  format: 'kaos-conversation';
  version: 2;
  spend: Spend;
  entries: Entry[];
}
