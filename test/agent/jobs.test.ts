import { join } from 'node:path';
import { createKaos, RemoteKaos } from 'kaos-sdk/kaos';
import { createUserMessage } from 'kaos-sdk/kosong';
import { describe, expect, onTestFinished, test } from 'vitest';
import { backendOf } from '../../sdk/kaos/create-kaos.ts';
import startDaemon from '../support/fixtures/daemon.ts';
import { freePort } from '../support/free-port.ts';
import { MACHINES, useMachine } from './machines.ts';
import { pidsOf } from '../support/processes.ts';
import { call, modelServer, providerAt, runTurn, sleeper } from './support.ts';

const WAIT = { timeout: 40_000 };
const untilFile = (name) => `until [ -e ${name} ]; do sleep 0.02; done`;

/** Gives a function that has the model make one call, in a turn with new tools and a history that went through JSON. */
function conversation() {
  let history = [];
  return async (kaos, name, input) => {
    history = JSON.parse(JSON.stringify([...history, createUserMessage('Go.')]));
    const replies = [{ toolCalls: [call(name, input)] }, 'Done.'];
    const { done, results } = await runTurn({ kaos, history, replies });
    history = done.history;
    return results[0];
  };
}

const hasEnded = (kaos, name) => async () => !(await kaos.processes()).find((info) => info.name === name).running;

describe.each(MACHINES)('a job on a %s machine', (machine) => {
  const project = useMachine(machine);

  test('gives each line once, keeps its name, and is stopped with its children', async () => {
    const { kaos, write } = project();
    const [turn, sleep] = [conversation(), sleeper()];
    const start = {
      command: `echo one; ${untilFile('go')}; timeout 300 ${sleep.command} & echo two >&2; wait`,
      background: 'a',
    };
    expect((await turn(kaos, 'bash', start)).text).toBe('one\n[job a is running]');
    expect((await turn(kaos, 'bash', start)).text).toContain('is running already');
    write('go', '');
    await expect.poll(sleep.count, WAIT).toBe(3);
    expect((await turn(kaos, 'job_output', { name: 'a' })).text).toBe('two\n[job a is running]');
    expect((await turn(kaos, 'job_stop', { name: 'a' })).text).toBe(
      '[no new output]\n[job a has ended: killed by SIGTERM]',
    );
    await expect.poll(sleep.count, WAIT).toBe(0);

    const again = await turn(kaos, 'bash', { command: 'echo no port; exit 2', background: 'a' });
    expect(again).toMatchObject({ isError: true, text: 'no port\n[job a has ended: exit code 2]' });
    expect((await turn(kaos, 'job_output', { name: 'b' })).text).toContain('There is no job named b');
  }, 60_000);

  test.runIf(process.platform === 'linux')(
    'is stopped with the children that left its session, and no others',
    async () => {
      const { kaos } = project();
      const [turn, own, other] = [conversation(), sleeper(), sleeper()];
      const strays = ({ command }) =>
        `for way in '' 'env -i'; do setsid $way ${command} >/dev/null 2>&1 & done; echo up`;
      await turn(kaos, 'bash', { command: strays(own), background: 'own' });
      await turn(kaos, 'bash', { command: strays(other), background: 'other' });
      await expect.poll(() => [own.count(), other.count()], WAIT).toEqual([2, 2]);
      await turn(kaos, 'job_stop', { name: 'own' });
      expect([own.count(), other.count()]).toEqual([0, 2]);
      await turn(kaos, 'job_stop', { name: 'other' });
      expect(other.count()).toBe(0);
    },
  );
});

