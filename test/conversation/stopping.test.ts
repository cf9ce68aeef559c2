// "Stopped" means that all which the turn started has ended, its jobs aside.
import { ConversationError } from 'kaos-sdk/conversation';
import { describe, expect, test } from 'vitest';
import { sleeper } from '../agent/support.ts';
import { pidsOf } from '../support/processes.ts';
import { command, localWorld } from './local-host.ts';
import { asked, AUTO, idle, MODEL, ofType, reasons, soon, transcript } from './support.ts';

const printing = (chat) => chat.until(({ output }) => Object.keys(output).length > 0);

/** A turn in the middle of a command. */
async function inCommand() {
  const sleep = sleeper();
  const world = await localWorld([command(`echo begun; exec ${sleep.command}`), 'Done.']);
  const chat = await (await world.start()).open('chat', AUTO);
  await chat.send('Go.');
  await printing(chat);
  await soon(sleep.count).toBe(1);
  return { world, chat, sleep };
}

test.each(['an approval', 'a wait that outlasts its set-up', 'a restart'])(
  'a stop after %s ends each kind of child, and no job',
  async (event) => {
    const [child, job] = [sleeper(), sleeper()];
    const ways = ['', 'env -i', 'nohup', ...(process.platform === 'linux' ? ['setsid', 'setsid env -i'] : [])];
    const line = ways.map((way) => `(trap '' TERM; exec ${way} ${child.command}) >/dev/null 2>&1 &`).join(' ');
    const world = await localWorld([
      command(`echo up; exec ${job.command}`, { background: 'dev' }),
      command(line),
      command('true'),
    ]);
    const limits = event.includes('outlasts') ? { waitingMs: 0 } : {};
    let chat = await (await world.start({ limits })).open('chat', MODEL);
    await chat.send('Go.');
    for (const _ of [1, 2]) await chat.answer((await asked(chat)).toolCallId, true);
    await asked(chat);
    await soon(child.count).toBe(ways.length);
    if (event === 'a restart') chat = await (await world.start()).open('chat');

    expect(await chat.stop()).toEqual({ pending: false });
    expect([reasons(chat.state), child.count(), job.count()]).toEqual([['aborted'], 0, 1]);
    expect((await world.kaos.processes()).map(({ name }) => name)).toEqual(['dev']);
  },
);

test("a turn that completes leaves its children, and a later turn's stop does too", async () => {
  const child = sleeper();
  const world = await localWorld([command(`${child.command} >/dev/null 2>&1 &`), 'Up.', command('echo a; sleep 60')]);
  const chat = await (await world.start()).open('chat', AUTO);
  await chat.send('Go.');
  await idle(chat);
  await chat.send('More.');
  await printing(chat);
  await chat.stop();
  expect([reasons(chat.state), child.count(), await world.kaos.processes()]).toEqual([['completed', 'aborted'], 1, []]);
});

describe("after a restart without the provider's key", () => {
  async function withoutKey(limits = {}) {
    const running = await inCommand();
    const provider = () => {
      throw new Error('There is no key.');
    };
    const client = await running.world.start({ upstreams: [], provider, limits });
    return { ...running, client, chat: await client.open('chat') };
  }
  const waiting = (chat) =>
    soon(() => chat.state.reply?.retrying?.error.message).toContain('no longer has the upstream');

  test('the turn waits and says why, and a restart with the key gets the real result', async () => {
    const { world, chat, sleep } = await withoutKey();
    await waiting(chat);
    process.kill(pidsOf(sleep.command)[0], 'SIGHUP');
    const state = await idle(await (await world.start()).open('chat'));
    expect([reasons(state), transcript(state).at(-2)]).toEqual([['completed'], 'tool: begun\n[killed by SIGHUP]']);
  });

  test.each(['stop', 'delete'])('a %s ends the command', async (action) => {
    const { client, chat, sleep } = await withoutKey();
    await waiting(chat);
    await (action === 'stop' ? chat.stop() : client.delete('chat'));
    expect(sleep.count()).toBe(0);
  });

  test('the wait has its limit', async () => {
    const { chat, sleep } = await withoutKey({ providerMs: 0 });
    expect([reasons(await idle(chat)), sleep.count()]).toEqual([['error'], 0]);
  });
});

