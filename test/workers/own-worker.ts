// A user's own Worker that mounts ours, as docs/workers.md shows. It is both run and type-checked.
import { Hono } from 'hono';
import { streamSSE } from 'hono/streaming';
import { createProvider, createToken, createUserMessage, runAgent } from 'kaos-sdk';
import { upstreamsFromEnv } from 'kaos-sdk/gateway';
import { connectBox, createWorker, type WorkerEnv } from 'kaos-sdk/workers';

export { RelayObject } from 'kaos-sdk/workers';

const app = new Hono<{ Bindings: WorkerEnv }>();

app.route(
  '/kaos',
  createWorker({
    allowedOrigins: ['https://app.example.com'],
    authorize: ({ subject }, { model }) => subject === 'alice' && model !== 'costly',
  }),
);

app.post('/session/:user', async (c) => {
  const user = c.req.param('user');
  const token = await createToken(c.env.KAOS_SECRET, {
    scopes: ['read', 'write', 'exec', 'llm'],
    box: user,
    subject: user,
    ttlSeconds: 900,
  });
  return c.text(token);
});

app.post('/fix/:user', async (c) => {
  const provider = createProvider({ ...upstreamsFromEnv(c.env).openai!, model: 'gpt-5' });
  const history = [createUserMessage(await c.req.text())];
  const kaos = await connectBox(c.env, c.req.param('user'));
  return streamSSE(c, async (stream) => {
    try {
      for await (const event of runAgent({ provider, kaos, history, signal: c.req.raw.signal })) {
        await stream.writeSSE({ data: JSON.stringify(event) });
      }
    } finally {
      await kaos.close();
    }
  });
});

app.get('/', (c) => c.text('home'));

export default app;
