import { join } from 'node:path';
import { build } from 'esbuild';
import { chromium } from 'playwright';
import { CHROMIUM_ARGS, findChromium } from '../../../scripts/programs.ts';
import startWorker from '../../support/fixtures/worker.ts';
import { listed, report } from '../report.ts';
import { MIB, mibPerSecond } from '../rounds.ts';
import { dir, randomFile, startDaemon, startFloor } from './servers.ts';

const SIZES = { read: 16 * MIB, stdout: 64 * MIB, upload: 64 * MIB };

const [daemon, floor, worker] = [await startDaemon(), await startFloor(), await startWorker()];
const browser = await chromium.launch({ executablePath: findChromium(), args: CHROMIUM_ARGS });
try {
  const box = await worker.actions.addBox('bench', { dir } as any);
  const entryPoints = [join(import.meta.dirname, 'page.ts')];
  const { outputFiles } = await build({ entryPoints, bundle: true, globalName: 'bench', write: false });
  const page = await browser.newPage({ bypassCSP: true });
  await page.goto(new URL('/healthz', daemon.url.replace('ws', 'http')).href);
  await page.addScriptTag({ content: outputFiles[0]!.text });
  const figures = await page.evaluate((settings) => globalThis['bench'].measure(settings), {
    direct: { url: daemon.url, token: daemon.token },
    relayed: { url: box.ws, token: box.token },
    floorUrl: floor.url,
    files: { read: randomFile('read', SIZES.read).path, stdout: randomFile('stdout', SIZES.stdout).path },
    target: join(dir, 'uploaded'),
  });
  for (const [job, ms] of Object.entries<any>(figures)) {
    const beside = listed(ms, ' MiB/s', (each) => mibPerSecond(SIZES[job], each));
    report(`from Chromium: ${job}, ${SIZES[job] / MIB} MiB`, (100 * ms['bare ws']) / ms.direct, '% of ws', { beside });
  }
} finally {
  await browser.close();
  await Promise.all([daemon.stop(), floor.stop(), worker.stop()]);
}
