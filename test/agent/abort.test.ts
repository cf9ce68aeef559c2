import { defineTool, runAgent } from 'kaos-sdk/agent';
import { RemoteKaos } from 'kaos-sdk/kaos';
import { createUserMessage, extractText } from 'kaos-sdk/kosong';
import { LocalKaos } from 'kaos-sdk/node';
import { createScriptedProvider } from 'kaos-sdk/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';
import startDaemon from '../support/fixtures/daemon.ts';
import { pidsOf } from '../support/processes.ts';
import { call, expectSendable, modelServer, providerAt, runTurn, sleeper, workspace } from './support.ts';

const WAIT = { timeout: 20_000 };

/** A turn with every kind of event. Its command has children, and runs until a file named `go` appears. */
function busyReplies(sleep) {
  const command = `${sleep} & a=$!; ${sleep} & echo started; until rm go 2>/dev/null; do sleep 0.01; done; kill $a $!`;
  const read = { name: 'read', input: { path: 'a.txt' } };
  return [
    { error: { status: 503, headers: { 'retry-after-ms': '1' } } },
    { think: 'Hm.', text: 'Look.', calls: [read, read], usage: { input: 19_000, output: 10 } },
    { text: 'A summary.' },
    {
      calls: [
        { name: 'bash', input: { command } },
        { name: 'write', input: { path: 'b.txt', content: 'b' } },
      ],
    },
    { text: 'Done.' },
  ];
}

const MACHINES = {
  local: async () => (await workspace({ 'a.txt': 'a' })).kaos,
  async daemon() {
    const { value, stop } = await startDaemon({ files: { 'a.txt': 'a' } });
    onTestFinished(stop);
    const kaos = await RemoteKaos.connect({ url: value.ws, token: value.token });
    onTestFinished(() => kaos.close());
    return kaos;
  },
};

/** Gives a function that plays the turn, and calls `stop(controller)` at one event; true from it leaves the loop. */
async function setUp(type, machine) {
  const kaos = await MACHINES[machine]();
  const model = await modelServer();
  const sleep = sleeper();
  const capability = { tool_use: true, thinking: true, max_context_tokens: 20_000 };

  return async (stopAt?, stop?) => {
    model.script(busyReplies(sleep.command));
    const controller = new AbortController();
    const options = { kaos, capability, history: [createUserMessage('Go. '.repeat(4000))], signal: controller.signal };
    const events = [];
    for await (const event of runAgent({ ...options, provider: providerAt(type, model.url), approve: () => true })) {
      events.push(event);
      if (event.type === 'tool.output' && event.text.includes('started')) {
        // A child shows no command line while it execs.
        await expect.poll(sleep.count).toBeGreaterThanOrEqual(3);
        if (events.length - 1 !== stopAt) await kaos.writeText('go', '');
      }
      if (events.length - 1 === stopAt && stop(controller)) break;
    }
    expect(sleep.count(), `processes after event ${stopAt}`).toBe(0);
    await expect.poll(() => model.requests().filter(({ state }) => state === 'open'), WAIT).toEqual([]);
    return events;
  };
}

test.each([
  ['anthropic', 'daemon'],
  ['openai', 'local'],
  ['openai_responses', 'local'],
  ['google-genai', 'local'],
])(
  'on %s and a %s machine, an abort at any event leaves a history that can be sent again, and no process',
  async (type, machine) => {
    const play = await setUp(type, machine);
    const whole = await play();
    expect(whole.at(-1).reason).toBe('completed');
    expect(new Set(whole.map((event) => event.type)).size).toBe(11);

    for (let at = 0; at < whole.length - 1; at++) {
      const events = await play(at, (controller) => controller.abort());
      const ids = (kind) => new Set(events.flatMap((event) => (event.type === kind ? event.toolCallId : [])));
      expect(events[at].type).toBe(whole[at].type);
      expect(events.at(-1)).toMatchObject({ type: 'done', reason: 'aborted' });
      expect(ids('tool.result')).toEqual(ids('tool.call'));
      await expectSendable(events.at(-1).history);
    }
  },
  180_000,
);

test('leaving the loop at any event leaves no process', async () => {
  const play = await setUp('openai', 'daemon');
  const { length } = await play();
  for (let at = 0; at < length; at++) expect(await play(at, () => true)).toHaveLength(at + 1);
}, 180_000);

test('a turn that is aborted before it starts sends nothing', async () => {
  const { kaos } = await workspace();
  const { events, requests } = await runTurn({ kaos, replies: ['Hello.'], signal: AbortSignal.abort() });
  expect(events).toMatchObject([{ type: 'done', reason: 'aborted' }]);
  expect(requests).toEqual([]);
});

test('an abort closes the stream, and keeps the text that was shown but not the unfinished call', async () => {
  const { kaos } = await workspace();
  const model = await modelServer([
    { text: 'I will look.', calls: [{ name: 'bash', input: { command: 'ls' } }], holdAfter: 6 },
  ]);
  const controller = new AbortController();
  const onEvent = ({ argumentsPart }) => argumentsPart && controller.abort();
  const { done } = await runTurn({
    provider: providerAt('openai', model.url),
    kaos,
    signal: controller.signal,
    onEvent,
  });
  expect(done.history.slice(1)).toEqual([
    { role: 'assistant', content: [{ type: 'text', text: 'I will look.' }], toolCalls: [] },
  ]);
  await expect.poll(() => model.requests()[0].state, WAIT).toBe('dropped');
});

