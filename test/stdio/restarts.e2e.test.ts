import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../daemon/support.ts';
import { send } from '../kaos/conformance/support.ts';
import { holdersOf, launchKeeping, placeForTest } from './support.ts';

/** The memory limit is for what users run. From source, stripping the types adds some 35 MiB to a process. */
const BUILT_DAEMON = [process.execPath, join(import.meta.dirname, '../../dist/bin/kaos-daemon.js')];
const BUILT_HOLDER = join(import.meta.dirname, '../../dist/bin/kaos-holder.js');

const MIB = 2 ** 20;
const KILLS = 10;
/** Numbers of seven digits, so that each line has eight bytes. */
const FIRST_NUMBER = 1_000_000;
const LINES_PER_PART = (5 * MIB) / 8;

/** It waits for a line of input before each part and before its exit, so that it runs through every kill. */
const PRINTER = `n=${FIRST_NUMBER}
for part in $(seq ${KILLS}); do read go; seq -f %.0f $n $((n + ${LINES_PER_PART - 1})); n=$((n + ${LINES_PER_PART})); done
read go; exit 42`;

function expectedDigest() {
  const hash = createHash('sha256');
  for (let first = FIRST_NUMBER; first < FIRST_NUMBER + KILLS * LINES_PER_PART; first += 1024) {
    hash.update(Array.from({ length: 1024 }, (_, index) => `${first + index}\n`).join(''));
  }
  return hash.digest('hex');
}

const peakMib = (pid) => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024;

test.runIf(process.platform === 'linux')(
  'through ten SIGKILLs of the daemon, a reader gets each of 50 MiB once, and the exit code, in bounded memory',
  { timeout: 240_000 },
  async () => {
    const place = placeForTest();
    const daemon = await launchKeeping({ ...place, program: BUILT_DAEMON });
    onTestFinished(daemon.stop);
    let [kaos, pid] = [await connect(daemon), daemon.pid];
    let child = await kaos.spawn(['sh', '-c', PRINTER], { name: 'build' });
    const { id } = child;
    const hash = createHash('sha256');
    const peaks: number[] = [];
    let position = 0;

    async function readUpTo(end) {
      for await (const chunk of child.stdout.values({ preventCancel: true })) {
        hash.update(chunk);
        if ((position += chunk.length) >= end) return;
      }
    }

    for (let part = 0; part < KILLS; part++) {
      await send(child, '\n');
      // Most of the part is still to be printed, or on its way, when the daemon dies.
      await readUpTo(part * 5 * MIB + 1 + part * 100_000);
      peaks.push(peakMib(pid));
      pid = await daemon.restart('SIGKILL');
      await kaos.close();
      kaos = await connect(daemon);
      child = await kaos.attach('build', { id, from: { stdout: position } });
      expect(child.offset!.stdout).toBe(position);
    }
    await send(child, '\n');
    await readUpTo(Infinity);

    expect([position, hash.digest('hex'), await child.wait()]).toEqual([50 * MIB, expectedDigest(), 42]);
    expect(Math.max(...peaks, peakMib(pid))).toBeLessThan(150);
    expect(peakMib(holdersOf(place.dir)[0])).toBeLessThan(150);
  },
);

test('a holder that no daemon joins exits, and leaves no socket', async () => {
  const { dir, home, env } = placeForTest();
  const { stdout } = await promisify(execFile)(process.execPath, [BUILT_HOLDER, dir], { env });
  expect([stdout, readdirSync(join(home, '.local/state'))]).toEqual(['listening\n', []]);
});
