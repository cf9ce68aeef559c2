// One agent turn at the edge. docs/workers.md has a shorter one to copy, for your own prompt, tools or approvals.
import type { Context } from 'hono';
import { streamSSE } from 'hono/streaming';
import { runAgent } from '../sdk/agent/index.ts';
import { createGateway, type GatewayOptions } from '../sdk/gateway/index.ts';
import type { Scope } from '../sdk/kaos/index.ts';
import { type ChatProvider, createProvider } from '../sdk/kosong/index.ts';
import { refusal } from '../sdk/gateway/refusal.ts';
import { bearerToken, verifyUserToken } from './access.ts';
import { connectBox } from './connect-box.ts';
import type { WorkerEnv } from './platform.ts';
import { readTurnRequest, type TurnRequest } from './turn-request.ts';

const SCOPES_USED: Scope[] = ['llm', 'read', 'write', 'exec'];
const KEEP_ALIVE_MS = 15_000;

/** Answers with the turn's events as SSE. Whatever can be refused is refused first, with a status of its own. */
export async function runTurn<Env extends WorkerEnv>(
  c: Context<{ Bindings: Env }>,
  box: string,
  gateway: GatewayOptions,
): Promise<Response> {
  const token = bearerToken(c.req.raw);
  const { scopes } = await verifyUserToken(c.env.KAOS_SECRET, box, token);
  const missing = SCOPES_USED.filter((scope) => !scopes.includes(scope));
  if (missing.length > 0) {
    const message = `A turn uses the scopes ${SCOPES_USED.join(', ')}, and this token lacks ${missing.join(', ')}.`;
    throw refusal(403, 'permission_error', message);
  }
  const request = await readTurnRequest(c.req.raw);

  // Model and box both get the caller's token, so the turn can do no more than the caller could, and for no longer.
  const provider = providerBehind(gateway, request, token);
  const kaos = await connectBox(c.env, box, { token });

  return streamSSE(c, (stream) => {
    const hangUp = new AbortController();
    stream.onAbort(() => hangUp.abort());
    const signal = AbortSignal.any([hangUp.signal, c.req.raw.signal]);
    // Proxies cut a stream that a long command leaves silent.
    const keepAlive = setInterval(() => void stream.write(':\n\n'), KEEP_ALIVE_MS);

    const turn = (async () => {
      try {
        for await (const event of runAgent({ provider, kaos, history: request.history, signal })) {
          await stream.writeSSE({ data: JSON.stringify(event) });
        }
      } finally {
        clearInterval(keepAlive);
        await kaos.close();
      }
    })();
    // After a hang-up, the platform would stop this code before it had ended the turn's processes.
    c.executionCtx.waitUntil(turn);
    return turn;
  });
}

/** Calls the gateway in memory, so that its rules hold here too: `authorize`, and no key in a provider's error. */
function providerBehind(options: GatewayOptions, { upstream, model }: TurnRequest, token: string): ChatProvider {
  const { upstreams } = options;
  if (!Object.hasOwn(upstreams, upstream)) {
    const known = Object.keys(upstreams).join(', ') || 'none, as no provider key is set';
    throw refusal(404, 'not_found_error', `The Worker has no upstream "${upstream}". It has: ${known}.`);
  }
  const gateway = createGateway(options);
  return createProvider({
    type: upstreams[upstream]!.type,
    model,
    baseUrl: `https://gateway/${upstream}`,
    apiKey: token,
    fetch: async (url, init) => gateway.request(url, init),
  });
}
