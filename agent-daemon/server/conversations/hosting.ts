// The daemon's conversations. `lazy-hosting.ts` loads this when they are first needed.
import { Hono } from 'hono';
import { cors } from 'hono/cors';
import type { WebSocket } from 'ws';
import type { Keeper } from '../../../sdk/admin.ts';
import { secretIdOf } from '../../../sdk/conversation/host/access.ts';
import { createRunner } from '../../../sdk/conversation/runners.ts';
import { ConversationHost } from '../../../sdk/conversation/host/host.ts';
import { LiveSockets } from '../../../sdk/conversation/host/live-sockets.ts';
import { gatewayModels } from '../../../sdk/conversation/host/models.ts';
import type { Machine } from '../../../sdk/conversation/host/options.ts';
import { CORS_OPTIONS, createConversationRoutes } from '../../../sdk/conversation/host/routes.ts';
import { administer } from '../../../sdk/conversation/host/subjects.ts';
import { webhookReceiver } from '../../../sdk/conversation/host/webhook.ts';
import { createKaos } from '../../../sdk/kaos/create-kaos.ts';
import { systemClock } from '../../../sdk/kaos/protocol/clock.ts';
import type { TokenClaims } from '../../../sdk/kaos/tokens.ts';
import { outboundFetch } from '../../network/fetch.ts';
import { createFileStore } from './file-store.ts';
import type { DaemonConversations, DaemonParts } from './options.ts';

export interface Hosting {
  host: ConversationHost;
  keeper: Keeper;
  fetch(request: Request): Response | Promise<Response>;
  serveViewer(socket: WebSocket, id: string, close: () => void): void;
  close(): Promise<void>;
}

export async function createHosting(given: DaemonConversations, daemon: DaemonParts): Promise<Hosting> {
  const { stateDir, mcpServers, tools = ({ builtIn }) => builtIn, instructions, limits } = given;
  const pool = mcpServers && new (await import('../mcp/server-pool.ts')).McpServerPool(mcpServers);
  const { secret, verify: authenticate, ledger, gateway, upstreams, origins, log } = daemon;
  const models = gatewayModels(gateway, upstreams);
  const secretId = secretIdOf(secret);
  const runner = createRunner(models, {
    tools: pool ? async (turn) => pool.toolsFor(turn, typeof tools === 'function' ? await tools(turn) : tools) : tools,
    instructions,
  });
  async function open(claims: TokenClaims, sandbox: boolean, workspace?: string): Promise<Machine> {
    const kaos = createKaos((await daemon.grantFor(claims, { sandbox, workspace })).backend);
    return { kaos, close: () => kaos.close() };
  }
  const host = new ConversationHost({
    runner,
    limits,
    store: createFileStore(stateDir),
    clock: systemClock,
    openMachine: (grant, workspace) => open(grant, false, workspace),
    openSandbox: (grant, workspace) => open(grant, true, workspace),
    secretId: () => secretId,
    log,
    logTurn: log,
    ledger,
    onEvent: given.onEvent,
    webhook: given.webhook && webhookReceiver(given.webhook, outboundFetch),
  });

  const routes = createConversationRoutes(host, '/conversations', authenticate);
  const app = new Hono().use(cors({ ...CORS_OPTIONS, origin: origins })).all('*', (context) => routes(context.req.raw));
  const sockets = new LiveSockets(host);
  return {
    host,
    keeper: (order) => administer(host, order),
    fetch: (request) => app.fetch(request),
    serveViewer(socket, id, close) {
      const listener = sockets.accept({ send: (text) => socket.send(text), close }, id, authenticate);
      socket.on('message', (data: Buffer) => listener.onMessage(data.toString()));
      socket.on('close', () => listener.onClose());
    },
    close: () => host.close().then(() => pool?.close()),
  };
}