describe('a job', () => {
  const project = useMachine('local');

  test.each([
    ['seq 3', /^1\n2\n3\n\[job/],
    ['seq 300000', /^\[940319 earlier bytes are left out\]\n.*\n300000\n\[job/s],
  ])('says what it leaves out of %s', async (command, expected) => {
    const { kaos, write } = project();
    const turn = conversation();
    await turn(kaos, 'bash', { command: `echo up; ${untilFile('go')}; ${command}`, background: 'log' });
    write('go', '');
    await expect.poll(hasEnded(kaos, 'log'), WAIT).toBe(true);
    expect((await turn(kaos, 'job_output', { name: 'log' })).text).toMatch(expected);
  });

  test('is refused by a backend without offsets, and nothing starts', async () => {
    const { kaos } = project();
    const { facts, ...backend } = backendOf(kaos);
    const own = createKaos({ ...backend, facts: { ...facts, features: { ...facts.features, offsets: false } } });
    const { text } = await conversation()(own, 'bash', { command: 'true', background: 'refused' });
    expect(text).toContain('does not support jobs');
    expect(await kaos.processes()).not.toContainEqual(expect.objectContaining({ name: 'refused' }));
  });

  test('whose shell exits at once is not said to have ended while its child runs', async () => {
    const [turn, sleep, { kaos }] = [conversation(), sleeper(), project()];
    const { text } = await turn(kaos, 'bash', { command: `${sleep.command} &`, background: 'left' });
    expect(text).toContain('a child of it still runs');
    expect((await turn(kaos, 'job_stop', { name: 'left' })).text).toContain('has ended');
    expect(sleep.count()).toBe(0);
  });

  test('is found again by the call that started it, and by no other', async () => {
    const { kaos, text } = project();
    const start = (id) => ({
      toolCalls: [{ ...call('bash', { command: 'echo ran | tee -a marker', background: 'once' }), id }],
    });
    const options = { kaos };
    const ran = await runTurn({ ...options, replies: [start('a'), 'Done.'] });
    const lost = await runTurn({ ...options, replies: [start('b')], approve: () => 'later' });
    const resumed = async ({ done }, id) =>
      (await runTurn({ ...options, history: done.history.slice(0, 2), resume: { started: [id] }, replies: ['Done.'] }))
        .results[0].text;
    expect(await resumed(ran, 'a')).toBe('ran\n[job once has ended: exit code 0]');
    expect(await resumed(lost, 'b')).toContain('its outcome is unknown');
    expect(text('marker')).toBe('ran\n');
  });
});

test('a model starts Vite as a job, reads its log in a later turn from another client, and stops it', async () => {
  const { value, stop } = await startDaemon({
    files: { 'index.html': '<h1>Hello</h1>', 'vite.config.mjs': 'export default {}' },
  });
  onTestFinished(stop);
  const [model, port] = await Promise.all([modelServer(), freePort()]);
  let history = [];
  /** Each turn has a connection of its own. */
  async function turn(name, input) {
    const kaos = await RemoteKaos.connect({ url: value.ws, token: value.token });
    model.script([{ calls: [{ name, input }] }, { text: 'Done.' }]);
    const options = { kaos, provider: providerAt('anthropic', model.url) };
    const { done, results } = await runTurn({ ...options, history: [...history, createUserMessage('Go.')] });
    await kaos.close();
    history = JSON.parse(JSON.stringify(done.history));
    return results[0].text;
  }
  const page = () => fetch(`http://127.0.0.1:${port}/`).then((response) => response.text());

  const vite = join(import.meta.dirname, '../../node_modules/vite/bin/vite.js');
  const command = `FORCE_COLOR=1 '${process.execPath}' '${vite}' --host 127.0.0.1 --port ${port} --strictPort`;
  let log = await turn('bash', { command, background: 'vite' });
  const readOn = async () => (log += await turn('job_output', { name: 'vite' }));
  await expect.poll(page, WAIT).toContain('<h1>Hello</h1>');

  await turn('edit', { path: 'vite.config.mjs', oldText: '{}', newText: "{ base: '/' }" });
  await expect.poll(readOn, WAIT).toContain('server restarted');
  expect(log).toContain(`Local:   http://127.0.0.1:${port}/\n`);
  expect(log.match(/ready in/g)).toHaveLength(1);
  expect(log).toMatch(/\[job vite is running\]$/);

  expect(await turn('job_stop', { name: 'vite' })).toContain('[job vite has ended');
  await expect(page()).rejects.toThrow('fetch failed');
  expect(pidsOf(`--port ${port} `).length).toBe(0);
}, 120_000);