test('a restart after which the provider cannot be made ends the command, and says so', async () => {
  const { world, sleep } = await inCommand();
  const provider = () => {
    throw new Error('There is no key.');
  };
  const state = await idle(await (await world.start({ provider })).open('chat'));
  expect(ofType(state, 'turn.done')).toMatchObject([{ reason: 'error', error: { message: 'There is no key.' } }]);
  expect([transcript(state).at(-1), sleep.count()]).toEqual([expect.stringContaining('has been ended'), 0]);
});

describe('while the box is away', () => {
  async function cutOff(options?) {
    const running = await inCommand();
    running.world.isBoxAway = true;
    return { ...running, client: await running.world.start(options) };
  }

  test('a stop is pending, through a restart, and ends the command when the box is back', async () => {
    const { world, client, sleep } = await cutOff();
    expect(await (await client.open('chat')).stop()).toEqual({ pending: true });
    const chat = await (await world.start()).open('chat');
    expect([chat.state.status, sleep.count()]).toEqual(['offline', 1]);
    world.isBoxAway = false;
    const state = await idle(chat);
    expect([reasons(state), transcript(state).at(-1)]).toEqual([['aborted'], 'tool: begun\n[aborted, and was killed]']);
    expect(sleep.count()).toBe(0);
  });

  test('a deletion is pending, takes no more changes, and happens when the box is back', async () => {
    const { world, client, sleep } = await cutOff();
    expect(await client.delete('chat')).toEqual({ pending: true });
    const next = await world.start();
    await expect((await next.open('chat')).send('More.')).rejects.toMatchObject({ status: 409 });
    await expect(next.open('chat', MODEL)).rejects.toThrow('is deleted once');
    world.isBoxAway = false;
    await soon(() => next.list()).toEqual([]);
    expect(sleep.count()).toBe(0);
  });

  test('a stop that waits past its limit is not called one', async () => {
    const { client } = await cutOff({ limits: { pendingStopMs: 0 } });
    const chat = await client.open('chat');
    await chat.stop();
    expect(ofType(await idle(chat), 'turn.done')).toMatchObject([
      { reason: 'offline', error: { message: expect.stringContaining('may still be running') } },
    ]);
  });

  test('a turn that has run nothing stops at once', async () => {
    const world = await localWorld([]);
    world.isBoxAway = true;
    const chat = await (await world.start()).open('chat', AUTO);
    await chat.send('Go.');
    expect([await chat.stop(), reasons(chat.state)]).toEqual([{ pending: false }, ['aborted']]);
  });
});

/** A turn in the middle of a command, whose appends go through `disk.write`. */
async function onDisk() {
  const { world, sleep } = await inCommand();
  const { store } = world;
  const disk = { write: (append) => append() };
  world.store = {
    ...store,
    async open(key) {
      const log = await store.open(key);
      return { ...log, append: (...args) => disk.write(() => log.append(...args)) };
    },
  };
  const client = await world.start();
  const chat = await client.open('chat');
  await printing(chat);
  return { client, chat, sleep, disk };
}

test('a stop acts before a slow disk has confirmed it, and is answered after', async () => {
  const { chat, sleep, disk } = await onDisk();
  const synced = Promise.withResolvers();
  disk.write = (append) => append().then(() => synced.promise);
  const stopping = chat.stop();
  await soon(sleep.count).toBe(0);
  expect(reasons(chat.state)).toEqual([]);
  synced.resolve();
  expect([await stopping, reasons(chat.state)]).toEqual([{ pending: false }, ['aborted']]);
});

describe('on a full disk', () => {
  async function filled() {
    const running = await onDisk();
    running.disk.write = () => Promise.reject(new ConversationError(507, 'The disk is full.'));
    return running;
  }

  test('a stop is refused, and ends the command all the same', async () => {
    const { chat, sleep, disk } = await filled();
    await expect(chat.stop()).rejects.toMatchObject({ status: 507 });
    await soon(sleep.count).toBe(0);
    disk.write = (append) => append();
    expect(reasons(await idle(chat))).toEqual(['aborted']);
  });

  test('a deletion works', async () => {
    const { client, sleep } = await filled();
    expect([await client.delete('chat'), await client.list(), sleep.count()]).toEqual([{ pending: false }, [], 0]);
  });
});
