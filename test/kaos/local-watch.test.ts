import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { plant, sh, until } from './conformance/support.ts';
import { watching } from './conformance/watch.ts';
import { localKaos } from './support.ts';

function systemWatches() {
  const infoOf = (fd) => {
    try {
      return readFileSync(`/proc/self/fdinfo/${fd}`, 'utf8');
    } catch {
      return '';
    }
  };
  return readdirSync('/proc/self/fdinfo').flatMap((fd) => infoOf(fd).match(/^inotify /gm) ?? []).length;
}

test.runIf(process.platform === 'linux')('takes one system watch a directory, and gives them back', async () => {
  const kaos = await localKaos();
  await sh(kaos, 'mkdir -p tree/a tree/b; cd tree/a; touch $(seq 500)');
  const before = systemWatches();
  const watch = await watching(kaos, 'tree');
  expect(systemWatches() - before).toBe(['parent', 'tree', 'a', 'b'].length);
  await watch.stop();
  expect(systemWatches()).toBe(before);
});

test('misses no file in folders that are made in a burst', async () => {
  const kaos = await localKaos();
  const watch = await watching(kaos, '.');
  await sh(kaos, 'for n in $(seq 60); do mkdir -p $n/a/b; echo > $n/a/b/file; done');
  await watch.sees(...Array.from({ length: 60 }, (_, n) => `create ${n + 1}/a/b/file`));
  await watch.stop();
});

test.each(['root/build', 'root'])('goes on after %s is removed and made again at once', async (folder) => {
  const kaos = await localKaos();
  await plant(kaos, { 'root/build/old': '' });
  const watch = await watching(kaos, 'root');
  rmSync(`${kaos.getcwd()}/${folder}`, { recursive: true });
  mkdirSync(`${kaos.getcwd()}/root/build`, { recursive: true });
  await watch.sees('delete root/build/old');
  writeFileSync(`${kaos.getcwd()}/root/build/new`, '');
  await watch.sees('create root/build/new');
  await watch.stop();
});

test('reports under the path that was given, and follows no link below it', async () => {
  const kaos = await localKaos();
  await plant(kaos, { 'real/': '', 'outside/': '' });
  await kaos.symlink('real', 'link');
  await kaos.symlink('../outside', 'real/out');
  const watch = await watching(kaos, 'link');
  await plant(kaos, { 'outside/file': '' });
  await plant(kaos, { 'real/file': '' });
  await until(() => expect(watch.seen).toEqual(['create link/file']));
  await watch.stop();
});
