// The Worker as it is deployed: its turn route, its gateway, its IDE, and what it refuses.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { deriveBoxSecret, RemoteKaos } from 'kaos-sdk/kaos';
import { createProvider, createUserMessage, extractText, generate } from 'kaos-sdk/kosong';
import { createWorker } from 'kaos-sdk/workers';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { OTHER_FOLDERS } from '../../sdk/agent/project/project-context.ts';
import { sleeper } from '../agent/support.ts';
import { conformance } from '../kaos/conformance/index.ts';
import { expectTestFixed, expectTurnEvents, FILES, PROMPT, REPLIES, SOURCE_PATH } from '../support/fix-a-test.ts';
import { startFixture } from '../support/fixture.ts';
import {
  ALL_SCOPES,
  bareBox,
  connect,
  eventsOf,
  openSocket,
  PATIENCE,
  postTurn,
  startWorker,
  tokenOf,
} from './support.ts';
import { SECRET } from '../support/secret.ts';

const KEY = `sk-${crypto.randomUUID()}`;
const REVOKED_KEY = `sk-${crypto.randomUUID()}`;
const HI = { upstream: 'openai', model: 'scripted', history: [createUserMessage('Hi.')] };

let model, worker, alice;
beforeAll(async () => {
  model = await startFixture('model', { apiKey: KEY });
  const vars = {
    OPENAI_API_KEY: KEY,
    OPENAI_BASE_URL: model.url,
    ANTHROPIC_API_KEY: REVOKED_KEY,
    ANTHROPIC_BASE_URL: model.url,
  };
  worker = await startWorker({ vars });
  alice = await worker.act('addBox', 'alice', { files: { ...FILES, 'src/in.txt': 'inside' } });
}, 120_000);
afterAll(() => Promise.all([worker?.stop(), model?.stop()]));

const turn = (token, body: any = HI, box = 'alice', init = {}) =>
  postTurn(`${worker.url}/box/${box}`, token, body, init);
const open = (box, token) => RemoteKaos.connect({ url: `${worker.ws}/box/${box}/kaos`, token });
const gateway = (token, path = '/openai/chat/completions', method = 'POST') =>
  fetch(`${worker.url}/llm${path}`, {
    method,
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    ...(method === 'POST' && { body: '{"model":"scripted"}' }),
  });

function expectNoSecret(text) {
  for (const secret of [KEY, REVOKED_KEY, worker.secret, alice.boxSecret]) expect(text).not.toContain(secret);
}

/** Also checks that the provider heard nothing of the request. */
async function expectRefusal(send, status, message) {
  const before = (await model.act('requests')).length;
  const response = await send();
  const text = await response.text();
  expectNoSecret(text + JSON.stringify([...response.headers]));
  expect([response.status, JSON.parse(text).error.message]).toEqual([status, expect.stringContaining(message)]);
  expect(await model.act('requests')).toHaveLength(before);
}

const eauth = (message) => ({ code: 'EAUTH', message: expect.stringContaining(message) });

conformance(
  'RemoteKaos through the relay',
  async () => {
    const { ws, token } = await worker.act('addBox', 'conforming');
    const kaos = await RemoteKaos.connect({ url: ws, token });
    return { kaos, stop: () => kaos.close() };
  },
  { smoke: true },
);

