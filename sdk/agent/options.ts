import type { Kaos } from '../kaos/kaos.ts';
import { invalidRequest } from '../kosong/errors.ts';
import type { ChatProvider, Message, ModelCapability, StreamGenerateOptions } from '../kosong/index.ts';
import type { AgentTool } from './tool.ts';

/** A call that is about to run. `input` has passed the tool's schema. */
export interface ApprovalRequest {
  /** The `toolCallId` of the call's events. */
  id: string;
  name: string;
  input: unknown;
  readOnly: boolean;
}

/** Only `true` lets a call run. The model is told the reason of a denial. */
export type Approval = boolean | { deny: string };

/**
 * Options of `runAgent`. `auth`, `retry` and `fallbacks` are those of `streamGenerate`. A fallback that has answered is
 * asked first for the rest of the turn.
 */
export interface AgentOptions extends Pick<StreamGenerateOptions, 'auth' | 'retry' | 'fallbacks'> {
  provider: ChatProvider;
  /** The machine that the tools work on. */
  kaos: Kaos;
  /** The conversation so far, usually ending with the user's request. It is not changed. */
  history: readonly Message[];
  /** By default, a short prompt for coding that names the machine's system, shell and directory. */
  system?: string;
  /** By default `codingTools`, for this model. */
  tools?: readonly AgentTool[];
  /** What the model can take. By default, what `getModelCapability` knows of it. */
  capability?: ModelCapability;
  /** Ends the turn as `aborted`, and stops what it has running. */
  signal?: AbortSignal;
  /**
   * Asked before each call, read-only ones too, one call at a time. Without it every call runs. If it throws, the call
   * does not run. `signal` aborts when the answer is no longer wanted.
   */
  approve?: (call: ApprovalRequest, options: { signal: AbortSignal }) => Approval | Promise<Approval>;
  /** Gives, and forgets, what the user typed meanwhile. Asked after each step; what it gives keeps the turn going. */
  takeMessages?: () => readonly Message[];
  /** How many replies the turn may take; 100 by default. */
  maxSteps?: number;
  /** Summarise older messages near the context limit, and after an overflow. On unless false. */
  compact?: boolean;
}

/** Names what a caller without types got wrong, before it fails somewhere obscure. */
export function checkOptions({ provider, kaos, history }: AgentOptions): void {
  if (!provider?.generate) throw invalidRequest('provider must be a ChatProvider, such as createProvider gives.');
  if (!kaos?.osEnv) throw invalidRequest('kaos must be a Kaos. Was its connect() or create() awaited?');
  const isMessage = (message: Message): boolean => Array.isArray(message?.content) && Array.isArray(message.toolCalls);
  if (!Array.isArray(history) || !history.every(isMessage)) {
    throw invalidRequest('history must be a list of messages, such as createUserMessage gives.');
  }
}
