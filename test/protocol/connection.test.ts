import { describe, expect, test } from 'vitest';
import { CALL, decodeFrames, PING, PROBE } from '../../sdk/kaos/protocol/frames.ts';
import { Link } from '../../sdk/kaos/protocol/link.ts';
import { contentOf, simulatedMachine } from './simulation/machine.ts';
import { virtualClock } from './simulation/virtual-clock.ts';
import { simulatedWorld } from './simulation/world.ts';

async function connected(worldOptions?, connectOptions?) {
  const world = simulatedWorld(virtualClock(), worldOptions);
  const client = await world.connect(connectOptions);
  const states: string[] = [];
  client.connection.listeners.add((state) => states.push(state));
  const goOffline = () => {
    world.network.offline = true;
    world.network.cutAll();
    return world.clock.advance(1000);
  };
  return { ...world, ...client, states, goOffline };
}

describe('a silent link', () => {
  test('is noticed by both ends within 15 s, and mended', async () => {
    const { clock, network, log, states } = await connected();
    network.offline = true;
    network.sockets[0].cut([]);
    await clock.advance(15_000);
    expect(states).toEqual(['reconnecting']);
    expect(log.at(-1)).toMatch(/^closed .*went silent/);
    network.offline = false;
    await clock.advance(6000);
    expect(states).toEqual(['reconnecting', 'connected']);
    expect(log.at(-1)).toMatch(/^resumed/);
  });

  test('that is merely idle stays up on text pings, which a relay can answer asleep', async () => {
    const { clock, network, kaos, states } = await connected();
    await clock.run(kaos.spawn(['cat', '/a']));
    await clock.advance(1000);
    const sent = new Set();
    network.onSend = (_, message) => sent.add(message);
    await clock.advance(600_000);
    expect(sent).toEqual(new Set(['ping', 'pong']));
    expect(states).toEqual([]);
  });

  test('is probed end to end while a result is due', async () => {
    const { clock, network, kaos, machine } = await connected();
    machine.backend.mkdir = () => clock.sleep(20_000);
    const types: unknown[] = [];
    network.onSend = (from, message) => {
      if (from === 'client' && typeof message !== 'string') types.push(decodeFrames(message)[0]!.type);
    };
    await clock.run(kaos.mkdir('/a'));
    expect(types.slice(0, 2)).toEqual([CALL, PROBE]);
  });

  test('is probed, and not dropped, by a timer that fires a minute late', async () => {
    const clock = virtualClock();
    const hiddenTab = { ...clock, after: (_, task) => clock.after(60_000, task) };
    const events: unknown[] = [];
    const link = new Link({ send: (message) => events.push(message), close: () => events.push('closed') }, hiddenTab, {
      onFrame() {},
      onClose() {},
      isWaiting: () => false,
    });
    link.watchForSilence();
    await clock.advance(121_000);
    expect(events).toEqual([PING]);
    link.onMessage(PING);
    await clock.advance(60_000);
    expect(events).toEqual([PING, 'pong', PING]);
    await clock.advance(120_000);
    expect(events.at(-1)).toBe('closed');
  });
});

