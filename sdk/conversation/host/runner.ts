// All that a host and an agent know of each other.
import type { ToolFileChange } from '../../agent/index.ts';
import type { TurnEnding } from '../../agent/loop/state.ts';
import type { Turn } from '../../agent/loop/turn.ts';
import type { WaysOut } from '../../agent/tools/shell/ways-out.ts';
import type { Clock } from '../../kaos/protocol/clock.ts';
import type { TokenClaims } from '../../kaos/tokens.ts';
import type { Journal, NewEntry } from './journal.ts';
import type { ConversationLimits } from './limits.ts';
import type { Models } from './models.ts';
import type { TurnProgress } from './turn/progress.ts';

/** What a runner is given. */
export interface HostedTurn extends Turn {
  readonly state: TurnProgress;
  readonly claims: TokenClaims;
  readonly limits: ConversationLimits;
  readonly clock: Clock;
  /** The conversation so far. */
  readonly log: Pick<Journal, 'id' | 'overview' | 'prompt' | 'history'>;
  /** The host adds checkpoints and prices. After a stop it drops `call.started` and `approval.asked`. */
  store: (entries: NewEntry[]) => Promise<void>;
  /** A stop ends the process of this name, with its children. */
  processName: (toolCallId: string) => string;
  /** For a turn in a sandbox whose token is unconfined. */
  readonly waysOut: WaysOut | undefined;
  /** Whether the token's subject has spent the token's `maxCostUsd`. */
  isBudgetSpent: () => Promise<boolean>;
  /** Tells the viewers of a fault. A text is shown once in a turn. */
  notify: (text: string) => void;
  /** Lets a turn be undone where there are no checkpoints. */
  onFileChange: (change: ToolFileChange) => void;
}

export interface Runner extends Pick<Models, 'upstreams' | 'priceOf'> {
  /**
   * Takes a turn from where its log stands to its end, and is called again after a restart. It must return soon after
   * `signal` aborts. It rejects with a `KaosConnectionError` to wait for the machine, and with any other error to fail.
   */
  run(turn: HostedTurn): Promise<TurnEnding>;
}
