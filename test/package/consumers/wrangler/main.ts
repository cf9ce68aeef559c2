import { Hono } from 'hono';
import { type AgentEvent, createProvider, createUserMessage, runAgent } from 'kaos-sdk';
import { connectBox, createWorker } from 'kaos-sdk/workers';

export { RelayObject } from 'kaos-sdk/workers';

interface Env {
  KAOS_SECRET: string;
  MODEL_URL: string;
  RELAY: DurableObjectNamespace;
  ASSETS: Fetcher;
}

const app = new Hono<{ Bindings: Env }>();
app.route('/kaos', createWorker());

app.post('/fix/:box', async (c) => {
  const provider = createProvider({ type: 'openai', model: 'scripted', baseUrl: c.env.MODEL_URL });
  const history = [createUserMessage(await c.req.text())];
  const kaos = await connectBox(c.env, c.req.param('box'));
  const events: AgentEvent[] = [];
  for await (const event of runAgent({ provider, kaos, history })) events.push(event);
  await kaos.close();
  return Response.json(events);
});

export default app satisfies ExportedHandler<Env>;
