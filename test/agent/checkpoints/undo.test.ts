// An undo loses nothing, and says what is so.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ask } from '../../../sdk/agent/checkpoints/ask.ts';
import { ofType } from '../../conversation/support.ts';
import { connect, scratch } from '../../daemon/support.ts';
import { COMMIT, onStaging, treeOf } from './support.ts';
import { calls, command, folderWithTurns } from './turns.ts';

test('a file that is saved during an undo keeps its save, and is reported as skipped', async () => {
  const { daemon, dir, sh, turn } = await folderWithTurns({ setUp: 'for n in $(seq 20); do echo old $n > $n; done' });
  const { chat, changes } = await turn([command('for n in $(seq 20); do echo new > $n; done')]);
  const ide = await connect(daemon);
  // Each save comes when the old content of its file is about to be renamed into place.
  onStaging(async (content) => {
    if (content === 'old 7\n') writeFileSync(join(dir, '7'), 'NEW\n');
    if (content === 'old 9\n') await ide.writeText('9', 'mine\n');
  });
  const { restored, skipped } = await chat.undo(changes.seq);
  expect([restored.length, skipped, sh('cat 7 8 9')]).toEqual([18, ['7', '9'], 'NEW\nold 8\nmine\n']);
});

test('a file that was moved in from where checkpoints do not look stays, unless it is named', async () => {
  const outside = scratch({ notes: 'notes' });
  const { dir, sh, turn } = await folderWithTurns({
    files: {
      '.gitignore': '.env\nprivate/\n',
      '.env': 'KEY=1',
      'private/deep/key': 'key',
      tracked: 'old',
      held: 'held',
    },
  });
  const { chat, changes } = await turn([
    command(
      `mv .env .env.local; mv private/deep/key tracked; mv ${outside}/notes .; mv held moved; echo more >> moved`,
    ),
    command('echo ,MORE=2 >> .env.local'),
  ]);
  expect(await chat.undo(changes.seq)).toMatchObject({
    restored: ['held', 'moved'],
    skipped: ['.env', 'private', '.env.local', 'notes', 'tracked'],
  });
  expect(sh('cat .env.local tracked notes held')).toBe('KEY=1,MORE=2\nkeynotesheld');
  await chat.undo(changes.seq, { paths: ['notes'] });
  expect(existsSync(join(dir, 'notes'))).toBe(false);
  await chat.redo(changes.seq);
  expect(sh('cat notes')).toBe('notes');
});

test('on a full disk each file stays whole, under some name, and a repeat puts it back', async () => {
  const { dir, sh, turn } = await folderWithTurns({
    setUp: 'seq 300000 > large; seq 200000 > old-name; echo 1 > small',
  });
  const before = treeOf(dir);
  const { chat, changes } = await turn([command('echo 1 >> large; mv old-name new-name; echo 2 > small')]);
  const after = treeOf(dir);
  const stop = onStaging((content) => content.length > 4096 && 'ENOSPC');
  expect(await chat.undo(changes.seq)).toMatchObject({
    restored: ['small'],
    skipped: ['large', 'new-name', 'old-name'],
  });
  expect(treeOf(dir)).toEqual({ ...after, small: before['small'] });
  stop();
  expect(await chat.undo(changes.seq)).toMatchObject({
    restored: ['large', 'new-name', 'old-name', 'small'],
    skipped: [],
  });
  expect(sh('ls -A')).toBe('large\nold-name\nsmall\n');
  expect(treeOf(dir)).toEqual(before);
});

test('what changed and is not held is named, and what did not change is not', async () => {
  const { turn } = await folderWithTurns({
    files: {
      '.gitignore': '.env*\nprivate/\n',
      '.env': '1',
      '.env.old': '1',
      'private/key': '1',
      a: 'a',
      'sub/b': 'b',
    },
    setUp: `(cd sub; git init -q; ${COMMIT}); git init -q; (${COMMIT}) 2>/dev/null; dd if=/dev/null of=large bs=1 seek=40000000 2>/dev/null`,
  });
  async function run(reply) {
    const { chat, changes } = await turn([reply]);
    const { restored, skipped } = await chat.undo(changes.seq);
    expect(skipped).toEqual(changes.others);
    return [restored, changes.others];
  }
  expect(await run(command('touch a; git status; git -C sub status'))).toEqual([[], []]);
  expect(await run(command('echo 2 > .env; rm .env.old; echo 2 > private/key; echo >> large'))).toEqual([
    [],
    ['.env', '.env.old', 'large', 'private'],
  ]);
  expect(await run(command('git mv a c'))).toEqual([['a', 'c'], ['.git']]);
  expect(await run(command('git -c user.name=test -c user.email=test@localhost commit -qm second'))).toEqual([
    [],
    ['.git'],
  ]);
  expect(await run(command('echo 2 > sub/b'))).toEqual([['sub/b'], []]);
  expect(await run(calls('write', { path: 'sub/new', content: '' }))).toEqual([['sub/new'], []]);
});

