// A scripted ACP agent as a real process, under a host in this one.
import { chmodSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { listAgents } from 'kaos-sdk/conversation';
import { expect, test } from 'vitest';
import { GatewayLink } from '../../sdk/conversation/acp/gateway-link.ts';
import { sleeper } from '../agent/support.ts';
import { localWorld } from '../conversation/local-host.ts';
import { asked, idle, MODEL, ofType, reasons, soon, transcript } from '../conversation/support.ts';
import { freePort } from '../support/free-port.ts';
import { scripted, turnOf } from './support.ts';

async function start({ env = {}, limits = {}, ...settings }: any = {}) {
  const world = await localWorld([], { 'a.txt': 'old\n' });
  const HEARD = join(world.dir, '../heard');
  const restart = async (change?) => (await world.start({ limits })).open('chat', change);
  const heard = (method) =>
    readFileSync(HEARD, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line))
      .filter((message) => message.method === method);
  const running = async () => (await world.kaos.processes()).filter((process) => process.running).length;
  return { world, restart, heard, running, chat: await restart({ agent: scripted({ HEARD, ...env }), ...settings }) };
}

test('text, thinking, calls, diffs, plans and usage become our entries and deltas, and the turn can be undone', async () => {
  const { world, chat } = await start({ approval: 'auto' });
  const seen = new Set();
  chat.subscribe(() => [chat.state.reply?.text, ...Object.values(chat.state.output)].forEach((text) => seen.add(text)));
  const { messages, notices, entries } = await turnOf(
    chat,
    `const text = (text) => [{ type: 'content', content: { type: 'text', text } }];
    const pause = () => new Promise((resolve) => setTimeout(resolve, 150));
    update('plan', { entries: [{ content: 'Look', status: 'completed' }, { content: 'Fix', status: 'pending' }] });
    update('agent_thought_chunk', { content: { type: 'text', text: 'Hm.' } });
    say('Let me '); say('see.');
    await pause();
    update('tool_call', { toolCallId: '1', kind: 'execute', title: 'ls', status: 'pending', rawInput: {} });
    update('tool_call_update', { toolCallId: '1', status: 'in_progress', rawInput: { command: 'ls -a' } });
    update('tool_call_update', { toolCallId: '1', content: text('a.') });
    update('tool_call_update', { toolCallId: '1', _meta: { terminal_output_delta: { data: 'txt' } } });
    await pause();
    update('tool_call_update', { toolCallId: '1', status: 'failed' });
    const content = [{ type: 'diff', path: 'a.txt', oldText: 'old', newText: 'new' }];
    say(await ask({ toolCallId: '1', kind: 'edit', content }));
    fs.writeFileSync('a.txt', 'new\\n');
    update('tool_call_update', { toolCallId: '1', status: 'completed', content });
    update('usage_update', { used: 1, size: 2, cost: { amount: 0.25, currency: 'USD' } });
    return { usage: { inputTokens: 7, outputTokens: 3 } };`,
  );
  expect(messages).toMatchObject([
    {
      content: [{ think: 'Hm.' }, { text: 'Let me see.' }],
      toolCalls: [{ name: 'bash', arguments: '{"command":"ls -a"}' }],
    },
    { role: 'tool', content: [{ text: 'a.txt' }], isError: true },
    { toolCalls: [{ name: 'edit', arguments: '{"path":"a.txt","oldText":"old","newText":"new"}' }] },
    { role: 'tool', content: [{ text: 'Done.' }] },
    { content: [{ text: 'allow_once' }] },
  ]);
  expect([...seen]).toEqual(expect.arrayContaining(['Let me see.', 'a.txt']));
  expect(notices).toEqual(['Plan:\n[x] Look\n[ ] Fix']);
  await turnOf(chat, `update('usage_update', { cost: { amount: 1, currency: 'USD' } })`);
  expect(chat.state.spend).toMatchObject({ cost: 1, usage: { inputOther: 7, output: 3 } });
  await chat.undo(ofType({ entries }, 'changes')[0].seq);
  expect(readFileSync(join(world.dir, 'a.txt'), 'utf8')).toBe('old\n');
});

