import { join, resolve } from 'node:path';
import type { AdminParts } from '../../sdk/admin.ts';
import { HOSTING_OPTIONS } from '../../sdk/conversation/host/options.ts';
import { openGateway } from '../../sdk/gateway/gateway.ts';
import type { GatewayOptions, Upstream } from '../../sdk/gateway/index.ts';
import { unlessRevoked } from '../../sdk/gateway/ledger.ts';
import { kaosError } from '../../sdk/kaos/errors.ts';
import type { Kaos } from '../../sdk/kaos/kaos.ts';
import { DEFAULT_LIMITS } from '../../sdk/kaos/protocol/serving/limits.ts';
import type { Services } from '../../sdk/kaos/protocol/serving/services.ts';
import { ProtocolServer, type ServerLimits } from '../../sdk/kaos/protocol/serving/server.ts';
import { checkSecret, type TokenClaims, verifyToken } from '../../sdk/kaos/tokens.ts';
import { checkApart, parsePreviewDomain } from '../../sdk/previews/link.ts';
import { checkOptions, type OptionList } from '../../sdk/shared/options.ts';
import type { Keeping } from '../isolation/holder/client.ts';
import { type SandboxOptions, sandboxSettings } from '../isolation/sandbox/options.ts';
import { safeLog } from '../log.ts';
import { outboundFetch } from '../network/fetch.ts';
import { stateDir } from '../state-dir.ts';
import type { GrantFor } from './access/grants.ts';
import { openAccess } from './access/open-access.ts';
import { Callers, urlHost } from './callers.ts';
import { LazyHosting } from './conversations/lazy-hosting.ts';
import type { DaemonConversations } from './conversations/options.ts';
import { deflateInTurn } from './deflate.ts';
import { createServer, DEFAULT_HOST, DEFAULT_PORT, listen, type TlsOptions } from './listen.ts';
import { LazyMcp } from './mcp/lazy-endpoint.ts';
import { checkMcpServers } from './mcp/server-config.ts';
import { LazyPreviews } from './previews/lazy-previews.ts';
import type { Routes } from './routes.ts';
import { Sockets } from './sockets.ts';
import { Subjects } from './subjects/subjects.ts';

const LOOPBACK_OF_WILDCARD: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

/** Options of `startDaemon`. Most mirror a flag of `kaos-daemon`. Paths are the served machine's. */
export interface DaemonOptions extends Pick<GatewayOptions, 'authorize' | 'onUsage'> {
  /** The machine to serve. Its current directory is DIR. */
  kaos: Kaos;
  /** The secret: a token with every scope, and the key that signs all others. At least 16 characters. */
  token: string;
  /** `127.0.0.1` by default. */
  host?: string;
  /** 7420 by default; 0 picks a free one. */
  port?: number;
  /** Whether `/` serves the IDE. True by default. */
  ui?: boolean;
  /** Takes `write` and `exec` from every token. */
  readOnly?: boolean;
  /** What file calls may reach beside DIR. */
  allowPaths?: readonly string[];
  /** What file calls may never reach, such as the file that holds your secret. */
  denyPaths?: readonly string[];
  /** Confines every token to a sandbox, the secret too, or sets the sandboxes' limits. It needs a `LocalKaos` on Linux. */
  sandbox?: boolean | SandboxOptions;
  /** The origins of other sites' pages that may connect. */
  allowOrigins?: readonly string[];
  /** More names that the daemon answers to, on any port. */
  allowHosts?: readonly string[];
  /** The wildcard domain of previews, for clients that are not on this machine. */
  previewDomain?: string;
  tls?: TlsOptions;
  /** Lets `host` be beyond loopback without `tls`, where the network can read tokens and files. */
  allowPlainHttp?: boolean;
  /** What the gateway at `/llm` offers. None by default: see `upstreamsFromEnv`. */
  upstreams?: Record<string, Upstream>;
  /** Hosts conversations at `/conversations`. None are hosted without it. */
  conversations?: DaemonConversations;
  /** A relay to dial as well, `wss://HOST/box/NAME`. `token` must be that box's secret. */
  relay?: string;
  /** Changes the caps and deadlines of sessions. */
  limits?: Partial<ServerLimits>;
  /** Gets one line for each connection, turn, request to a model, refusal and warning. Silent by default. */
  log?: (line: string) => void;
}

