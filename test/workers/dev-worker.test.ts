import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from './support.ts';

test('dev:worker prints a link to a box on DIR, and leaves nothing running', { timeout: 120_000 }, async () => {
  const scratch = mkdtempSync(join(tmpdir(), 'kaos-dev-'));
  mkdirSync(join(scratch, 'project'));
  writeFileSync(join(scratch, 'project/a.txt'), 'here');
  const env = { PATH: process.env.PATH, HOME: scratch, TMPDIR: scratch, INIT_CWD: scratch, KAOS_SECRET: 'a $ecret' };
  const child = spawn(process.execPath, ['scripts/dev-worker.ts', 'project', '--port', '0'], { env });
  const closed = once(child, 'close');
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  onTestFinished(async () => {
    child.kill();
    await closed;
    rmSync(scratch, { recursive: true, force: true });
  });

  const LINK = /(http:\S+\/box\/dev\/)#token=(\S+)\n/;
  await expect.poll(() => output, { timeout: 90_000 }).toMatch(LINK);
  const [, page, token] = LINK.exec(output);
  expect(await (await fetch(page)).text()).toContain('<script');
  const kaos = await connect(`${page.replace('http', 'ws')}kaos`, token);
  expect((await kaos.run(['sh', '-c', 'cat a.txt; echo "$KAOS_SECRET"'])).stdout).toBe('here\n');
  const daemonPid = Number((await kaos.run(['sh', '-c', 'echo $PPID'])).stdout);
  await kaos.close();

  child.kill('SIGINT');
  expect(await closed).toEqual([0, null]);
  expect(() => process.kill(daemonPid, 0)).toThrow('ESRCH');
  await expect(fetch(page)).rejects.toThrow('fetch failed');
  expect(readdirSync(scratch).filter((name) => name.startsWith('kaos-dev-worker-'))).toEqual([]);
});
