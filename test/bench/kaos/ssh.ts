import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { SSHKaos } from 'kaos-sdk/node';
import startSshd from '../../support/fixtures/sshd.ts';
import { listed, report } from '../report.ts';
import { MIB, mibPerSecond, race } from '../rounds.ts';
import { dir, randomFile, startServer } from './servers.ts';
import { assertChunks, chunksOf, kaosTransfers } from './transfers.ts';

const sshd = await startSshd();
try {
  const flags = ['-F', sshd.value.configFile, '-S', join(dir, 'control')];
  const master = await startServer(['ssh', ...flags, '-M', 'box', 'echo ready; cat'], /ready/);
  const kaos = await SSHKaos.create(sshd.value.options);
  async function openSsh(...command: string[]) {
    const child = spawn('ssh', [...flags, 'box', ...command], {
      stdio: ['ignore', 'pipe', 'inherit'],
      env: { PATH: process.env.PATH },
    });
    const [chunks, [exitCode]] = await Promise.all([chunksOf(child.stdout), once(child, 'close')]);
    return { chunks, exitCode };
  }

  const runs = await race(
    { kaos: () => kaos.run(['true']), OpenSSH: () => openSsh('true') },
    ({ exitCode }) => assert.equal(exitCode, 0),
    { rounds: 51, warmUps: 10 },
  );
  report('over SSH: true', runs.kaos / runs.OpenSSH, '× OpenSSH', { atMost: 1, beside: listed(runs, ' ms') });

  const { path, data } = randomFile('large', 64 * MIB);
  const cats = await race(
    { kaos: () => kaosTransfers(kaos).stdout(path), OpenSSH: async () => (await openSsh('cat', path)).chunks },
    (chunks, who) => assertChunks(chunks, data, who),
  );
  const beside = listed(cats, ' MiB/s', (ms) => mibPerSecond(data.length, ms));
  report('over SSH: cat of 64 MiB', cats.kaos / cats.OpenSSH, '× OpenSSH', { atMost: 1, beside });
  await kaos.close();
  await master.stop();
} finally {
  await sshd.stop();
}