const OPTIONS: OptionList<DaemonOptions> = {
  kaos: true,
  token: true,
  host: true,
  port: true,
  ui: true,
  readOnly: true,
  allowPaths: true,
  denyPaths: true,
  sandbox: {
    allTokens: true,
    allowNet: true,
    maxSandboxes: true,
    idleMs: true,
    unvisitedMs: true,
    memoryBytes: true,
    pids: true,
    keepProcesses: true,
  },
  allowOrigins: true,
  allowHosts: true,
  previewDomain: true,
  tls: { cert: true, key: true },
  allowPlainHttp: true,
  upstreams: true,
  authorize: true,
  onUsage: true,
  conversations: { stateDir: true, mcpServers: true, webhook: { url: true, secret: true }, ...HOSTING_OPTIONS },
  relay: true,
  limits: DEFAULT_LIMITS,
  log: true,
};

/** A running daemon. */
export interface Daemon {
  /** Opens the IDE, signed in: it holds the secret. */
  url: string;
  /** The `url` for `RemoteKaos.connect`. */
  ws: string;
  port: number;
  /** Ends every connection, session, sandbox and unnamed process. The `kaos` stays open, with its named processes. Turns go on at the next start. */
  close(): Promise<void>;
}

/** Serves a Kaos as `kaos-daemon` does, and resolves once it listens. A wrong option rejects with the cause and the fix. */
export async function startDaemon(options: DaemonOptions): Promise<Daemon> {
  checkOptions('startDaemon', options, OPTIONS);
  checkMcpServers(options.conversations?.mcpServers ?? {});
  const keeps = typeof options.sandbox === 'object' && options.sandbox?.keepProcesses;
  return openDaemon(options, keeps ? { waitMs: Infinity } : undefined);
}

