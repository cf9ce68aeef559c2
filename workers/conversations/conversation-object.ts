import type { TextListener } from '../../sdk/conversation/client/endpoint.ts';
import { PING, PONG } from '../../sdk/conversation/frames.ts';
import { secretIdOf } from '../../sdk/conversation/host/access.ts';
import { createRunner } from '../../sdk/conversation/runners.ts';
import { ConversationHost } from '../../sdk/conversation/host/host.ts';
import { limitsWith } from '../../sdk/conversation/host/limits.ts';
import { type Authenticate, LiveSockets } from '../../sdk/conversation/host/live-sockets.ts';
import { gatewayModels } from '../../sdk/conversation/host/models.ts';
import { HOSTING_OPTIONS, type HostingOptions, type Machine } from '../../sdk/conversation/host/options.ts';
import { type ConversationRoutes, createConversationRoutes } from '../../sdk/conversation/host/routes.ts';
import { errorResponse } from '../../sdk/kaos/http-errors.ts';
import type { ViewerPlace, ViewerSocket } from '../../sdk/conversation/host/viewers.ts';
import { asConversationError } from '../../sdk/conversation/host/refusals.ts';
import { administer } from '../../sdk/conversation/host/subjects.ts';
import { webhookFromEnv, webhookReceiver } from '../../sdk/conversation/host/webhook.ts';
import type { AdminOrder } from '../../sdk/kaos/protocol/serving/services.ts';
import { systemClock } from '../../sdk/kaos/protocol/clock.ts';
import { NEVER_REVOKED, signClaims, type TokenClaims } from '../../sdk/kaos/tokens.ts';
import { checkOptions } from '../../sdk/shared/options.ts';
import { admitUser } from '../access.ts';
import { connectBox } from '../connect-box.ts';
import {
  GATEWAY_RULES,
  GATEWAY_RULES_HEADER,
  type GatewayRules,
  gatewayOf,
  gatewayOptionsOf,
  namesOfRules,
} from '../gateway-rules.ts';
import { ledgerOf } from '../ledger.ts';
import { type HibernatingSocket, platform, type SqlObjectState, type WorkerEnv } from '../platform.ts';
import { SqlStore } from './sql-store.ts';

/**
 * While a turn runs, an alarm is always due within this. It wakes the object after a deploy or a crash, and keeps it from
 * being evicted as idle. The turn itself runs outside the handler, whose time is limited.
 */
const WATCHDOG_MS = 5000;

const WORKER_LIMITS = {
  /** An isolate has 128 MB, and an import is held as bytes, as text and as objects. */
  importBytes: 24 * 1024 * 1024,
  /** The link to the box keeps the object from hibernating. */
  waitingMs: 30_000,
};

/** It has to outlast any turn. The host is what enforces a grant's end, and its revocation. */
const BOX_TOKEN_MS = 30 * 24 * 3600_000;

/** Options of `createConversationObject`. Give it the same `upstreams`, `authorize` and `onUsage` as `createWorker`. */
export interface ConversationObjectOptions<Env> extends HostingOptions, GatewayRules<Env> {}

/** A Durable Object's methods, which are for the platform to call. */
interface HostObject {
  fetch(request: Request): Promise<Response>;
  alarm(): Promise<void>;
  webSocketMessage(socket: HibernatingSocket, data: ArrayBuffer | string): void;
  webSocketClose(socket: HibernatingSocket): void;
  webSocketError(socket: HibernatingSocket): void;
}

type HostObjectClass<Env> = new (state: SqlObjectState, env: Env) => HostObject;

/** Makes the class of Durable Object that hosts a box's conversations. Export it, and bind it as `CONVERSATIONS`. */
export function createConversationObject<Env extends WorkerEnv = WorkerEnv>(
  options: ConversationObjectOptions<Env> | ((env: Env) => ConversationObjectOptions<Env>) = {},
): HostObjectClass<Env> {
  const checked = (given: ConversationObjectOptions<Env>): typeof given =>
    checkOptions('createConversationObject', given, { ...HOSTING_OPTIONS, ...GATEWAY_RULES });
  if (typeof options !== 'function') checked(options);
  return class extends BoxConversations<Env> {
    constructor(state: SqlObjectState, env: Env) {
      super(state, env, typeof options === 'function' ? checked(options(env)) : options);
    }
  };
}

class BoxConversations<Env extends WorkerEnv> implements HostObject {
  readonly #state: SqlObjectState;
  readonly #env: Env;
  readonly #rules: string[];
  readonly #host: ConversationHost;
  readonly #sockets: LiveSockets;
  readonly #listeners = new Map<HibernatingSocket, TextListener>();
  #routes: ConversationRoutes | undefined;
  #isAlarmSet = false;
  #hasTurnWritten = false;

