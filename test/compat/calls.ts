// The calls that fixtures/kaos-v1.json recorded, with what each gave. They use every operation but `readlink`.
import { KaosConflictError, KaosFileNotFoundError } from 'kaos-sdk/kaos';
import { expect } from 'vitest';

const all = (iterable): Promise<any[]> => Array.fromAsync(iterable);
const BYTES = new Uint8Array([0, 255, 128, 10]);
/** More than the first credit of a lane. */
const LARGE = 'x'.repeat(600_000);

async function files(kaos, dir) {
  await kaos.mkdir('src/deep', { parents: true, existOk: true });
  const { version } = await kaos.writeFile('src/é.txt', 'one\ntwo\n', { ifVersion: null });
  expect((await kaos.readFile('src/é.txt')).version).toBe(version);
  await kaos.writeFile('src/é.txt', 'one\nTwo é\n', { ifVersion: version });
  await expect(kaos.writeFile('src/é.txt', 'late', { ifVersion: version })).rejects.toThrow(KaosConflictError);
  await kaos.writeText('src/é.txt', 'three\n', { mode: 'a' });
  expect(await all(kaos.readLines('src/é.txt', { startLine: -2, maxLines: 1 }))).toEqual(['Two é\n']);

  await kaos.writeBytes('bytes', BYTES);
  expect(await all(kaos.readStream('bytes', { offset: 1, length: 2 }))).toEqual([BYTES.slice(1, 3)]);
  await kaos.writeText('large', LARGE);
  expect((await kaos.readText('large')) === LARGE).toBe(true);
  await kaos.chmod('bytes', 0o640);
  await kaos.rename('bytes', 'large', { overwrite: true });
  expect(await kaos.stat('large', { followSymlinks: false })).toMatchObject({ stMode: 0o100640, stSize: 4 });

  await kaos.symlink('../é.txt', 'src/deep/link');
  expect(await kaos.realpath('src/deep/link')).toBe(`${dir}/src/é.txt`);
  expect(await kaos.listDir('src/deep')).toEqual([{ name: 'link', type: 'symlink' }]);
  expect(await all(kaos.glob('.', '**/*.TXT', { caseSensitive: false, gitignore: true }))).toEqual([
    `${dir}/src/é.txt`,
  ]);
  const search = { glob: '*.txt', ignoreCase: true, fixed: true, context: 1, maxResults: 5 };
  expect(await all(kaos.grep('.', 'three', search))).toEqual([
    { path: `${dir}/src/é.txt`, line: 2, text: 'Two é', isMatch: false },
    { path: `${dir}/src/é.txt`, line: 3, text: 'three', isMatch: true },
  ]);

  await kaos.remove('src', { recursive: true });
  const missing = await kaos.readText('src/é.txt').catch((error) => error);
  expect(missing).toBeInstanceOf(KaosFileNotFoundError);
  expect(missing).toMatchObject({ code: 'ENOENT', path: `${dir}/src/é.txt` });
}

async function watch(kaos, dir) {
  let made: Promise<void> | undefined;
  for await (const batch of kaos.watch('.', { recursive: false, onReady: () => (made = kaos.mkdir('new')) })) {
    expect(batch).toEqual([{ type: 'create', path: `${dir}/new` }]);
    await made;
    break;
  }
}

async function commands(kaos) {
  const script = 'cat; echo "$SET ${HOME-unset}" >&2; exit 3';
  const options = { input: 'in', env: { SET: 'set', HOME: undefined }, timeoutMs: 60_000, maxOutputBytes: 100 };
  expect(await kaos.run(['sh', '-c', script], options)).toEqual({
    exitCode: 3,
    exitSignal: null,
    stdout: 'in',
    stderr: 'set unset\n',
    truncated: false,
    timedOut: false,
  });

  const terminal = await kaos.spawn(['sleep', '600'], { pty: { cols: 80, rows: 24 } });
  await terminal.resize(100, 30);
  await terminal.stdout.cancel();
  await terminal.kill('SIGKILL');
  expect([await terminal.wait(), terminal.exitSignal]).toEqual([-1, 'SIGKILL']);
  await terminal.dispose();
}

async function namedProcess(kaos, cutLink) {
  const started = await kaos.spawn(['cat'], { name: 'echo' });
  await started.dispose();
  expect(await kaos.processes()).toEqual([{ name: 'echo', pid: started.pid, running: true, exitCode: null }]);

  const attached = await kaos.attach('echo');
  await cutLink();
  const stdin = attached.stdin.getWriter();
  await stdin.write(new TextEncoder().encode('after the cut'));
  await stdin.close();
  expect(await new Response(attached.stdout).text()).toBe('after the cut');
  expect(await attached.wait()).toBe(0);
}

/** `cutLink` resolves once the link has been cut and the session has resumed. */
export async function makeCalls(kaos, cutLink) {
  expect([kaos.name, kaos.pathClass(), kaos.osEnv.osKind, kaos.features.exec]).toEqual([
    'local',
    'posix',
    'Linux',
    true,
  ]);
  await files(kaos, kaos.getcwd());
  await watch(kaos, kaos.getcwd());
  await commands(kaos);
  await namedProcess(kaos, cutLink);
  await kaos.close();
}
