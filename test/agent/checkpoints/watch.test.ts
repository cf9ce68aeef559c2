// Between a turn's commands, scans rely on a watch.
import { readdirSync, readFileSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { soon } from '../../daemon/support.ts';
import { project, trustingService } from './support.ts';
import { statusesOf } from './turns.ts';

/** Only the folder `other` hears of this. */
const throughLink = (path) => `ln ${path} other/link; echo unheard >> other/link; rm other/link`;

async function folder(files = {}, setUp = '') {
  const { dir, kaos, sh } = await project({ files: { 'src/a': '', 'src/b': '', other: null, ...files }, setUp });
  // A file as new as the last scan is read again whatever the watch says.
  await sleep(50);
  const { ask, time } = trustingService({ dir, kaos });
  const mark = (turn, next) => ask({ do: 'mark', turn, next });
  async function run(turn, command) {
    await mark(turn, 'commands');
    if (typeof command === 'string') sh(command);
    else command();
    await mark(turn, 'nothing');
  }
  const end = async (turn) => statusesOf(await ask({ do: 'list', turn, pairs: [], maxFiles: 99, maxPatchChars: 0 }));
  const inode = `ino:${statSync(join(dir, 'src')).ino.toString(16)} `;
  const isWatched = () =>
    readdirSync('/proc/self/fdinfo').some((fd) => {
      try {
        return readFileSync(`/proc/self/fdinfo/${fd}`, 'utf8').includes(inode);
      } catch {
        return false;
      }
    });
  return { dir, ask, sh, time, run, end, isWatched };
}

describe.runIf(process.platform === 'linux')('on Linux', () => {
  test("what a command writes is its turn's, and what is written between two is not", async () => {
    const { sh, run, end } = await folder();
    await run('t', 'echo 1 >> src/a');
    sh('echo mine >> src/b');
    await run('t', 'chmod +x src/a');
    expect(await end('t')).toEqual({ 'src/a': 'changed' });
  });

  test('so is a write through a hard link that was there before', async () => {
    const { run, end } = await folder({}, 'ln src/a other/a');
    await run('t', 'echo 1 >> other/a');
    expect(await end('t')).toEqual({ 'other/a': 'changed', 'src/a': 'changed' });
  });

  test('a write that the watch misses is shared by the turns that relied on it, and undone by name', async () => {
    const { ask, sh, run, end } = await folder();
    await run('idle', 'true');
    await run('writer', throughLink('src/a'));
    await run('later', 'true');
    const missed = { 'src/a': 'changed, shared' };
    expect([await end('idle'), await end('writer'), await end('later')]).toEqual([missed, missed, {}]);
    await ask({ do: 'revert', of: 'writer', isRedo: false, paths: ['src/a'] });
    expect(sh('cat src/a')).toBe('');
  });

  test("once a moment has passed, such a write is its author's", async () => {
    const { ask, sh, time, run, end } = await folder();
    await run('t', () => (sh(throughLink('src/a')), time.later()));
    sh(throughLink('src/b'));
    time.later();
    await run('t', 'rm src/b');
    expect(await end('t')).toEqual({ 'src/a': 'changed', 'src/b': 'deleted' });
    await ask({ do: 'revert', of: 't', isRedo: false });
    expect([sh('cat src/a'), sh('cat src/b')]).toEqual(['', 'unheard\n']);
  });

  test('a checkpoint that a user takes meanwhile has that write too', async () => {
    const { ask, run } = await folder();
    const before = await ask({ do: 'take' });
    await run('t', throughLink('src/a'));
    const after = await ask({ do: 'take' });
    expect(await ask({ do: 'diff', before, after })).toMatchObject([{ path: 'src/a' }]);
  });

  test('a folder whose parent was swapped is watched anew', async () => {
    const { run, end } = await folder({ 'one/in/a': '1', 'two/in/a': '2' });
    await run('t', 'mv one old; mv two one');
    await run('t', 'echo 1 >> one/in/a; mv old two');
    expect(await end('t')).toEqual({ 'one/in/a': 'changed', 'two/in/a': 'changed' });
  });

  test('nor are its new files taken for writes that the watch has missed', async () => {
    const { sh, time, run, end } = await folder({ 'one/in/a': '1', 'two/in/a': '2' });
    await run('t', 'true');
    await run('t', () => (sh('mv one old; mv two one; mv old two'), time.later()));
    expect(await end('t')).toEqual({ 'one/in/a': 'changed', 'two/in/a': 'changed' });
  });

  test("nothing is missed when a command's events overflow the system's queue", async () => {
    const { dir, sh, run, end } = await folder({ 'other/0': '', 'other/1': '' });
    const room = Number(readFileSync('/proc/sys/fs/inotify/max_queued_events', 'utf8'));
    await run('t', () => {
      for (let event = 0; event <= room; event++) utimesSync(join(dir, `other/${event % 2}`), 1, 1);
      sh('echo 1 >> src/a');
    });
    expect(await end('t')).toEqual({ 'src/a': 'changed' });
  });

  test('the watches go with the last turn', async () => {
    const { run, end, isWatched } = await folder();
    for (const turn of ['one', 'two']) await run(turn, 'true');
    await end('one');
    expect(isWatched()).toBe(true);
    await end('two');
    await soon(isWatched).toBe(false);
  });

  test('or once they have long been unused', async () => {
    const { time, run, end, isWatched } = await folder();
    await run('t', throughLink('src/a'));
    time.idle();
    await soon(isWatched).toBe(false);
    await run('t', 'echo 1 >> src/b');
    expect(await end('t')).toEqual({ 'src/a': 'changed, shared', 'src/b': 'changed' });
  });
});