describe('offline', () => {
  test('a call waits, and goes into a new session if the old one is gone', async () => {
    const { clock, network, kaos, machine, restartHost, goOffline } = await connected();
    await goOffline();
    restartHost();
    const call = kaos.mkdir('/a');
    clock.after(20_000, () => (network.offline = false));
    await clock.run(call);
    expect(machine.runs.get('/a')).toBe(1);
  });

  test('a call that waited too long rejects, and never runs', async () => {
    const { clock, network, kaos, machine, goOffline } = await connected();
    await goOffline();
    await expect(clock.run(kaos.mkdir('/a'))).rejects.toMatchObject({
      code: 'ECONNLOST',
      message: expect.stringMatching(/not sent/),
    });
    network.offline = false;
    await clock.advance(10_000);
    await clock.run(kaos.mkdir('/b'));
    expect([...machine.runs.keys()]).toEqual(['/b']);
  });

  test('a write that was never sent cancels its source', async () => {
    const { clock, kaos, goOffline } = await connected();
    await goOffline();
    let reason;
    const source = new ReadableStream({ cancel: (why) => void (reason = why) });
    await expect(clock.run(kaos.writeFile('/a', source))).rejects.toMatchObject({ code: 'ECONNLOST' });
    expect(reason).toMatchObject({ code: 'ECONNLOST' });
  });

  test('a host that has closed takes no more links', async () => {
    const { clock, network, connection } = await connected();
    await clock.run(network.host.close());
    await clock.advance(10_000);
    expect([connection.state, network.host.load.sessions]).toEqual(['reconnecting', 0]);
  });

  test('the daemon kills unnamed processes after five minutes, and leaves named ones', async () => {
    const { clock, kaos, machine, goOffline } = await connected();
    const unnamed = await clock.run(kaos.spawn(['cat', '/unnamed']));
    await clock.run(kaos.spawn(['cat', '/named'], { name: 'server' }));
    await goOffline();
    await clock.advance(298_000);
    expect(machine.held.size).toBe(2);
    await clock.advance(10_000);
    expect([...machine.held]).toEqual([{ what: 'process /named' }]);
    await expect(unnamed.wait()).rejects.toMatchObject({ code: 'ECONNLOST' });
    expect(unnamed.exitCode).toBeNull();
  });

  test('retries back off to one in a few seconds', async () => {
    const { clock, network, goOffline } = await connected();
    await goOffline();
    await clock.advance(100_000);
    expect(network.sockets.length).toBeGreaterThan(20);
    expect(network.sockets.length).toBeLessThan(50);
  });

  test("a process of a lost session cannot be mistaken for the new session's", async () => {
    const { clock, kaos, restartHost } = await connected();
    const old = await clock.run(kaos.spawn(['cat', '/old']));
    restartHost();
    await clock.advance(1000);
    const fresh = await clock.run(kaos.spawn(['cat', '/new']));
    await expect(clock.run(old.kill())).rejects.toMatchObject({ code: 'ECONNLOST' });
    await clock.advance(1000);
    expect(fresh.exitCode).toBeNull();
  });
});

describe('tokens', () => {
  test('expiry closes the link, and the session resumes with a fresh token', async () => {
    let expiry = 0;
    const { clock, kaos, log } = await connected({}, { token: () => `user:${(expiry += 30_000)}` });
    const process = await clock.run(kaos.spawn(['cat', '/a']));
    await clock.advance(31_000);
    expect(log.slice(1)).toEqual([expect.stringMatching(/token has expired/), expect.stringMatching(/^resumed/)]);
    await clock.run(process.stdin.close());
    expect(await clock.run(process.wait())).toBe(7);
  });

  test('EAUTH ends retrying', async () => {
    const { clock, network, kaos, states } = await connected({}, { token: () => 'user:30000' });
    await clock.advance(100_000);
    expect(states).toEqual(['reconnecting', 'closed']);
    expect(network.sockets).toHaveLength(2);
    await expect(kaos.mkdir('/a')).rejects.toMatchObject({ code: 'EAUTH' });
  });

  test('a token function that fails once is asked again', async () => {
    let asked = 0;
    const token = async () => (++asked === 2 ? Promise.reject(new Error('fetch failed')) : 'user');
    const { clock, network, states } = await connected({}, { token });
    network.cutAll();
    await clock.advance(2000);
    expect([asked, states]).toEqual([3, ['reconnecting', 'connected']]);
  });

  test('a token with other grants does not resume the session', async () => {
    const tokens = ['user', 'other'];
    const { clock, network, kaos } = await connected({}, { token: () => tokens.shift() });
    const process = await clock.run(kaos.spawn(['cat', '/a']));
    network.cutAll();
    await expect(clock.run(process.wait())).rejects.toMatchObject({ code: 'ECONNLOST' });
    expect(network.host.load.sessions).toBe(2);
  });
});

