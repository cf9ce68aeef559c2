// What a daemon with another policy does to the sandboxes and processes that the holder has.
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { connect, plant, soon } from '../daemon/support.ts';
import { readUntil, send } from '../kaos/conformance/support.ts';
import { pidsOf } from '../support/processes.ts';
import { holdersOf, placeForTest, serveAt, WAIT } from '../stdio/support.ts';
import { attempt, connectAt, onLinux, sandboxesOf, startServer } from './support.ts';

/** Each call closes the last daemon, and starts the next. */
function restarting(place) {
  let daemon;
  return async (options) => {
    await daemon?.close();
    return (daemon = await serveAt(place, { ...WAIT, ...options }));
  };
}

const running = async (kaos) => (await kaos.processes()).filter((info) => info.running).map(({ name }) => name);

onLinux('a restart', () => {
  test('with another --allow-net ends no process, and the new rules hold at once', async () => {
    const [port, host] = [await startServer(), await startServer(undefined, '127.0.0.2')];
    for (const { server, stop } of [port, host]) {
      server.keepAliveTimeout = 0;
      onTestFinished(stop);
    }
    const restart = restarting(placeForTest());
    let kaos = await connect(await restart({ sandbox: true }));
    const direct = `exec 3<>/dev/tcp/127.0.0.1/${port.port}`;
    const tunnel = `exec 3<>/dev/tcp/127.0.0.1/\${http_proxy##*:}; printf 'CONNECT ${host.host} HTTP/1.1\\r\\n\\r\\n' >&3`;
    const request = String.raw`printf 'GET / HTTP/1.1\r\nhost: x\r\n\r\n' >&3; cat <&3`;
    const client = (name, open) => kaos.spawn(['bash', '-c', `read go; ${open}; ${request}`], { name });
    await Promise.all([client('port', direct), client('host', `${tunnel}; read -u3; read -u3`)]);
    expect((await attempt(kaos, `bash -c '${direct}'`)).output).toContain('refused');

    kaos = await connect(await restart({ sandbox: { allowNet: [port.host, host.host] } }));
    expect(kaos.features.sandboxLimits!.allowNet).toEqual([port.host, host.host]);
    for (const name of ['port', 'host']) {
      const child = await kaos.attach(name);
      await send(child, '\n');
      await readUntil(child.stdout, /outside/);
    }
    expect((await attempt(kaos, 'echo $NODE_USE_ENV_PROXY')).output).toBe('1\n');

    kaos = await connect(await restart({ sandbox: { allowNet: [host.host] } }));
    await (await kaos.attach('port')).wait();
    expect(await running(kaos)).toEqual(['host']);
    expect((await attempt(kaos, `bash -c '${direct}'`)).output).toContain('refused');

    const daemon = await restart({ sandbox: true });
    kaos = await connect(daemon);
    await (await kaos.attach('host')).wait();
    expect((await kaos.run(['bash', '-c', `${tunnel}; head -1 <&3`])).stdout).toContain('403');
    await soon(daemon.log).toContain(`The sandbox may not reach ${host.host}`);
    expect(daemon.log()).not.toContain('Ended');
  });

  test.for([WAIT.waitMs, Infinity])('that may take %s ms keeps a sandbox with no named process', async (waitMs) => {
    const restart = restarting(placeForTest());
    const before = await connect(await restart({ sandbox: true, waitMs }));
    await attempt(before, 'echo kept > /tmp/note; setsid sleep 7655.$((1)) >/dev/null 2>&1 &');
    await soon(() => pidsOf('sleep 7655.1').length).toBe(1);

    const after = await connect(await restart({ sandbox: true }));
    expect([(await attempt(after, 'cat /tmp/note')).output, pidsOf('sleep 7655.1').length]).toEqual(['kept\n', 1]);
  });

  test('that does not come in time leaves no sandbox and no holder', async () => {
    const place = placeForTest();
    const daemon = await serveAt(place, { sandbox: true, waitMs: 200 });
    await attempt(await connect(daemon), 'true');
    await daemon.close();
    await soon(() => [sandboxesOf(place.dir), holdersOf(place.dir)]).toEqual([[], []]);
  });

  test('with another environment replaces a sandbox, once nothing would be lost with it', async () => {
    const restart = restarting(placeForTest());
    const inZone = async (TZ) => connect(await restart({ sandbox: true, env: { TZ } }));
    await (await inZone('Europe/Oslo')).spawn(['cat'], { name: 'job' });

    const kaos = await inZone('Asia/Tokyo');
    const zone = async () => (await attempt(kaos, 'echo $TZ')).output;
    expect(await zone()).toBe('Europe/Oslo\n');
    const job = await kaos.attach('job');
    await job.stdin.close();
    await job.wait().then(() => job.dispose());
    expect(await zone()).toBe('Europe/Oslo\n');
    await kaos.forget('job');
    await soon(zone).toBe('Asia/Tokyo\n');
  });

  test('with a tighter policy ends just the sandboxes that it must', async () => {
    const place = placeForTest();
    plant(place.top, { 'dir/ann/key': 'private', 'dir/bob': null, 'more/cat': null, 'elsewhere.env': '' });
    const restart = restarting(place);
    const allowPaths = [join(place.top, 'more')];
    let daemon = await restart({ sandbox: true, allowPaths });
    const roots = ['ann', 'bob', '../more/cat', '.'];
    for (const root of roots) await (await connectAt(daemon, root)).spawn(['sleep', '600'], { name: 'job' });
    const left = () => roots.filter((root) => sandboxesOf(join(place.dir, root)).length > 0);

    await restart({ sandbox: { maxSandboxes: 40 }, allowPaths, denyPaths: ['../elsewhere.env'] });
    expect(left()).toEqual(roots);

    daemon = await restart({ sandbox: true, denyPaths: ['ann/key'] });
    expect(left()).toEqual(['bob']);
    expect(daemon.log()).toContain(`Ended the sandbox of ${place.dir}/ann, with its processes`);
    const ann = await connectAt(daemon, 'ann');
    expect((await attempt(ann, 'cat key')).output).not.toContain('private');
    await ann.spawn(['sleep', '600'], { name: 'job' });

    await restart({ sandbox: { maxSandboxes: 1 }, denyPaths: ['ann/key'] });
    expect(left()).toEqual(['ann']);
    await restart({ sandbox: true, denyPaths: ['ann/key'], readOnly: true });
    expect(left()).toEqual([]);
  });

  test('with --sandbox ends the processes outside, even kept ones, and one without it ends none', async () => {
    const place = placeForTest();
    const restart = restarting(place);
    const job = `job of ${place.dir}`;
    const start = async (daemon) => (await connect(daemon)).spawn(['sh', '-c', 'sleep 600; :', job], { name: 'job' });
    await start(await restart({ waitMs: Infinity }));

    const sandboxed = await restart({ sandbox: true, waitMs: Infinity });
    expect([pidsOf(job), sandboxed.log()]).toEqual([[], expect.stringMatching(/Ended the processes.*: job/)]);
    await start(sandboxed);

    const plain = await serveAt(place, WAIT);
    await sandboxed.close();
    expect(await (await connect(plain)).processes()).toMatchObject([{ name: 'job', running: true, sandbox: true }]);
    expect([pidsOf(job).length, plain.log()]).toEqual([1, expect.not.stringContaining('Ended')]);
  });
});
