import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { RemoteKaos } from 'kaos-sdk/kaos';
import { report, rounded } from '../report.ts';
import { median, MIB, mibPerSecond, percentile, race } from '../rounds.ts';
import { randomFile, startDaemon } from './servers.ts';
import { slowLink } from './slow-link.ts';
import { assertChunks } from './transfers.ts';

const daemon = await startDaemon();
const connectOver = async (link) => RemoteKaos.connect({ url: await slowLink(daemon.url, link), token: daemon.token });

// Each read is the first on its connection, so the figure includes the growing of the windows.
const large = randomFile('large', 64 * MIB);
const fresh = await Promise.all(Array.from({ length: 6 }, () => connectOver({ roundTripMs: 50 })));
const unused = [...fresh];
const { ms } = await race(
  { ms: () => unused.pop()!.readBytes(large.path) },
  (bytes) => assertChunks([bytes], large.data, 'kaos'),
  { rounds: 5, warmUps: 1 },
);
report('read 64 MiB, 50 ms round trip', mibPerSecond(large.data.length, ms), 'MiB/s', { atLeast: 50 });
for (const kaos of fresh) await kaos.close();

const bytesPerMs = 10_000 / 8;
const kaos = await connectOver({ roundTripMs: 50, bytesPerMs });
const terminal = await kaos.spawn(['cat'], { pty: { cols: 80, rows: 24 } });
const [keyboard, screen] = [terminal.stdin.getWriter(), terminal.stdout.getReader()];
const download = randomFile('download', 16 * MIB);
const start = performance.now();
let downloadMs = 0;
const downloaded = kaos.readBytes(download.path).finally(() => (downloadMs = performance.now() - start));
const echoes: number[] = [];
while (!downloadMs) {
  const pressed = performance.now();
  await keyboard.write(new Uint8Array([97]));
  assert.deepEqual([...(await screen.read()).value!], [97]);
  echoes.push(performance.now() - pressed);
  await sleep(30);
}
assertChunks([await downloaded], download.data, 'kaos');
const beside = `median ${rounded(median(echoes))} ms, ${echoes.length} keys`;
report('10 Mbit/s, 50 ms: p95 echo during a download', percentile(echoes, 0.95), 'ms', { atMost: 300, beside });
report('10 Mbit/s, 50 ms: the download gets', (100 * download.data.length) / downloadMs / bytesPerMs, '% of link', {
  atLeast: 80,
});

await kaos.close();
await daemon.stop();
