// Every other run of this suite is on Node 24, from source, with every optional dependency.
import { RemoteKaos } from 'kaos-sdk/kaos';
import { beforeEach, describe } from 'vitest';
import { conformance } from '../kaos/conformance/index.ts';
import startSshd from '../support/fixtures/sshd.ts';
import { binOf, installConsumer, newFolder, onNode, SECRET, serve, tarball } from './support.ts';

const user = onNode(20);

async function connect(npmFlags, daemonFlags = []) {
  const project = await installConsumer('node', user, tarball, ...npmFlags);
  const daemon = await serve([binOf(project), ...daemonFlags], user.env, newFolder());
  const kaos = await RemoteKaos.connect({ url: daemon.ws, token: SECRET });
  return { kaos, stop: () => kaos.close().then(daemon.stop) };
}

conformance('the installed daemon on Node 20', () => connect([]));

describe('without optional dependencies', () => {
  beforeEach(({ task, skip }) => skip(task.suite!.name === 'terminals', 'there are none, as installed.test.ts checks'));
  conformance('the installed daemon on Node 20', () => connect(['--omit=optional']));
});

conformance(
  'the installed daemon on Node 20, with --ssh',
  async () => {
    const sshd = await startSshd();
    const { kaos, stop } = await connect([], [newFolder(), ...sshd.value.daemonArgs]);
    return { kaos, stop: () => stop().then(sshd.stop) };
  },
  { ssh: true },
);
