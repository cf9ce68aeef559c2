import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { SSHKaos } from 'kaos-sdk/node';
import { conformance } from '../kaos/conformance/index.ts';
import start from '../support/fixtures/sshd.ts';

conformance(
  'SSHKaos',
  async () => {
    const { value, stop } = await start();
    mkdirSync(join(value.home, 'work'));
    const kaos = await SSHKaos.create({ ...value.options, cwd: 'work' });
    return { kaos, stop: () => kaos.close().finally(stop) };
  },
  { ssh: true },
);
