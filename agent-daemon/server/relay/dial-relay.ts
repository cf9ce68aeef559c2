import { randomUUID } from 'node:crypto';
import type { Agent, IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocket } from 'ws';
import { explainNetworkError } from '../../../sdk/gateway/network-errors.ts';
import { kaosError } from '../../../sdk/kaos/errors.ts';
import { systemClock } from '../../../sdk/kaos/protocol/clock.ts';
import { MAX_MESSAGE_BYTES } from '../../../sdk/kaos/protocol/frames.ts';
import { dialProof, INSTANCE_HEADER, RELAY_HEADER_BYTES } from '../../../sdk/kaos/relay-frames.ts';
import { socketAgentFor } from '../../network/socket-agent.ts';
import type { AcceptLink } from './channels.ts';
import { RelayLink, TICK_MS } from './relay-link.ts';

const FIRST_REDIAL_MS = 250;
const MAX_REDIAL_MS = 5000;
/** A wrong secret or address lasts until somebody corrects it, and each try is a request that the user pays for. */
const REFUSED_REDIAL_MS = 30_000;
const REFUSED_STATUSES = new Set([400, 401, 403, 404]);
const CLOSE_WITHIN_MS = 1000;
const GOING_AWAY = 1001;
const MAX_REFUSAL_CHARS = 1000;

export interface DialOptions {
  /** `wss://HOST/box/NAME`. */
  url: string;
  /** The box's secret. */
  secret: string;
  accept: AcceptLink;
  log: (line: string) => void;
}

/** How one connection, or one try at it, ended. */
interface Ending {
  reason: string;
  /** Whether the relay answered a ping on it. */
  worked: boolean;
  status: number | undefined;
}

/** Keeps this box connected to its relay until `close()`. Throws at once on a bad URL or proxy; later trouble is logged. */
export function dialRelay(options: DialOptions): { close(): Promise<void> } {
  const stop = new AbortController();
  const url = parseRelayUrl(options.url);
  const running = stayConnected(url, socketAgentFor(url), options, stop.signal);
  return {
    close() {
      stop.abort();
      return running;
    },
  };
}

async function stayConnected(
  url: URL,
  agent: Agent | undefined,
  options: DialOptions,
  signal: AbortSignal,
): Promise<void> {
  const headers = { authorization: `Bearer ${await dialProof(options.secret)}`, [INSTANCE_HEADER]: randomUUID() };
  let failures = 0;
  let lastReason = '';
  while (!signal.aborted) {
    const { reason, worked, status = 0 } = await connect(url, { headers, agent }, options, signal);
    if (signal.aborted) return;
    if (worked) options.log(`Lost the relay at ${url.href}, and will dial again: ${reason}`);
    else if (reason !== lastReason)
      options.log(`Cannot join the relay at ${url.href}, and will keep trying: ${reason}`);
    lastReason = worked ? '' : reason;
    failures = worked ? 0 : failures + 1;

    const backoffMs = Math.min(FIRST_REDIAL_MS * 2 ** failures, MAX_REDIAL_MS);
    const waitMs = REFUSED_STATUSES.has(status) ? REFUSED_REDIAL_MS : backoffMs;
    // A deploy drops every box at once. The jitter spreads their return.
    await sleep(waitMs * (0.5 + Math.random() / 2), undefined, { signal }).catch(() => {});
  }
}

function connect(
  url: URL,
  request: { headers: Record<string, string>; agent: Agent | undefined },
  options: DialOptions,
  signal: AbortSignal,
): Promise<Ending> {
  const maxPayload = RELAY_HEADER_BYTES + MAX_MESSAGE_BYTES;
  const socket = new WebSocket(url, { ...request, maxPayload, perMessageDeflate: false });
  let reason: string | undefined;
  let status: number | undefined;
  let worked = false;

  const hangUp = (why: string): void => {
    reason ??= why;
    socket.terminate();
  };
  // With a close frame: workerd may miss a reset, and then takes the box to be there until it finds it silent.
  const onAbort = (): void => {
    socket.close(GOING_AWAY);
    setTimeout(hangUp, CLOSE_WITHIN_MS, 'the daemon is stopping').unref();
  };
  signal.addEventListener('abort', onAbort);

  const link = new RelayLink({ send: (message) => socket.send(message), hangUp }, options.accept, systemClock);
  const heartbeat = setInterval(() => link.tick(), TICK_MS);

  socket.on('open', () => link.onOpen());
  socket.on('message', (data: Buffer<ArrayBuffer>, isBinary) => {
    if (!worked) options.log(`Connected to the relay at ${url.href}`);
    worked = true;
    link.onMessage(isBinary ? data : data.toString());
  });
  socket.on('unexpected-response', (_request, response) => {
    status = response.statusCode;
    void explainRefusal(response).then(hangUp);
  });
  socket.on('error', (error: NodeJS.ErrnoException) => {
    reason ??= explainNetworkError(error) ?? (error.message || error.code);
  });

  return new Promise((resolve) => {
    socket.on('close', (code) => {
      clearInterval(heartbeat);
      signal.removeEventListener('abort', onAbort);
      link.onClose();
      resolve({ reason: reason ?? `the connection closed (${code})`, worked, status });
    });
  });
}

/** The relay explains itself in JSON. Any other answer comes from some other server. */
async function explainRefusal(response: IncomingMessage): Promise<string> {
  if (response.statusCode === 407) return 'the proxy wants a user name and password, as in http://USER:PASSWORD@HOST.';
  try {
    let body = '';
    for await (const text of response.setEncoding('utf8')) {
      if ((body += text).length > MAX_REFUSAL_CHARS) break;
    }
    return (JSON.parse(body) as { error: { message: string } }).error.message.replace(/\p{Cc}/gu, ' ');
  } catch {
    return `it answered with HTTP ${response.statusCode}. Check that this is the address of your Worker.`;
  }
}

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Checks the address of a box on its relay. The address of the box's IDE is taken to mean the same. */
export function parseRelayUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text.replace(/^http/i, 'ws')) : undefined;
  const wellFormed = url && /^wss?:$/.test(url.protocol) && /\/box\/[^/]+\/?$/.test(url.pathname);
  // The text is not repeated: a pasted link may hold a token.
  if (!wellFormed || url.username || url.password || url.search || url.hash) {
    throw kaosError('EINVAL', 'The relay must be given as wss://HOST/box/NAME, with nothing after the name.');
  }
  if (url.protocol === 'ws:' && !LOOPBACK.test(url.hostname)) {
    throw kaosError('EINVAL', `Plain ws:// is for a relay on this machine only. Use wss:// to reach ${url.host}.`);
  }
  url.pathname = url.pathname.replace(/\/$/, '');
  return url;
}