describe('the turn route', () => {
  test('fixes a failing test on the box', async () => {
    await model.act('script', REPLIES);
    const response = await turn(alice.token, { ...HI, history: [createUserMessage(PROMPT)] });
    expect(response.headers.get('content-type')).toBe('text/event-stream');
    expectTurnEvents(eventsOf(await response.text()));
    expectTestFixed({
      source: readFileSync(join(alice.dir, SOURCE_PATH), 'utf8'),
      requests: await model.act('requests'),
    });
  });

  test('streams as the model writes, and gives back the history with all that it held', async () => {
    await model.act('script', [{ text: 'One two three four.', holdAfter: 3 }]);
    const origin = { vendor: 'anthropic', wire: 'messages', model: 'earlier' };
    const content = [
      { type: 'think', think: 'Hm.', encrypted: 'signature', extras: { a: 1 } },
      { type: 'text', text: 'Yes?' },
    ];
    const history = [
      createUserMessage('Hi.'),
      { role: 'assistant', content, toolCalls: [], origin },
      createUserMessage('Count.'),
    ];
    let text = '';
    for await (const chunk of (await turn(alice.token, { ...HI, history })).body.pipeThrough(new TextDecoderStream())) {
      if (!text) await expect.poll(async () => (await model.act('requests')).at(-1).state, PATIENCE).toBe('held');
      await model.act('release');
      text += chunk;
    }
    expect(eventsOf(text).at(-1).history.slice(0, 3)).toEqual(history);
  });

  test('a caller that hangs up ends the command that is running', async () => {
    const { command, count } = sleeper();
    await model.act('script', [{ calls: [{ name: 'bash', input: { command: `exec ${command}` } }] }]);
    const hangUp = new AbortController();
    await turn(alice.token, HI, 'alice', { signal: hangUp.signal });
    await expect.poll(count, PATIENCE).toBe(1);
    hangUp.abort();
    await expect.poll(count, PATIENCE).toBe(0);
  });

  test('takes system and instructions, and tells the model that what it leaves running ends with the turn', async () => {
    const sleep = sleeper();
    const command = `${sleep.command} &`;
    await model.act('script', [{ calls: [{ name: 'bash', input: { command } }] }, { text: 'Done.' }]);
    await (await turn(alice.token, { ...HI, system: 'Be brief.', instructions: 'Use tabs.' })).text();
    const { messages } = (await model.act('requests')).at(-1).body;
    expect(messages[0].content).toBe(`Be brief.\n\n${OTHER_FOLDERS}\n\nUse tabs.`);
    expect(messages.at(-1).content).toContain('will be killed when this turn ends');
    await expect.poll(sleep.count, PATIENCE).toBe(0);
  });

  test("has a conversation's set-up: the project's instructions, jobs and PDFs", async () => {
    const { token } = await worker.act('addBox', 'ruled', { files: { 'AGENTS.md': 'Project rule.' } });
    await model.act('script', [{ text: 'Done.' }]);
    await (await turn(token, { ...HI, model: 'gpt-5.4', instructions: 'Own rule.' }, 'ruled')).text();
    const { messages, tools } = (await model.act('requests')).at(-1).body;
    expect(messages[0].content).toMatch(/Project rule[^]*Own rule/);
    expect(JSON.stringify(tools)).toMatch(/job_output.*PDF/);
  });

  test('refuses a field that it does not have', () =>
    expectRefusal(() => turn(alice.token, { ...HI, instruction: '' }), 400, 'The nearest is "instructions"'));

  test("keeps the tools inside the token's root", async () => {
    const calls = ['in.txt', '../test.sh'].map((path) => ({ name: 'read', input: { path } }));
    await model.act('script', [{ calls }, { text: 'Done.' }]);
    const response = await turn(await tokenOf(worker.secret, { box: 'alice', root: 'src' }));
    const results = eventsOf(await response.text())
      .at(-1)
      .history.filter(({ role }) => role === 'tool');
    expect(results.map(({ isError }) => Boolean(isError))).toEqual([false, true]);
  });

  test.each([
    ['{', 400, 'The body is not JSON'],
    [{ ...HI, instruction: 'Be brief.' }, 400, 'The nearest is "instructions"'],
    [{ ...HI, model: 7 }, 400, 'At body.model: Invalid input: expected string'],
    [{ ...HI, history: [] }, 400, 'At body.history'],
    [{ ...HI, history: [{ role: 'user', content: 'Hi.' }] }, 400, 'At body.history.0.content'],
    [{ ...HI, upstream: 'constructor' }, 404, 'It has: anthropic, openai'],
  ])('names the fault in %j', (body, status, message) => expectRefusal(() => turn(alice.token, body), status, message));

  test('refuses a body over its limit', () =>
    expectRefusal(() => turn(alice.token, ' '.repeat(2 ** 24 + 1)), 413, '16 MiB'));

  test('says when the box is offline', async () => {
    const token = await tokenOf(worker.secret, { box: 'away' });
    await expectRefusal(() => turn(token, HI, 'away'), 503, 'Box "away" is offline');
    await expect(open('away', token)).rejects.toMatchObject({ code: 'EHOSTDOWN' });
  });
});

