// One agent turn at the edge. Copy this file for your own prompt, tools or approvals: all that it imports is public, as
// 'kaos-sdk', 'kaos-sdk/gateway' and 'kaos-sdk/workers'.
import type { Context } from 'hono';
import { streamSSE } from 'hono/streaming';
import { createGateway, type GatewayOptions } from '../sdk/gateway/index.ts';
import { createProvider, type Message, runAgent } from '../sdk/index.ts';
import { connectBox } from './connect-box.ts';
import type { WorkerEnv } from './platform.ts';

/** Proxies cut a stream that a long command leaves silent, and a hang-up may show only when a write fails. */
const KEEP_ALIVE_MS = 1000;

export interface Turn {
  box: string;
  /** The caller's. Model and box both get it, so the turn can do no more than the caller could, and for no longer. */
  token: string;
  /** One of the gateway's. */
  upstream: string;
  model: string;
  history: Message[];
}

/** Answers with the turn's events as SSE. Rejects as `connectBox` does. */
export async function streamTurn<Env extends WorkerEnv>(
  c: Context<{ Bindings: Env }>,
  { box, token, upstream, model, history }: Turn,
  gatewayOptions: GatewayOptions,
): Promise<Response> {
  // Called in memory, so that its rules hold here too: `authorize`, and no key in a provider's error.
  const gateway = createGateway(gatewayOptions);
  const provider = createProvider({
    type: gatewayOptions.upstreams[upstream]!.type,
    model,
    baseUrl: `https://gateway/${upstream}`,
    apiKey: token,
    fetch: async (url, init) => gateway.request(url, init),
  });
  const kaos = await connectBox(c.env, box, { token });

  return streamSSE(c, (stream) => {
    const hangUp = new AbortController();
    stream.onAbort(() => hangUp.abort());
    const signal = AbortSignal.any([hangUp.signal, c.req.raw.signal]);
    const keepAlive = setInterval(() => void stream.write(':\n\n'), KEEP_ALIVE_MS);

    const turn = (async () => {
      try {
        for await (const event of runAgent({ provider, kaos, history, signal })) {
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