/** `startDaemon` for the bin, which has a holder without being asked. */
export async function openDaemon(options: DaemonOptions, keeping: Keeping | undefined): Promise<Daemon> {
  const { kaos, token: secret, host: address = DEFAULT_HOST, port = DEFAULT_PORT, tls, limits } = options;
  const { ui = true, readOnly = false, allowPaths = [], denyPaths = [], upstreams = {} } = options;
  if (!secret) throw kaosError('EINVAL', 'token is required: give a long random secret.');
  checkSecret('token', secret);
  if (options.conversations && !options.conversations.stateDir)
    throw kaosError('EINVAL', 'conversations needs a stateDir: the folder for its logs.');
  const log = safeLog(options.log ?? (() => {}), secret);

  const callers = new Callers([address, ...(options.allowHosts ?? [])], options.allowOrigins ?? []);
  const previewDomain = options.previewDomain === undefined ? undefined : parsePreviewDomain(options.previewDomain);
  if (previewDomain) for (const name of callers.names) checkApart(previewDomain, name);
  const server = createServer(tls);
  const access = {
    allowPaths,
    denyPaths,
    ownFolders: options.conversations && [resolve(options.conversations.stateDir)],
    readOnly,
    sandbox: options.sandbox,
    keeping,
    log,
  };
  const { takeOver, close: closeAccess, ...opened } = await openAccess(kaos, access);
  const state = options.conversations?.stateDir ?? stateDir(kaos.name, kaos.getcwd());
  const subjects = new Subjects(join(resolve(state), 'subjects'), opened.sandboxes, log);
  const { ledger } = subjects;
  const verify = async (token: string): Promise<TokenClaims> => unlessRevoked(ledger, await verifyToken(secret, token));
  const grantFor: GrantFor = async (claims, wants) => ({
    ...(await opened.grantFor(claims, wants)),
    revoked: subjects.signalFor(claims),
  });
  const { authorize, onUsage } = options;
  const rules = { secret, upstreams, authorize, onUsage, allowedOrigins: callers.origins, fetch: outboundFetch };
  const gateway = openGateway(rules, { ledger, log });

  let ownPort = port;
  const previews = new LazyPreviews(() => {
    const isSandboxed = sandboxSettings(options.sandbox).allTokens;
    // A box's secret is its own, and its links must hold whichever port it gets.
    const daemonName = JSON.stringify([kaos.name, kaos.getcwd(), isSandboxed, options.relay ? 0 : ownPort]);
    return { secret, grantFor, subjects, daemonName, ownPort };
  });
  const mcp = new LazyMcp();
  const host = new ProtocolServer({
    async authenticate(token, wants) {
      const claims = await verify(token);
      const grant = await grantFor(claims, wants);
      const admin: Services['admin'] = async (order) => {
        if (claims.expiresAt !== undefined) throw kaosError('EACCES', 'Only the secret itself may do this.');
        const replies = [];
        for (const keeper of adminParts.keepers) if (!replies.at(-1)?.pending) replies.push(await keeper(order));
        return { subjects: replies.flatMap((reply) => reply.subjects ?? []), pending: replies.at(-1)!.pending };
      };
      return { ...grant, services: { ...previews.servicesFor(claims, grant), mcp: mcp.serviceFor(grant), admin } };
    },
    log,
    defer: setImmediate,
    deflate: deflateInTurn,
    limits,
  });
  const conversations =
    options.conversations &&
    new LazyHosting(options.conversations, {
      secret,
      verify,
      ledger,
      gateway,
      upstreams,
      origins: callers.origins,
      grantFor,
      log,
    });
  const adminParts: AdminParts = {
    secret,
    ledger,
    keepers: [...(conversations ? [conversations.keeper] : []), subjects.keeper],
  };
  const sockets = new Sockets(host, callers, log, conversations);
  // Loaded at the first request, so that a daemon with only WebSocket clients stays small.
  let routes: Promise<Routes> | undefined;
  server.on('request', (request, response) => {
    if (previews.request(request, response)) return;
    routes ??= import('./routes.ts').then(({ createRoutes }) =>
      createRoutes({
        callers,
        gateway,
        conversations,
        previews,
        previewDomain,
        mcp,
        verify,
        grantFor,
        adminParts,
        ui,
        log,
      }),
    );
    routes
      .then((answer) => answer(request, response))
      .catch((error: Error) => {
        log(`Failed to answer a request: ${error.message}`);
        response.destroy();
      });
  });
  server.on('upgrade', (request, socket, head) => {
    if (!previews.upgrade(request, socket, head)) sockets.upgrade(request, socket, head);
  });

  let relay: { close(): Promise<void> } | undefined;
  async function close(): Promise<void> {
    server.close();
    await mcp.close();
    server.closeAllConnections();
    await Promise.all([host.close(), sockets.close(), conversations?.close(), previews.close()]);
    await Promise.all([relay?.close(), closeAccess(), subjects.close()]);
  }

  try {
    const bound = await listen(server, address, port, !tls && !options.allowPlainHttp);
    ownPort = bound.port;
    server.on('error', (error) => log(`Cannot accept a connection: ${error.message}`));
    await takeOver();
    if (options.relay !== undefined) {
      const { dialRelay } = await import('./relay/dial-relay.ts');
      relay = dialRelay({ url: options.relay, secret, accept: (transport, peer) => host.accept(transport, peer), log });
    }

    void conversations?.resume();

    const rest = `${tls ? 's' : ''}://${urlHost(LOOPBACK_OF_WILDCARD[address] ?? address)}:${bound.port}`;
    let closing: Promise<void> | undefined;
    return {
      url: `http${rest}/#token=${encodeURIComponent(secret)}`,
      ws: `ws${rest}/kaos`,
      port: bound.port,
      close: () => (closing ??= close()),
    };
  } catch (error) {
    await close();
    throw error;
  }
}
