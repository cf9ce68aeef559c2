// What the steps of a turn work with, wherever its log is kept.
import type { Kaos } from '../../kaos/kaos.ts';
import type { ErrorInfo, Tool } from '../../kosong/index.ts';
import type { LiveEvent } from '../events.ts';
import type { AgentOptions } from '../options.ts';
import type { FolderInstructions } from '../project/folder-instructions.ts';
import type { ChainOptions, ModelChain } from '../request/model-chain.ts';
import type { AgentTool } from '../tool.ts';
import type { TurnEnding, TurnEntry, TurnRules, TurnState } from './state.ts';
import type { Transcript } from './transcript.ts';

export const DEFAULT_MAX_STEPS = 100;

/** What the keeper of a turn's log gives the agent. */
export interface Turn extends TurnRules {
  readonly state: TurnState;
  readonly kaos: Kaos;
  /** Aborts when the turn is stopped, which `state` then says too, or is suspended. */
  readonly signal: AbortSignal;
  /** Resolves once the entries are stored, and `state` shows them. */
  store: (entries: TurnEntry[]) => Promise<void>;
  show: (event: LiveEvent) => void | Promise<void>;
  /** Resolves once this call's question has an answer, or `signal` aborts. */
  waitForAnswer(toolCallId: string): Promise<void>;
  /** What the user has typed meanwhile, as entries to store. */
  takeMessages(): TurnEntry[] | Promise<TurnEntry[]>;
  processName?: (toolCallId: string) => string;
}

/** The model, the prompt and the tools. */
export interface AgentSetup
  extends ChainOptions, Pick<AgentOptions, 'compact' | 'maxMediaBytes' | 'approve' | 'beforeCall'> {
  system: string;
  /** What the model is told of `tools`. */
  declarations: Tool[];
  tools: ReadonlyMap<string, AgentTool>;
  /** Tells the user of a fault that does not end the turn. The same text is shown once in a turn. */
  warn: (text: string) => void;
}

/** All that a step works with. */
export interface Agent {
  turn: Turn;
  setup: AgentSetup;
  transcript: Transcript;
  models: ModelChain;
  folders: FolderInstructions;
  /** An estimate for the system prompt and the tools. */
  promptTokens: number;
  hasSummaryFailed?: boolean;
  /** Stores entries in the turn's log, and adds them to `transcript`. */
  store: (...entries: TurnEntry[]) => Promise<void>;
}

/** The turn has ended, or is suspended with its unfinished calls open. `warning` says why a `completed` one may not be. */
export type Outcome = (TurnEnding | { reason: 'suspended'; error?: ErrorInfo }) & { warning?: string };