test("the gateway takes a user's token, and sends the provider its key", async () => {
  await model.act('script', [{ text: 'Hello.' }]);
  const provider = createProvider({
    type: 'openai',
    model: 'scripted',
    baseUrl: `${worker.url}/llm/openai`,
    apiKey: alice.token,
  });
  expect(extractText((await generate(provider, '', [], HI.history)).message)).toBe('Hello.');
  expect((await model.act('requests')).at(-1).headers.authorization).toBe(`Bearer ${KEY}`);
});

test("a provider's reply that breaks off does so at the client too", async () => {
  await model.act('script', [{ text: 'Half', cutAfter: 2, delayMs: 20 }]);
  await expect(gateway(alice.token).then((reply) => reply.text())).rejects.toThrow();
});

describe('the IDE', () => {
  test.each(['/box/alice', '/box/alice/', '/box/alice/index.html'])('is at %s, under its policy', async (path) => {
    const page = await fetch(worker.url + path);
    expect(await page.text()).toContain('Stand-in for the IDE');
    expect(page.headers.get('content-security-policy').split('; ')).toEqual(
      expect.arrayContaining(["script-src 'self'", "img-src 'self' data: blob:", "frame-ancestors 'none'"]),
    );
    const style = await fetch(new URL('./assets/page.css', page.url));
    expect([style.status, style.headers.get('content-type')]).toEqual([200, expect.stringContaining('text/css')]);
  });

  test('is not sent again to a browser that has it', async () => {
    const url = `${worker.url}/box/alice/assets/page.css`;
    const etag = (await fetch(url)).headers.get('etag');
    expect((await fetch(url, { headers: { 'if-none-match': etag } })).status).toBe(304);
  });

  test('is nowhere else', async () => {
    await expectRefusal(() => fetch(worker.url), 404, '/box/NAME/');
    await expectRefusal(() => fetch(`${worker.url}/index.html`), 404, '/box/NAME/');
    expect((await fetch(`${worker.url}/box/alice/missing.js`)).status).toBe(404);
  });
});