  constructor(state: SqlObjectState, env: Env, options: ConversationObjectOptions<Env>) {
    const { KAOS_SECRET: secret } = env;
    const gateway = gatewayOptionsOf(options, env);
    const models = gatewayModels(gatewayOf(gateway, env), gateway.upstreams);
    const webhook = webhookFromEnv(env);
    let secretId: Promise<string> | undefined;
    this.#state = state;
    this.#env = env;
    this.#rules = namesOfRules(options);
    this.#host = new ConversationHost({
      runner: createRunner(models, options),
      limits: limitsWith(WORKER_LIMITS, options.limits),
      store: new SqlStore(state.storage, () => {
        this.#hasTurnWritten = true;
        return this.#setAlarm();
      }),
      clock: systemClock,
      openMachine: (grant, workspace) => openBox(env, grant, false, workspace),
      openSandbox: (grant, workspace) => openBox(env, grant, true, workspace),
      secretId: () => (secretId ??= secretIdOf(secret)),
      log: (line) => console.error(line),
      logTurn: (line) => console.log(line),
      ledger: ledgerOf(env),
      onEvent: options.onEvent,
      webhook: webhook && webhookReceiver(webhook),
    });
    this.#sockets = new LiveSockets(this.#host);

    state.setWebSocketAutoResponse(new platform.WebSocketRequestResponsePair(PING, PONG));
    for (const socket of state.getWebSockets()) {
      const kept = socket.deserializeAttachment() as { id: string; place: ViewerPlace } | null;
      if (kept) this.#listeners.set(socket, this.#sockets.watch(this.#wrap(socket, kept.id), kept.id, kept.place));
      else this.#close(socket);
    }
  }

  /** The Worker sends `/BOX/…`, for the rest of the path under `/conversations`, and an operator's orders to the host `admin`. */
  async fetch(request: Request): Promise<Response> {
    const { hostname, pathname } = new URL(request.url);
    const [, box = '', id = '', route] = pathname.split('/');
    if (hostname === 'admin') return this.#administer((await request.json()) as AdminOrder, box);
    const missing = (request.headers.get(GATEWAY_RULES_HEADER) ?? '')
      .split(',')
      .filter((rule) => rule && !this.#rules.includes(rule));
    if (missing.length > 0) {
      const fix = `Export \`const ConversationObject = createConversationObject({ ${missing.join(', ')} })\` with the same.`;
      return errorResponse(501, `Turns would bypass the ${missing.join(' and ')} given to createWorker. ${fix}`);
    }
    const authenticate: Authenticate = (token) => admitUser(this.#env, box, token);
    if (route !== 'live' || request.headers.get('upgrade')?.toLowerCase() !== 'websocket') {
      return (this.#routes ??= createConversationRoutes(this.#host, `/${box}`, authenticate))(request);
    }
    const { 0: theirs, 1: ours } = new platform.WebSocketPair();
    this.#state.acceptWebSocket(ours);
    this.#listeners.set(ours, this.#sockets.accept(this.#wrap(ours, id), id, authenticate));
    return new Response(null, { status: 101, webSocket: theirs } as ResponseInit);
  }

  async alarm(): Promise<void> {
    // First, since the platform gives up on a handler that keeps failing, and a turn may be what kills the object.
    this.#isAlarmSet = false;
    await this.#setAlarm();
    await this.#host.resume();
    // A turn whose first write is still being synced is not yet counted as running.
    const isBusy = this.#hasTurnWritten || this.#host.isBusy;
    this.#hasTurnWritten = false;
    if (isBusy) return;
    this.#isAlarmSet = false;
    await this.#state.storage.deleteAlarm();
  }

  webSocketMessage(socket: HibernatingSocket, data: ArrayBuffer | string): void {
    if (typeof data === 'string') this.#listeners.get(socket)?.onMessage(data);
    else this.#close(socket);
  }

  webSocketClose(socket: HibernatingSocket): void {
    this.#close(socket);
  }

  webSocketError(socket: HibernatingSocket): void {
    this.#close(socket);
  }

  async #administer(order: AdminOrder, box: string): Promise<Response> {
    try {
      return Response.json(await administer(this.#host, order, box));
    } catch (error) {
      const { status, message } = asConversationError(error);
      return errorResponse(status, message);
    }
  }

  async #setAlarm(): Promise<void> {
    if (this.#isAlarmSet) return;
    this.#isAlarmSet = true;
    await this.#state.storage.setAlarm(Date.now() + WATCHDOG_MS);
  }

  #wrap(socket: HibernatingSocket, id: string): ViewerSocket {
    return {
      send: (text) => unlessClosed(() => socket.send(text)),
      close: () => this.#close(socket),
      remember: (place) => this.#listeners.has(socket) && socket.serializeAttachment({ id, place }),
    };
  }

  #close(socket: HibernatingSocket): void {
    this.#listeners.get(socket)?.onClose();
    this.#listeners.delete(socket);
    unlessClosed(() => {
      socket.serializeAttachment(null);
      socket.close(1000);
    });
  }
}

/** The box is another process, so it gets a token. */
async function openBox(env: WorkerEnv, claims: TokenClaims, sandbox: boolean, workspace?: string): Promise<Machine> {
  const { scopes, root, box, subject, maxCostUsd, models } = claims;
  const times = { issuedAt: NEVER_REVOKED, expiresAt: Date.now() + BOX_TOKEN_MS };
  const token = await signClaims(env.KAOS_SECRET, { scopes, root, box, subject, maxCostUsd, models, ...times });
  const kaos = await connectBox(env, box!, { token, sandbox, workspace });
  return { kaos, close: () => kaos.close() };
}

function unlessClosed(use: () => void): void {
  try {
    use();
  } catch {
    // The socket has closed, and its event is on the way.
  }
}

/** The Durable Object that hosts a box's conversations. Export it from your Worker, and bind it as `CONVERSATIONS`. */
export const ConversationObject: HostObjectClass<WorkerEnv> = createConversationObject();
