import { checkOptions, OptionError } from '../../shared/options.ts';

const MIB = 1024 * 1024;
const MINUTE_MS = 60_000;

export const CONVERSATION_LIMITS = {
  /** The body of one message, with its media as base64. Messages that await their step may hold this much in all. */
  messageBytes: 16 * MIB,
  queuedMessages: 32,
  /** A log that has reached this takes no more messages, and its turn sends no more requests. */
  conversationBytes: 256 * MIB,
  importBytes: 256 * MIB,
  conversationsPerOwner: 20_000,
  /** Of one conversation. */
  viewers: 256,
  /** Of one host. */
  runningTurns: 64,
  /** Of one subject, or of one root for tokens without a subject. */
  runningTurnsPerOwner: 16,
  /** What one request to a model carries, as base64. */
  mediaBytes: 16 * MIB,
  /** How long a turn waits for its box. */
  offlineMs: 60 * MINUTE_MS,
  /** How long a stop waits for a box on which the turn's commands may be running. */
  pendingStopMs: 7 * 24 * 60 * MINUTE_MS,
  /** How long a turn waits for a provider that is busy, or whose key the host has lost. */
  providerMs: 15 * MINUTE_MS,
  /** How long a turn that waits for an answer keeps its tools, its link and its sandbox. */
  waitingMs: 10 * MINUTE_MS,
  /** Under `auto`, how long a question waits before it is denied. */
  unattendedMs: 5 * MINUTE_MS,
  /** How long a workspace's `setup` may run. */
  setupMs: 30 * MINUTE_MS,
  /** How long an ACP agent has to start and open its session, and how long it is kept after a turn. */
  agentStartMs: 2 * MINUTE_MS,
  agentIdleMs: 5 * MINUTE_MS,
  /** How long a turn may outlast the token that started it. */
  grantMs: 7 * 24 * 60 * MINUTE_MS,
  /** How often the host may die under one step, and under one turn, before the turn is given up. */
  crashesPerStep: 5,
  crashesPerTurn: 25,
  /** How many conversations that nobody uses stay in memory. */
  cachedConversations: 32,
};

/** A timer that is set for 25 days fires at once, so these are cut to 24. */
const TIMERS = ['waitingMs', 'unattendedMs', 'setupMs', 'agentStartMs', 'agentIdleMs'] as const;
const MAX_WAIT_MS = 24 * 24 * 60 * MINUTE_MS;

/** The caps and deadlines of a host of conversations. */
export type ConversationLimits = typeof CONVERSATION_LIMITS;

/** Later layers win. Throws for a limit that is misspelt or no number, since it would never hold. */
export function limitsWith(...layers: (Partial<ConversationLimits> | undefined)[]): ConversationLimits {
  for (const layer of layers) checkOptions('limits', layer ?? {}, CONVERSATION_LIMITS);
  const given = layers.flatMap((layer = {}) => Object.entries(layer)).filter(([, value]) => value !== undefined);
  for (const [name, value] of given) {
    if (typeof value !== 'number' || !(value >= 0))
      throw new OptionError(`The limit ${name} must be a number from 0 up.`);
  }
  const limits = { ...CONVERSATION_LIMITS, ...Object.fromEntries(given) };
  for (const name of TIMERS) limits[name] = Math.min(limits[name], MAX_WAIT_MS);
  return limits;
}

/** How much of a log is read, or sent, at once. */
export const PAGE_BYTES = MIB;

export function inMib(bytes: number): string {
  return `${Number((bytes / MIB).toPrecision(3))} MiB`;
}
