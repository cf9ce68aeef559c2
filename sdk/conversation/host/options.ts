import type { AgentTool } from '../../agent/index.ts';
import type { Ledger } from '../../gateway/ledger.ts';
import type { Kaos, TokenClaims } from '../../kaos/index.ts';
import type { Clock } from '../../kaos/protocol/clock.ts';
import type { OptionList } from '../../shared/options.ts';
import type { TurnGrant } from '../entries.ts';
import type { ConversationStore } from '../stores/store.ts';
import { CONVERSATION_LIMITS, type ConversationLimits } from './limits.ts';
import type { Receiver } from './outbox.ts';
import type { Runner } from './runner.ts';

/** What a function that picks a turn's tools is given. */
export interface TurnTools {
  /** The coding tools, fitted to the turn's model. */
  builtIn: AgentTool[];
  /** The id of the turn's conversation. */
  conversation: string;
  kaos: Kaos;
  /** The grants of the token that started the turn. */
  claims: TokenClaims;
  /** Aborts when the turn lets go of `kaos`: at its end, after a long wait, or when its host closes. */
  signal: AbortSignal;
  /** Tells the conversation's viewers of a fault, such as a tool that cannot be had. A text is shown once in a turn. */
  notify: (text: string) => void;
}

/** What every host of conversations takes. */
export interface HostingOptions {
  /** A list replaces the coding tools, as in `runAgent`. A function is asked when a turn starts, or goes on from its log. */
  tools?: readonly AgentTool[] | ((turn: TurnTools) => readonly AgentTool[] | Promise<readonly AgentTool[]>);
  /** Gets each `approval.asked` and `turn.done` at least once, in its conversation's order. It is asked again if it fails. */
  onEvent?: Receiver;
  /** Added to the system prompt of every conversation. */
  instructions?: string;
  limits?: Partial<ConversationLimits>;
}

export const HOSTING_OPTIONS: OptionList<HostingOptions> = {
  tools: true,
  onEvent: true,
  instructions: true,
  limits: CONVERSATION_LIMITS,
};

/** A turn's hold on its machine. */
export interface Machine {
  kaos: Kaos;
  close: () => void | Promise<void>;
}

/** All that a host knows of the world. */
export interface HostOptions extends Pick<HostingOptions, 'limits' | 'onEvent'> {
  store: ConversationStore;
  clock: Clock;
  runner: Runner;
  /** Rejects with a `KaosConnectionError` while the machine is away, and with `ENOENT` for a missing workspace. */
  openMachine(grant: TurnGrant, workspace?: string): Promise<Machine>;
  /** The sandbox of a hosted turn, or `ENOTSUP` with the reason. Without this, turns use `openMachine` as it is. */
  openSandbox?: (grant: TurnGrant, workspace?: string) => Promise<Machine>;
  /** Changes when the secret does. */
  secretId(): string | Promise<string>;
  log(line: string): void;
  /** Gets a line for each turn's start and end. */
  logTurn?: (line: string) => void;
  webhook?: Receiver;
  ledger?: Ledger;
}

export interface HostContext extends HostOptions {
  limits: ConversationLimits;
}
