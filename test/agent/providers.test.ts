import { createToken } from 'kaos-sdk/kaos';
import { createUserMessage, extractText } from 'kaos-sdk/kosong';
import { startDaemon } from 'kaos-sdk/node';
import { describe, expect, onTestFinished, test } from 'vitest';
import { violations } from '../kosong/api-rules.ts';
import {
  expectTestFixed,
  expectTurnEvents,
  FILES,
  FIXED_SOURCE,
  PROMPT,
  REPLIES,
  SOURCE_PATH,
} from '../support/fix-a-test.ts';
import { expectSendable, modelServer, providerAt, runTurn, TYPES, workspace } from './support.ts';

const KEY = 'provider-key';
const SECRET = 'the-secret-of-this-test-daemon';

const ROUTES = {
  directly: (model) => (type) => providerAt(type, model.url, KEY),
  async 'through the gateway'(model, kaos) {
    const upstreams = Object.fromEntries(TYPES.map((type) => [type, { type, baseUrl: model.url, apiKey: KEY }]));
    const daemon = await startDaemon({ kaos, token: SECRET, port: 0, upstreams });
    onTestFinished(() => daemon.close());
    const token = await createToken(SECRET, { scopes: ['llm'], ttlSeconds: 600 });
    return (type) => providerAt(type, `${new URL(daemon.url).origin}/llm/${type}`, token);
  },
};

describe.each(Object.keys(ROUTES))('%s', (route) => {
  async function setUp(replies) {
    const repository = await workspace(FILES);
    const model = await modelServer(replies, { apiKey: KEY });
    return { ...repository, model, providerOf: await ROUTES[route](model, repository.kaos) };
  }

  test.each(TYPES)('%s fixes a failing test', async (type) => {
    const { kaos, text, model, providerOf } = await setUp(REPLIES);
    const { events } = await runTurn({ provider: providerOf(type), kaos, history: [createUserMessage(PROMPT)] });
    expectTurnEvents(events);
    expectTestFixed({ source: text(SOURCE_PATH), requests: model.requests() });
    expect(model.requests().flatMap(({ body }) => violations(type, body))).toEqual([]);
  });

  test('one conversation changes provider at every step', async () => {
    const look = { calls: [{ name: 'grep', input: { pattern: 'add' } }] };
    const replies = [look, look, look, ...REPLIES].map((reply) => ({ think: 'Let me see.', ...reply }));
    const order = ['anthropic', 'google-genai', 'openai_responses', 'kimi', 'vertexai', 'openai', 'anthropic'];
    const { kaos, text, model, providerOf } = await setUp(replies);

    let history = [createUserMessage(PROMPT)];
    const reasons = [];
    for (const type of order) {
      const { done } = await runTurn({ provider: providerOf(type), kaos, history, maxSteps: 1 });
      history = JSON.parse(JSON.stringify(done.history));
      reasons.push(done.reason);
    }

    expect(reasons).toEqual([...Array(6).fill('max_steps'), 'completed']);
    expect(text(SOURCE_PATH)).toBe(FIXED_SOURCE);
    expect(extractText(history.at(-2))).toContain('[exit code 0]');
    for (const [step, { wire, body }] of model.requests().entries()) {
      expect(violations(order[step], body), order[step]).toEqual([]);
      const signers = JSON.stringify(body).match(/\w+(?=-signature-)/g) ?? [];
      expect(signers.filter((signer) => signer !== wire)).toEqual([]);
    }
    await expectSendable(history);
  });
});

describe.each(['openai', 'anthropic', 'openai_responses', 'google-genai'])('on %s', (type) => {
  async function turnWith(replies, options = {}) {
    const { kaos } = await workspace();
    const model = await modelServer(replies);
    const turn = await runTurn({ provider: providerAt(type, model.url), kaos, retry: { baseDelayMs: 1 }, ...options });
    await expectSendable(turn.done.history);
    return { ...turn, kaos, model };
  }

  test('a stream that breaks is sent again, and its calls never run', async () => {
    const broken = { text: 'Lost.', calls: [{ name: 'write', input: { path: 'a', content: '' } }], cutAfter: 4 };
    const { done, ofType, kaos } = await turnWith([broken, { text: 'Whole.' }]);
    expect(ofType('retrying')).toMatchObject([{ attempt: 1, error: { kind: 'connection' } }]);
    expect(done.history.map((message) => extractText(message))).toEqual(['Go.', 'Whole.']);
    expect(await kaos.listDir('.')).toEqual([]);
  });

  test.each(['truncated', 'filtered'])('a reply that is %s ends the turn so, with or without text', async (finish) => {
    expect((await turnWith([{ text: 'Half a', finish }])).done.reason).toBe(finish);
    const { done } = await turnWith([{ think: 'Hm.', finish }]);
    expect(done).toMatchObject({ reason: finish, usage: { output: 10 } });
  });

  test.each([
    ['a page', ['<html>Sign in to the network</html>']],
    ['broken JSON', ['data: {"choices":[{"del\n\n']],
    [
      'values of the wrong type',
      ['data: null\n\n', 'data: 7\n\n', 'data: {"type":1,"choices":"x","candidates":{}}\n\n'],
    ],
  ])('%s in place of a reply ends the turn with an error', async (_, events) => {
    const { done } = await turnWith([{ events }], { retry: false });
    expect(done).toMatchObject({ reason: 'error', history: [{ role: 'user' }] });
  });
});

test.each([
  ['cut off', { name: 'bash', arguments: '{"command":"touch a' }],
  ['a list', { name: 'bash', arguments: '["touch a"]' }],
  ['null', { name: 'bash', arguments: 'null' }],
  ['nested without end', { name: 'bash', arguments: `{"command":"touch a","x":${'['.repeat(1e5)}${']'.repeat(1e5)}}` }],
  ['for a name that no API allows', { name: 'functions.bash <|call|>', id: 'a b/c'.repeat(40), arguments: '{}' }],
  ['half a character', { name: 'read', arguments: '{"path":"\ud83c"}' }],
])('a call whose arguments are %s gets an error, and leaves a history that can be sent', async (_, hostile) => {
  const { kaos } = await workspace();
  const model = await modelServer([{ calls: [hostile, hostile] }, { text: 'Sorry.' }]);
  const { done, results } = await runTurn({ provider: providerAt('openai', model.url), kaos });
  expect(results.map(({ isError }) => isError)).toEqual([true, true]);
  expect(done.reason).toBe('completed');
  expect(await kaos.listDir('.')).toEqual([]);
  await expectSendable(done.history);
});

test.each(['anthropic', 'google-genai'])('a reply that %s pauses is continued', async (type) => {
  const { kaos } = await workspace();
  const model = await modelServer([{ text: 'First half,', finish: 'paused' }, { text: ' second half.' }]);
  const { done, ofType } = await runTurn({ provider: providerAt(type, model.url), kaos });
  expect(ofType('step.done').map(({ finishReason }) => finishReason)).toEqual(['paused', 'completed']);
  expect(done.reason).toBe('completed');
  expect(JSON.stringify(model.requests()[1].body)).toContain(type === 'anthropic' ? 'First half,' : 'continue-r1');
  await expectSendable(done.history);
});