describe('flow', () => {
  const instant = (clock) => simulatedMachine({ ...clock, chance: () => false }, { chunkBytes: () => 1 << 20 });
  async function over(link) {
    const clock = virtualClock();
    const world = simulatedWorld(clock, { link, machine: instant(clock) });
    return { ...world, ...(await world.connect()) };
  }

  test.each(
    Object.entries({
      stat: (kaos) => kaos.stat('/0/1'),
      read: (kaos) => kaos.readFile('/0/60000'),
      write: (kaos) => kaos.writeBytes('/a', contentOf('/0/60000')),
      listDir: (kaos) => kaos.listDir('/'),
      glob: (kaos) => Array.fromAsync(kaos.glob('/0/20000', '*')),
      grep: (kaos) => Array.fromAsync(kaos.grep('/0/20000', 'a')),
      run: (kaos) => kaos.run(['cat', '/a'], { input: 'hello' }),
    }),
  )('a small %s takes one round trip', async (_, call) => {
    const { clock, kaos } = await over({ latencyMs: 500 });
    const start = clock.now();
    await clock.run(call(kaos));
    expect((clock.now() - start) / 1000).toBe(1);
  });

  test('a reader that stops pauses its own stream and no other', async () => {
    const { clock, network, kaos } = await over({});
    let bytes = 0;
    network.onSend = (_, message) => (bytes += message.length);
    await clock.run(kaos.readStream('/0/100000000').getReader().read());
    await clock.advance(60_000);
    expect(bytes).toBeLessThan(1 << 20);
    expect(await clock.run(kaos.readBytes('/0/3000000'))).toHaveLength(3_000_000);
  });

  test('streams that compete take turns', async () => {
    const { clock, kaos } = await over({ latencyMs: 25, bytesPerMs: 1250 });
    const finish = () => kaos.readBytes('/0/4000000').then(() => clock.now());
    const [first, second] = await clock.run(Promise.all([finish(), finish()]));
    expect(first / second).toBeGreaterThan(0.9);
  });

  test('a link of 16 kB/s still carries a download, without seeming silent', async () => {
    const { clock, kaos, log } = await over({ latencyMs: 300, bytesPerMs: 16 });
    expect(await clock.run(kaos.readBytes('/0/2000000'))).toHaveLength(2_000_000);
    expect(log).toHaveLength(1);
  });

  test('a download that was cut on a fast link goes on over a slow one', async () => {
    const { clock, network, kaos, log } = await over({ latencyMs: 10, bytesPerMs: 50_000 });
    const download = kaos.readBytes('/0/8000000');
    await clock.advance(150);
    network.cutAll();
    Object.assign(network, { latencyMs: 100, bytesPerMs: 16 });
    let longest = 0;
    network.onSend = (_, message) => (longest = Math.max(longest, message.length));
    await clock.advance(1000);
    longest = 0;
    expect(Buffer.compare(await clock.run(download), contentOf('/0/8000000'))).toBe(0);
    expect(log.filter((line) => line.startsWith('resumed'))).toHaveLength(1);
    expect(longest).toBeLessThan(33_000);
  });

  test('a call that takes a slow link longer than its heartbeat still arrives', async () => {
    const { clock, kaos, log } = await over({ latencyMs: 100, bytesPerMs: 50 });
    const { stdout } = await clock.run(kaos.run(['cat', '/a', 'x'.repeat(900_000)], { input: 'hello' }));
    expect([stdout, log.length]).toEqual(['hello', 1]);
  });

  test('the window fits a route that has grown longer under the same socket', async () => {
    const { clock, network, kaos } = await over({ latencyMs: 2, bytesPerMs: 5000 });
    await clock.run(kaos.readBytes('/0/300000'));
    network.latencyMs = 150;
    const start = clock.now();
    await clock.run(kaos.readBytes('/0/30000000'));
    expect(30_000_000 / (clock.now() - start)).toBeGreaterThan(2500);
  });

  test.each([{}, { name: 'server' }])(
    'a spawn that is aborted with its result on the way leaves no process: %o',
    async (options) => {
      const { clock, kaos, machine } = await over({ latencyMs: 500 });
      const controller = new AbortController();
      const spawning = kaos.spawn(['cat', '/a'], { ...options, signal: controller.signal });
      await clock.advance(800);
      expect(machine.held.size).toBe(1);
      controller.abort('enough');
      await expect(spawning).rejects.toBe('enough');
      await clock.advance(10_000);
      expect(machine.held.size).toBe(0);
    },
  );

  test('the exit is reported while the output lies unread', async () => {
    const { clock, kaos } = await over({});
    const process = await clock.run(kaos.spawn(['cat', '/a']));
    process.stdin
      .getWriter()
      .write(new Uint8Array(5_000_000))
      .catch(() => {});
    await clock.advance(1000);
    await clock.run(process.kill());
    expect(await clock.run(process.wait())).toBe(-1);
  });

  test('a buffer can be reused as soon as its write has resolved', async () => {
    const { clock, network, kaos } = await over({ latencyMs: 25 });
    const process = await clock.run(kaos.spawn(['cat', '/a']));
    const writer = process.stdin.getWriter();
    const buffer = new Uint8Array(2);
    network.cutAll();
    for (const value of [1, 2]) await writer.write(buffer.fill(value));
    await writer.close();
    expect([...(await clock.run(new Response(process.stdout).bytes()))]).toEqual([1, 1, 2, 2]);
  });
});
