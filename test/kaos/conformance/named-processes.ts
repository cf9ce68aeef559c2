import { KaosFileExistsError, KaosFileNotFoundError } from 'kaos-sdk/kaos';
import { expect } from 'vitest';
import { drainText, failure, readUntil, send, until } from './support.ts';

const listed = async (kaos, name) => (await kaos.processes()).find((entry) => entry.name === name);
const numbers = (count) => Array.from({ length: count }, (_, index) => `${index + 1}\n`).join('');

export function namedProcessCases(it) {
  it('goes on after a detach, and serves any number of clients', async (kaos) => {
    const name = 'chat';
    const first = await kaos.spawn(['sh', '-c', 'read a; echo "$a"; read b; echo "$b"; echo bye >&2; exit 5'], {
      name,
    });
    await send(first, 'one\n');
    await readUntil(first.stdout, /one\n/);
    const abandoned = failure(first.wait(), 'ECANCELED');
    await first.dispose();
    await abandoned;
    expect(await listed(kaos, name)).toEqual({ name, pid: first.pid, running: true, exitCode: null });

    const clients = [await kaos.attach(name), await kaos.attach(name)];
    await send(clients[1], 'two\n');
    await clients[0].wait();
    for (const client of [...clients, await kaos.attach(name)]) {
      expect([await drainText(client.stdout), await drainText(client.stderr), await client.wait()]).toEqual([
        'one\ntwo\n',
        'bye\n',
        5,
      ]);
    }
    expect(await listed(kaos, name)).toMatchObject({ running: false, exitCode: 5 });
  });

  it('gives a name to one live process at a time', async (kaos) => {
    const name = 'only';
    await failure(kaos.spawn(['no-such-command'], { name }), 'ENOENT');
    await failure(kaos.attach(name), 'ENOENT', KaosFileNotFoundError);
    const [child] = await Promise.all([
      kaos.spawn(['sleep', '300'], { name }),
      failure(kaos.spawn(['sleep', '300'], { name }), 'EEXIST', KaosFileExistsError),
    ]);
    await (await kaos.attach(name)).kill();
    expect(await child.wait()).toBe(-1);
    expect(await (await kaos.spawn(['true'], { name })).wait()).toBe(0);
  });

  it('gives a live reader everything, and a late one the last MiB', async (kaos) => {
    const expected = numbers(400_000);
    const live = await kaos.spawn(['seq', '400000'], { name: 'live' });
    expect((await drainText(live.stdout)) === expected).toBe(true);

    await (await kaos.spawn(['seq', '400000'], { name: 'absent' })).dispose();
    await until(async () => expect(await listed(kaos, 'absent')).toMatchObject({ running: false }));
    await until(async () =>
      expect((await drainText((await kaos.attach('absent')).stdout)) === expected.slice(-(2 ** 20))).toBe(true),
    );
  });
}
