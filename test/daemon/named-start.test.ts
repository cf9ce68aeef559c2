import { createKaos, RemoteKaos } from 'kaos-sdk/kaos';
import { LocalKaos, startDaemon } from 'kaos-sdk/node';
import { expect, onTestFinished, test } from 'vitest';
import { backendOf } from '../../sdk/kaos/create-kaos.ts';
import { soon } from './support.ts';

test('a named process outlives a client that goes away while it starts', async () => {
  const local = await LocalKaos.create();
  const backend = backendOf(local);
  const [arrived, released] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  async function spawn(args, options) {
    arrived.resolve();
    await released.promise;
    return backend.spawn(args, options);
  }
  const token = 'a-secret-for-this-test';
  const daemon = await startDaemon({ kaos: createKaos({ ...backend, spawn }), token, port: 0, log() {} });
  onTestFinished(() => daemon.close().then(() => local.close()));

  const first = await RemoteKaos.connect({ url: daemon.ws, token });
  const starting = first.spawn(['cat'], { name: 'job' }).catch(({ code }) => code);
  await arrived.promise;
  await first.close();
  expect(await starting).toBe('ECONNLOST');
  // By the time of its welcome, the daemon has heard the goodbye.
  const second = await RemoteKaos.connect({ url: daemon.ws, token });
  onTestFinished(() => second.close());
  released.resolve();
  await soon(() => second.processes()).toMatchObject([{ name: 'job', running: true }]);
});