test('a question outlasts restarts and is answered once, and a message sent meanwhile waits for the next turn', async () => {
  const { restart, heard, chat: first } = await start({ instructions: 'Be brief.' });
  await first.send(`fs.writeFileSync('early', '');
    const call = { toolCallId: '1', kind: 'execute', rawInput: { command: 'rm a.txt' } };
    const answers = [ask(call), ask(call)];
    setTimeout(fs.writeFileSync, 300, 'meanwhile', '');
    while (!fs.existsSync('meanwhile')) await new Promise((resolve) => setTimeout(resolve, 20));
    say(await Promise.all(answers))`);
  const { toolCallId, name, input } = await asked(first);
  expect([name, input]).toEqual(['bash', { command: 'rm a.txt' }]);
  await first.send(`say('Second.')`);
  await expect(first.configure({ agent: 'codex' })).rejects.toMatchObject({ status: 409 });
  await (await restart()).answer(toolCallId, true);
  const chat = await restart();
  await chat.answer((await asked(chat)).toolCallId, { deny: 'Not twice.' });
  const state = await idle(chat);
  expect(reasons(state)).toEqual(['completed', 'completed']);
  expect(transcript(state).filter((line) => /^assistant: ./.test(line))).toEqual([
    'assistant: allow_once,reject_once',
    'assistant: Second.',
  ]);
  expect(ofType(state, 'changes')[0].edits.map(({ path }) => path)).toEqual(['early', 'meanwhile']);
  const prompts = heard('session/prompt').map(({ params }) => params.prompt[0].text);
  expect(prompts).toEqual([
    expect.stringMatching(/^Be brief/),
    expect.stringMatching(/^Earlier.*\n\n.*Not twice\.\n\nThe user's new/),
  ]);
  expect([heard(undefined).length, heard('initialize').length]).toEqual([2, 1]);
});

test.for([
  ['at once', {}],
  ['at the answer, if the turn has let go', { waitingMs: 0 }],
])('an agent that exits while its question waits fails the turn %s', async ([, limits]: any) => {
  const { world, running } = await start();
  const chat = await (await world.start({ limits })).open('chat');
  await chat.send(`ask({ toolCallId: '1' });
    while (!fs.existsSync('go')) await new Promise((resolve) => setTimeout(resolve, 20));
    console.error('Out of luck'); process.exit(3)`);
  const { toolCallId } = await asked(chat);
  writeFileSync(join(world.dir, 'go'), '');
  await soon(running).toBe(0);
  if (limits.waitingMs === 0) await chat.answer(toolCallId, true);
  await soon(() => reasons(chat.state)).toEqual(['error']);
  expect(ofType(chat.state, 'turn.done')[0].error.message).toMatch(/code 3\. Out of luck/);
  expect(transcript(chat.state).at(-1)).toMatch(/did not run/);
});

test('what an agent says between turns is no part of its next reply', async () => {
  const { world, chat } = await start();
  const printed = async () => (await world.kaos.processes())[0].outputBytes.stdout;
  await turnOf(
    chat,
    `const timer = setInterval(() => fs.existsSync('go') && (clearInterval(timer), say('Late.')), 20)`,
  );
  const before = await printed();
  writeFileSync(join(world.dir, 'go'), '');
  await soon(printed).toBeGreaterThan(before);
  expect((await turnOf(chat, `say('Second.')`)).said).toEqual(['Second.']);
});

test('each stop reason has its ending, and a failed prompt leaves the agent for the next', async () => {
  const { chat, heard } = await start();
  expect((await turnOf(chat, `throw new Error('Rate limit')`)).error).toBe('The agent failed: Rate limit');
  for (const stopReason of ['max_tokens', 'max_turn_requests', 'refusal', 'cancelled', 'constructor']) {
    await turnOf(chat, `return { stopReason: '${stopReason}' }`);
  }
  expect(reasons(chat.state)).toEqual(['error', 'truncated', 'max_steps', 'filtered', 'aborted', 'error']);
  expect(heard('initialize')).toHaveLength(1);
});

test.for(['with', 'without'])(
  'a stop cancels, keeps the last words, and ends a child %s its environment',
  async (way) => {
    const { chat, running } = await start();
    const sleep = sleeper();
    await chat.send(`process.getBuiltinModule('child_process').spawn('sh', ['-c', '${sleep.command}'],
      { detached: true, env: ${way === 'with' ? 'process.env' : '{}'} });
    const [, answer] = await Promise.all([cancelled(), ask({ toolCallId: '1' })]);
    say('Stopping: ' + answer);
    return { stopReason: 'cancelled' }`);
    await asked(chat);
    await soon(sleep.count).toBeGreaterThan(0);
    await chat.stop();
    expect([reasons(chat.state), transcript(chat.state).at(-1)]).toEqual([
      ['aborted'],
      'assistant: Stopping: undefined',
    ]);
    expect([sleep.count(), await running()]).toEqual([0, 0]);
  },
);

test('maxSteps stops an agent that would go on for ever', async () => {
  const { chat } = await start({ maxSteps: 3 });
  const script = `let isOver;
    cancelled().then(() => (isOver = true));
    update('tool_call', { toolCallId: 'endless', status: 'in_progress' });
    while (!isOver) {
      update('tool_call', { toolCallId: '1', status: 'completed' });
      await new Promise((resolve) => setTimeout(resolve, 20));
    }`;
  expect((await turnOf(chat, script)).reason).toBe('max_steps');
});

test.for([
  ['loads its session', { loadSession: true, promptCapabilities: { image: true } }],
  ['gets the transcript', {}],
])('an idle agent is ended, and at the next message it %s', async ([, can]: any) => {
  const { chat, heard, running } = await start({ env: { CAN: JSON.stringify(can) }, limits: { agentIdleMs: 0 } });
  const image = { type: 'image_url', imageUrl: { url: 'data:image/png;base64,AAAA' } };
  const first = await turnOf(chat, [image, { type: 'text', text: `say('Quince.')` }]);
  await soon(running).toBe(0);
  const { said, notices } = await turnOf(chat, `say('Again.')`);
  const [one, two] = heard('session/prompt').map(({ params }) => params.prompt);
  expect([said, heard('session/load').length, one[0], two.length, [...first.notices, ...notices]]).toEqual(
    can.loadSession
      ? [['Again.'], 1, { type: 'image', mimeType: 'image/png', data: 'AAAA' }, 1, []]
      : [
          ['Again.'],
          0,
          { type: 'text', text: '[An attachment was left out.]' },
          2,
          [expect.stringMatching(/attachment/), expect.stringMatching(/transcript/)],
        ],
  );
  if (!can.loadSession) expect(two[0].text).toContain(`User: say('Quince.')\n\nAgent: Quince.`);
});

test('other text, unknown and malformed updates are passed over, and requests for files and terminals are refused', async () => {
  const { world, chat } = await start({
    env: { ON_START: `console.log('Welcome!\\n[1]\\nnull'); process.stdout.write('Loading…')` },
  });
  const { said, reason } = await turnOf(
    chat,
    `update('dance', {}); update('agent_message_chunk', { content: 5 }); update('tool_call', {}); update('plan', { entries: 1 });
    update('tool_call_update', { toolCallId: 'unknown', status: 'completed' });
    const methods = ['fs/write_text_file', 'fs/read_text_file', 'terminal/create', 'session/request_permission'];
    for (const method of methods) say((await request(method, { path: process.cwd() + '/b.txt', content: '', command: 'true' })).error.code);`,
  );
  expect([said, reason, existsSync(join(world.dir, 'b.txt'))]).toEqual([
    ['-32601', '-32601', '-32601', '-32602'],
    'completed',
    false,
  ]);
});

test.for([
  ['exits', '', `say('So far.'); console.error('Out of luck'); process.exit(3)`, /exited with code 3\. Out of luck/],
  [
    'exits, and leaves a child on its stdout',
    '',
    `process.getBuiltinModule('child_process').spawn('sleep', ['99'], { stdio: 'inherit' }); process.exit(0)`,
    /exited with code 0/,
  ],
  [
    'needs a login',
    `handlers['session/new'] = () => Promise.reject({ code: -32000, message: 'Run /login' })`,
    '0',
    /needs a login: Run \/login/,
  ],
  ['speaks another version', `handlers.initialize = () => ({ protocolVersion: 2 })`, '0', /version 2 of ACP/],
  ['sends a line of 50 MB', '', `say('x'.repeat(50e6))`, /line of over 20 MiB/],
  ['nests too deep', '', `update('x', { deep: JSON.parse('['.repeat(500) + ']'.repeat(500)) })`, /nested over 200/],
  [
    'opens calls without end',
    '',
    `for (let id = 0; id < 300; id++) update('tool_call', { toolCallId: 'c' + id })`,
    /over 256 calls/,
  ],
])('an agent that %s fails the turn, and is ended', async ([, ON_START, script, words]: any) => {
  const { chat, world } = await start({ env: { ON_START } });
  const { reason, error, said } = await turnOf(chat, script);
  expect([reason, error, said]).toEqual([
    'error',
    expect.stringMatching(words),
    script.includes('So far') ? ['So far.'] : [],
  ]);
  expect((await world.kaos.processes()).filter(({ running, hasChildren }) => running || hasChildren)).toEqual([]);
});

test('a program that never answers fails the turn in time', async () => {
  const { chat, running } = await start({ agent: { args: ['sleep', '99'] }, limits: { agentStartMs: 500 } });
  expect([(await turnOf(chat, 'Hello')).error, await running()]).toEqual(['The agent did not start within 0.5 s.', 0]);
});

test('a box without Node.js says so, and does not blame the agent', async () => {
  const { chat, world } = await start({ agent: 'codex' });
  world.kaos = world.kaos.withEnv({ PATH: world.dir });
  expect((await turnOf(chat, 'Hello')).error).toMatch(/^An agent needs Node.js on the box's PATH/);
});

test('a missing agent is refused with the line that installs it, and a picker can tell', async () => {
  const { chat, world } = await start({ agent: 'codex' });
  expect((await turnOf(chat, 'Hello')).error).toMatch(
    /Codex is not .* npm install -g @agentclientprotocol\/codex-acp$/,
  );
  await chat.configure({ agent: { args: ['no-such-agent'] } });
  expect((await turnOf(chat, 'Hello')).error).toMatch(/no-such-agent ENOENT/);
  writeFileSync(join(world.dir, 'opencode'), '');
  chmodSync(join(world.dir, 'opencode'), 0o755);
  const agents = await listAgents(world.kaos.withEnv({ PATH: `${world.dir}:/usr/bin:/bin` }));
  expect(agents.filter(({ isInstalled }) => isInstalled)).toMatchObject([
    { name: 'opencode', install: 'npm install -g opencode-ai' },
  ]);
});

test("the closed port of a supervisor that has exited is not taken for the box's absence", async () => {
  const { kaos } = await localWorld([]);
  expect(await GatewayLink.open({ port: await freePort(), key: 'key' }, { turn: { kaos } } as any)).toBeUndefined();
});

test('bad settings are refused, and an import brings neither the agent nor its session', async () => {
  const { chat, world } = await start();
  const bad = [
    { agent: 'hal' },
    { agent: { args: [] } },
    { agent: { args: ['a'], env: { A: 1 } } },
    { agent: { args: ['a'], cwd: '/' } },
    { agent: null },
    { model: 'm' },
  ];
  for (const change of bad) await expect(chat.configure(change as any)).rejects.toMatchObject({ status: 400 });
  await turnOf(chat, `say('Hello.')`);
  const file = await chat.export();
  await chat.configure(MODEL);
  expect((await turnOf(chat, '0')).error).toMatch(/has no gateway/);
  const conversations = await world.start();
  await conversations.import('copy', file);
  const copy = await conversations.open('copy');
  expect([transcript(copy.state).at(-1), copy.state.settings!.agent]).toEqual(['assistant: Hello.', undefined]);
  expect(ofType(copy.state, 'runner').filter(({ note }) => note)).toEqual([]);
  await expect(copy.send('Hello')).rejects.toMatchObject({ status: 409 });
});
