import { deriveBoxSecret } from 'kaos-sdk/kaos';
import { createUserMessage } from 'kaos-sdk/kosong';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { startFixture } from '../support/fixture.ts';
import startDaemon from '../support/fixtures/daemon.ts';
import { connect, eventsOf, PATIENCE, postTurn, startWorker } from './support.ts';

let model, worker, daemon, token;
beforeAll(async () => {
  model = await startFixture('model');
  const vars = { OPENAI_API_KEY: 'key', OPENAI_BASE_URL: model.url };
  worker = await startWorker({ main: 'test/workers/own-worker.ts', vars });
  daemon = await startDaemon({
    files: { 'a.txt': 'mine' },
    token: await deriveBoxSecret(worker.secret, 'alice'),
    args: ['--relay', `${worker.ws}/kaos/box/alice`],
  });
  await vi.waitUntil(() => daemon.actions.log().includes('Connected to the relay'), PATIENCE);
  token = await (await fetch(`${worker.url}/session/alice`, { method: 'POST' })).text();
}, 120_000);
afterAll(() => Promise.all([daemon?.stop(), worker?.stop(), model?.stop()]));

test("the one token that a user's Worker hands out opens the box, the gateway and the turn route", async () => {
  const kaos = await connect(`${worker.ws}/kaos/box/alice/kaos`, token);
  expect(await kaos.readText('a.txt')).toBe('mine');

  const models = await fetch(`${worker.url}/kaos/llm/models`, { headers: { authorization: `Bearer ${token}` } });
  expect(await models.json()).toContainEqual(expect.objectContaining({ upstream: 'openai', model: 'scripted' }));

  await model.act('script', [{ text: 'Hello.' }]);
  const body = { upstream: 'openai', model: 'scripted', history: [createUserMessage('Hi.')] };
  const turn = await postTurn(`${worker.url}/kaos/box/alice`, token, body);
  expect(eventsOf(await turn.text()).at(-1)).toMatchObject({ type: 'done', reason: 'completed' });
});

test('connectBox gives its own routes the box', async () => {
  await model.act('script', [{ calls: [{ name: 'bash', input: { command: 'cat a.txt' } }] }, { text: 'Done.' }]);
  const events = eventsOf(await (await fetch(`${worker.url}/fix/alice`, { method: 'POST', body: 'Look.' })).text());
  expect(events.find(({ type }) => type === 'tool.result').content[0].text).toContain('mine');
  expect(events.at(-1).reason).toBe('completed');
});

test('its own pages and the IDE live side by side', async () => {
  expect(await (await fetch(worker.url)).text()).toBe('home');
  const page = await fetch(`${worker.url}/kaos/box/alice`);
  expect(page.url).toBe(`${worker.url}/kaos/box/alice/`);
  expect(await page.text()).toContain('Stand-in for the IDE');
});

test('authorize binds a turn as it binds the gateway', async () => {
  const before = (await model.act('requests')).length;
  const body = { upstream: 'openai', model: 'costly', history: [createUserMessage('Hi.')] };
  const turn = await postTurn(`${worker.url}/kaos/box/alice`, token, body);
  expect(eventsOf(await turn.text()).at(-1)).toMatchObject({ reason: 'error', error: { statusCode: 403 } });
  expect(await model.act('requests')).toHaveLength(before);
});

test.each(['/kaos/box/alice/turn', '/kaos/llm/openai/chat/completions'])(
  '%s lets in only listed origins',
  async (path) => {
    async function allowed(origin) {
      const headers = {
        origin,
        'access-control-request-method': 'POST',
        'access-control-request-headers': 'authorization',
      };
      return (await fetch(worker.url + path, { method: 'OPTIONS', headers })).headers.get(
        'access-control-allow-origin',
      );
    }
    expect(await allowed('https://app.example.com')).toBe('https://app.example.com');
    expect(await allowed('https://other.example.com')).toBeNull();
  },
);
