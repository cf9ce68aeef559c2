// fixtures/kaos-v1.json is what the client and the daemon of 0.1.0 said to each other, less ACK and CREDIT, with
// neighbouring DATA joined and the machine's own facts replaced. It is never recorded again.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { RemoteKaos } from 'kaos-sdk/kaos';
import { onTestFinished, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { daemonForTest } from '../daemon/support.ts';
import { makeCalls } from './calls.ts';
import stored from './fixtures/credentials-v1.json' with { type: 'json' };
import { Player } from './player.ts';

const RECORDING = readFileSync(new URL('fixtures/kaos-v1.json', import.meta.url), 'utf8');
const RECORDED_DIR = '/srv/app';

test("today's daemon answers the recorded client", async () => {
  const { ws, dir } = await daemonForTest({ token: stored.secretFile.text.trim() });
  await new Player().play(JSON.parse(RECORDING.replaceAll(RECORDED_DIR, dir)), 'client', async (onMessage) => {
    const socket = new WebSocket(ws).on('message', onMessage);
    await once(socket, 'open');
    return socket;
  });
});

test("today's client works with the recorded daemon", async () => {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  onTestFinished(() => server.close());
  await once(server, 'listening');
  const played = new Player().play(
    JSON.parse(RECORDING),
    'daemon',
    (onMessage) =>
      new Promise((resolve) => server.once('connection', (socket) => resolve(socket.on('message', onMessage)))),
  );

  async function client() {
    const url = `ws://127.0.0.1:${(server.address() as any).port}/kaos`;
    const kaos = await RemoteKaos.connect({ url, token: stored.fullToken });
    onTestFinished(() => kaos.close());
    // The player cuts the link where the recording says so.
    const resumed = new Promise((resolve) => kaos.onStateChange((state) => state === 'connected' && resolve(state)));
    await makeCalls(kaos, () => resumed);
  }
  await Promise.all([played, client()]);
});
