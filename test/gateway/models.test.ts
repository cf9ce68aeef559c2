import { getModelCapability, UNKNOWN_CAPABILITY } from 'kaos-sdk/kosong';
import { expect, test } from 'vitest';
import { KEY, mountGateway } from './support.ts';

const list = async ({ request }) => (await request('/models', { method: 'GET' })).json();
const server = (port) => ({ type: 'openai', baseUrl: `http://127.0.0.1:${port}/v1` });

test("vendors' models come from the catalog, with their capabilities, and nobody is asked", async () => {
  const gateway = mountGateway();
  const models = await list(gateway);
  expect(new Set(models.map(({ upstream }) => upstream)).size).toBe(6);
  expect(models).toContainEqual({
    upstream: 'anthropic',
    type: 'anthropic',
    model: 'claude-sonnet-4-6',
    capability: expect.objectContaining({ image_in: true, tool_use: true, max_context_tokens: 1_000_000 }),
  });
  expect(models.find(({ type }) => type === 'kimi').capability.max_context_tokens).toBeGreaterThan(0);
  expect(JSON.stringify(models)).not.toContain(KEY);
  expect(gateway.sent).toEqual([]);
});

test('a compatible server is asked, and one that is dead, silent or odd spoils nothing', async () => {
  const answers = {
    1: () => Response.json({ data: [{ id: 'qwen3:8b' }, { id: 7 }, null, { id: 'gpt-4o' }] }),
    2: () => Promise.reject(new Error('refused')),
    3: ({ signal }) => new Promise((_, reject) => signal.addEventListener('abort', reject)),
    4: () => new Response('<html>'),
    5: () => Response.json({ data: 'none' }),
    6: () => Response.json({ data: [{ id: 'hidden' }] }, { status: 500 }),
  };
  const upstreams = Object.fromEntries(
    Object.keys(answers).map((port) => [`s${port}`, { ...server(port), apiKey: KEY }]),
  );
  const gateway = mountGateway({ upstreams, answer: (url, init) => answers[new URL(url).port](init) });
  expect(await list(gateway)).toEqual([
    { upstream: 's1', type: 'openai', model: 'qwen3:8b', capability: UNKNOWN_CAPABILITY },
    { upstream: 's1', type: 'openai', model: 'gpt-4o', capability: getModelCapability('openai', 'gpt-4o') },
  ]);
  expect(gateway.sent[0]).toMatchObject({
    url: 'http://127.0.0.1:1/v1/models',
    headers: { authorization: `Bearer ${KEY}` },
    redirect: 'manual',
  });
});

test("a proxy under a vendor's name that has no list gets the vendor's", async () => {
  const models = await list(
    mountGateway({ upstreams: { openai: server(1) }, answer: () => new Response('', { status: 404 }) }),
  );
  expect(models.map(({ model }) => model)).toContain('gpt-4o');
});

test('the list holds only what authorize allows', async () => {
  const authorize = async (_, { upstream, model }) => upstream === 'openai' && model === 'gpt-4o';
  expect(await list(mountGateway({ authorize }))).toMatchObject([{ upstream: 'openai', model: 'gpt-4o' }]);
});