test('an abort ends the wait for an approval, and the call never runs', async () => {
  const { kaos } = await workspace();
  const controller = new AbortController();
  let approvalSignal;
  const approve = (_, { signal }) => {
    approvalSignal = signal;
    setTimeout(() => controller.abort());
    return new Promise(() => {});
  };
  const replies = [{ toolCalls: [call('bash', { command: 'touch a' })] }];
  const { done } = await runTurn({ kaos, replies, approve, signal: controller.signal });
  expect(done.reason).toBe('aborted');
  expect(extractText(done.history.at(-1))).toBe('The call did not run. The turn was aborted.');
  expect(approvalSignal.aborted).toBe(true);
  expect(await kaos.listDir('.')).toEqual([]);
});

test('a tool that ignores an abort is given up', async () => {
  const { kaos } = await workspace();
  const controller = new AbortController();
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  function run() {
    controller.abort();
    void vi.advanceTimersByTimeAsync(5000);
    return new Promise(() => {});
  }
  const tools = [defineTool({ name: 'deaf', description: '', input: z.object({}), run })];
  const { done, results } = await runTurn({
    kaos,
    tools,
    replies: [{ toolCalls: [call('deaf')] }],
    signal: controller.signal,
  });
  expect(done.reason).toBe('aborted');
  expect(results[0].text).toContain('may have done a part of its work');
});

test('return() stops a silent command, even one that ignores SIGTERM, while next() still waits', async () => {
  const { kaos } = await workspace();
  const sleep = sleeper();
  const command = `trap '' TERM; ${sleep.command} & ${sleep.command} & wait`;
  const provider = createScriptedProvider([{ toolCalls: [call('bash', { command })] }]);
  const events = runAgent({ provider, kaos, history: [createUserMessage('Go.')] });
  while ((await events.next()).value.type !== 'tool.call');
  const pending = events.next();
  await expect.poll(sleep.count, WAIT).toBe(3);
  await Promise.all([events.return(), pending]);
  await expect.poll(sleep.count, WAIT).toBe(0);
});

test.each([
  [
    'local',
    '',
    'up\n[a child is still running, but is no job: to read it later or stop it, start it with background]\n[exit code 0]',
  ],
  ['local', '> /dev/null 2>&1', 'up\n[exit code 0]'],
  ['daemon', '> /dev/null 2>&1', 'up\n[exit code 0]'],
])(
  'on a %s machine, a background job with the redirection %j outlives its call and a finished turn, but not an aborted one',
  async (machine, redirect, result) => {
    const kaos = await MACHINES[machine]();
    const [kept, killed] = [sleeper(), sleeper()];
    for (const sleep of [kept, killed]) {
      const controller = new AbortController();
      const commands = ['true', `${sleep.command} ${redirect} & echo up`, 'true'];
      const { results } = await runTurn({
        kaos,
        replies: [{ toolCalls: commands.map((command) => call('bash', { command })) }, 'Done.'],
        signal: controller.signal,
        async onEvent({ type }) {
          if (type !== 'text.delta') return;
          await expect.poll(sleep.count, WAIT).toBe(1);
          if (sleep === killed) controller.abort();
        },
      });
      expect(results[1].text).toBe(result);
    }
    await expect.poll(killed.count, WAIT).toBe(0);
    await expect.poll(kept.count).toBe(1);
  },
);

test.runIf(process.platform === 'linux').each([false, true])(
  'an abort ends a child that has left its session, also after a suspension: %s',
  async (suspends) => {
    const { kaos } = await workspace();
    const [sleep, id] = [sleeper(), crypto.randomUUID()];
    const toolCalls = [`setsid ${sleep.command} >/dev/null 2>&1 &`, 'true'].map((command) => call('bash', { command }));
    const controller = new AbortController();
    async function approve({ input }) {
      if (input.command !== 'true') return true;
      await expect.poll(sleep.count, WAIT).toBe(1);
      if (!suspends) controller.abort();
      return 'later';
    }
    const options = { kaos, approve, processName: suspends ? (callId) => `${id}/${callId}` : undefined };
    let { done } = await runTurn({ ...options, replies: [{ toolCalls }], signal: controller.signal });
    if (suspends) {
      const { history } = done;
      ({ done } = await runTurn({ ...options, replies: [], history, resume: {}, signal: AbortSignal.abort() }));
    }
    expect([done.reason, done.warning, sleep.count()]).toEqual(['aborted', undefined, 0]);
  },
);

test.runIf(process.platform === 'linux')("a time-out ends its command's strays, and no earlier command's", async () => {
  const { kaos } = await workspace();
  const [earlier, own] = [sleeper(), sleeper()];
  const stray = ({ command }) => `setsid env -i ${command} >/dev/null 2>&1 &`;
  const toolCalls = [
    call('bash', { command: stray(earlier) }),
    call('bash', { command: `${stray(own)} wait`, timeoutMs: 1000 }),
  ];
  onTestFinished(() => pidsOf(earlier.command).forEach((pid) => process.kill(pid)));
  const { results } = await runTurn({ kaos, replies: [{ toolCalls }, 'Done.'] });
  expect([results[1].text, earlier.count(), own.count()]).toEqual(['[timed out after 1000 ms, and was killed]', 1, 0]);
});

test.runIf(process.platform === 'linux')('an abort that cannot reach the machine says so', async () => {
  const kaos = await LocalKaos.create();
  const controller = new AbortController();
  const { done } = await runTurn({
    kaos,
    replies: [{ toolCalls: [call('bash', { command: 'true' })] }],
    signal: controller.signal,
    takeMessages: () => kaos.close().then(() => (controller.abort(), [])),
  });
  expect([done.reason, done.warning]).toEqual(['aborted', 'Some processes of the turn may still be running.']);
});