describe('the Worker refuses', () => {
  test("one box's token on another box", async () => {
    const bobSecret = await deriveBoxSecret(worker.secret, 'bob');
    const forBob = await tokenOf(worker.secret, { box: 'bob' });
    await expect(open('alice', forBob)).rejects.toMatchObject(eauth('is for box "bob"'));
    await expectRefusal(() => turn(forBob), 401, 'is for box "bob"');
    for (const token of [bobSecret, await tokenOf(bobSecret), await tokenOf(bobSecret, { box: 'alice' })]) {
      await expect(open('alice', token)).rejects.toMatchObject(eauth('is not signed'));
    }
  });

  test("a box's own token on the gateway and on the turn route, though it opens the box", async () => {
    for (const token of [alice.boxSecret, await tokenOf(alice.boxSecret, { box: 'alice' })]) {
      await expectRefusal(() => gateway(token), 401, 'token is wrong');
      await expectRefusal(() => turn(token), 401, 'is not signed');
      expect(await (await connect(alice.ws, token)).readText('src/in.txt')).toBe('inside');
    }
  });

  test('a token that names no box', async () => {
    for (const token of [worker.secret, await tokenOf(worker.secret)]) {
      await expect(open('alice', token)).rejects.toMatchObject(eauth('names no box'));
      await expectRefusal(() => turn(token), 401, 'names no box');
    }
  });

  test("a daemon that claims another's name", async () => {
    const token = await deriveBoxSecret(worker.secret, 'bob');
    const daemon = await startFixture('daemon', { token, relay: `${worker.ws}/box/alice` });
    onTestFinished(() => daemon.stop());
    await expect
      .poll(() => daemon.act('log'), PATIENCE)
      .toMatch(/not the secret of box "alice".*kaos-daemon box-secret alice/);
    expect((await connect(alice.ws, alice.token)).getcwd()).toBe(alice.dir);
  });

  test('a client that poses as its box', async () => {
    for (const token of [alice.token, await tokenOf(alice.boxSecret)]) {
      await expect(bareBox(worker, 'alice', token)).rejects.toThrow(/^401/);
      await expect(openSocket(`${worker.ws}/box/alice`, { authorization: `Bearer ${token}` })).rejects.toThrow(/^401/);
    }
  });

  test('an expired token', async () => {
    const token = await tokenOf(worker.secret, { box: 'alice', ttlSeconds: -1 });
    await expect(open('alice', token)).rejects.toMatchObject(eauth('has expired'));
    await expect(open('alice', await tokenOf(alice.boxSecret, { ttlSeconds: -1 }))).rejects.toMatchObject(
      eauth('has expired'),
    );
    await expectRefusal(() => turn(token), 401, 'has expired');
    await expectRefusal(() => gateway(token), 401, 'has expired');
  });

  test('a token that expires while it is in use', async () => {
    const kaos = await connect(alice.ws, await tokenOf(worker.secret, { box: 'alice', ttlSeconds: 5 }));
    await expect.poll(() => kaos.state, PATIENCE).toBe('closed');
  });

  test.each(ALL_SCOPES)('a turn without the %s scope', async (missing) => {
    const token = await tokenOf(worker.secret, {
      box: 'alice',
      scopes: ALL_SCOPES.filter((scope) => scope !== missing),
    });
    await expectRefusal(() => turn(token), 403, `lacks ${missing}.`);
  });

  test('calls on the box beyond the scopes of the token', async () => {
    const token = await tokenOf(worker.secret, { box: 'alice', scopes: ['read'] });
    const kaos = await connect(alice.ws, token);
    expect(await kaos.readText('src/in.txt')).toBe('inside');
    await expect(kaos.writeText('new.txt', '')).rejects.toMatchObject({ code: 'EACCES' });
    await expect(kaos.run(['true'])).rejects.toMatchObject({ code: 'EACCES' });
    await expectRefusal(() => gateway(token), 403, 'llm scope');
  });

  test.each([
    ['POST', '/openai/fine_tuning/jobs'],
    ['POST', '/openai/chat/completions/..%2f..%2ffiles'],
    ['GET', '/openai/chat/completions'],
  ])('a gateway path outside the table: %s %s', (method, path) =>
    expectRefusal(() => gateway(alice.token, path, method), 404, 'does not pass on'),
  );

  test.each(['a b', '.hidden', 'x'.repeat(65), 'a%2Fb'])('the box name %s', (name) =>
    expectRefusal(() => fetch(`${worker.url}/box/${name}`, { redirect: 'manual' }), 400, "A box's name is"),
  );
});

test.each([
  [{}, 'wrangler secret put KAOS_SECRET'],
  [{ KAOS_SECRET: SECRET }, 'bound as RELAY'],
  [{ KAOS_SECRET: SECRET, RELAY: {} }, 'bound as ASSETS'],
])('a Worker with only %j says what it lacks', async (env, fix) => {
  expect(await (await createWorker().request('/box/alice/', {}, env)).text()).toContain(fix);
});

test('no key appears in a response or a log, even when the provider quotes it', async () => {
  const quoting = { error: { status: 400, message: `The key ${KEY} may not.` } };
  await model.act('script', [quoting, quoting]);
  const responses = [
    await gateway(alice.token),
    await turn(alice.token),
    await gateway(alice.token, '/anthropic/v1/messages'),
    await turn(alice.token, { ...HI, upstream: 'anthropic' }),
    await gateway(alice.token, '/models', 'GET'),
  ];
  const texts = await Promise.all(responses.map(async (r) => JSON.stringify([...r.headers]) + (await r.text())));
  expect(texts).toEqual(
    ['may not', 'may not', "refused the gateway's key", "refused the gateway's key", 'scripted'].map((text) =>
      expect.stringContaining(text),
    ),
  );
  const logs = (await worker.act('log')) + (await worker.act('box', 'alice', 'log'));
  expect(logs).toContain('Connected to the relay');
  for (const text of [...texts, logs]) expectNoSecret(text);
  expect(logs).not.toContain(alice.token);
});