test('an undo whose host was killed is reported in full by its repeat, and the model is told', async () => {
  const folder = await folderWithTurns({ files: { a: 'old', b: 'old' } });
  const { changes } = await folder.turn([command('echo new | tee a b')]);
  // The machine has done its part, and no entry was stored.
  await ask(await connect(folder.daemon), { do: 'revert', of: changes.tracked, isRedo: false });
  await folder.startHost();

  const chat = await folder.open('chat');
  const entry = await chat.undo(changes.seq);
  expect(entry).toMatchObject({ restored: ['a', 'b'], skipped: [] });
  expect(await chat.undo(changes.seq)).toEqual(entry);
  await chat.redo(changes.seq);
  const { requests } = await folder.turn([]);
  expect(JSON.stringify(requests[0].history)).toMatch(
    /I undid the edits [^"]*a, b.*I brought back the edits [^"]*a, b/,
  );

  const copy = await folder.open('copy');
  await copy.import(await chat.export());
  expect(copy.state.entries[ofType(copy.state, 'redo')[0].of - 1].type).toBe('changes');
});

test('a redo names only the files that were undone', async () => {
  const { sh, turn } = await folderWithTurns({ files: { a: 'old', b: 'old', c: 'old' } });
  const { chat, changes } = await turn([command('echo new | tee a b c')]);
  sh('echo mine > c');
  await chat.undo(changes.seq, { paths: ['b', 'c'] });
  const entry = await chat.redo(changes.seq);
  expect(entry).toMatchObject({ restored: ['b'], skipped: [] });
  expect(await chat.redo(changes.seq)).toEqual(entry);
});

test('an undo calls off a merge that its turn began, and no other', async () => {
  const commit = (file) => `echo ${file} > ${file}; ${COMMIT}`;
  const { dir, sh, turn } = await folderWithTurns({
    setUp: `git init -qb main; git config user.name a; git config user.email a@b; ${commit('a')}
      git checkout -qb other; ${commit('theirs')}; git checkout -q main; ${commit('ours')}`,
  });
  async function isMergingAfterUndo(line) {
    const { chat, changes } = await turn([command(line)]);
    expect((await chat.undo(changes.seq)).restored).toEqual(['theirs']);
    return existsSync(join(dir, '.git/MERGE_HEAD'));
  }
  expect(await isMergingAfterUndo('git merge --no-commit other')).toBe(false);
  sh('git reset -q; git merge --no-commit other 2>&1; touch -t 200001010000 .git/MERGE_HEAD');
  expect(await isMergingAfterUndo('echo more >> theirs; git add theirs')).toBe(true);
});

test('a turn that was rightly skipped can be undone once the turn after it is', async () => {
  const { sh, turn } = await folderWithTurns({ files: { a: '0\n' } });
  const { chat, changes: first } = await turn([command('echo 1 > a')]);
  const { changes: second } = await turn([command('echo 2 > a')]);
  expect(await chat.undo(first.seq)).toMatchObject({ restored: [], skipped: ['a'] });
  await chat.undo(second.seq);
  expect(await chat.undo(first.seq)).toMatchObject({ restored: ['a'], skipped: [] });
  expect(sh('cat a')).toBe('0\n');
});

test('an install with no .gitignore does not crowd out the patch of package.json', async () => {
  const { turn } = await folderWithTurns({ files: { 'package.json': '{}\n' } });
  const install = 'mkdir node_modules; for n in $(seq 120); do printf "%010000d\\n" $n > node_modules/$n.js; done';
  const { changes } = await turn([command(`${install}; echo '{"a":1}' > package.json`)]);
  expect(changes.edits.filter(({ patch }) => !patch).length).toBeGreaterThan(0);
  expect(changes.edits.at(-1)).toMatchObject({ path: 'package.json', patch: expect.stringContaining('+{"a":1}') });
});

test('a private folder comes back private, and a folder gets its mode back', async () => {
  const { dir, turn } = await folderWithTurns({
    files: { 'keys/deep/id': 'key', 'opened/id': 'key' },
    setUp: 'chmod 700 keys opened; chmod 750 keys/deep',
  });
  const before = treeOf(dir);
  const { chat, changes } = await turn([command('rm -r keys; chmod 755 opened')]);
  const after = treeOf(dir);
  let folderAtWrite;
  onStaging(() => void (folderAtWrite = treeOf(dir).keys));
  await chat.undo(changes.seq);
  expect([treeOf(dir), folderAtWrite]).toEqual([before, 'folder 700']);
  await chat.redo(changes.seq);
  expect(treeOf(dir)).toEqual(after);
});

test('a folder that changed while the turn had it ignored is named', async () => {
  const { turn } = await folderWithTurns({ files: { '.gitignore': '', 'old/a': '' } });
  const lines = ['printf "new/\\nold/\\n" > .gitignore', 'mkdir new; touch new/a; rm -r old', ': > .gitignore'];
  const { changes } = await turn(lines.map((line) => command(line)));
  expect([changes.edits, changes.others]).toEqual([[], ['new', 'old']]);
});

test.each([
  ['a command', command('echo 1 > later')],
  ['a write', calls('write', { path: 'later', content: '' })],
  ['its end', 'Done.'],
])('a turn whose store is removed before %s says that its list is incomplete', async (_, next) => {
  const { sh, stores, turn } = await folderWithTurns();
  const { changes } = await turn([command('echo 1 > earlier'), () => (sh(`rm -r ${stores}`), next)]);
  expect(changes.unseen).toContain('checkpoints are gone');
});
