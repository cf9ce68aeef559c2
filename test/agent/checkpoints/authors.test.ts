// A turn's changes are its own.
import { expect, onTestFinished, test, vi } from 'vitest';
import { localDisk } from '../../../agent-daemon/backends/local/disk/disk.ts';
import { ask } from '../../../sdk/agent/checkpoints/ask.ts';
import { CheckpointService } from '../../../sdk/agent/checkpoints/service.ts';
import { connect, soon } from '../../daemon/support.ts';
import startSshd from '../../support/fixtures/sshd.ts';
import { project } from './support.ts';
import { calls, command, folderWithTurns, statusesOf } from './turns.ts';

test("what an editor saves while the model replies is not the turn's, even in a file that the turn changes", async () => {
  const { sh, turn } = await folderWithTurns({ files: { both: '1\n', saved: 'old\n' } });
  const { chat, changes } = await turn([
    command('echo 1 > own'),
    () => (sh('echo mine > saved; echo mine > made; echo mine >> both'), command('echo turn >> both')),
  ]);
  expect(statusesOf(changes)).toEqual({ both: 'changed', own: 'added' });
  expect(await chat.undo(changes.seq)).toMatchObject({ restored: ['both', 'own'], skipped: [] });
  expect(sh('ls; cat both made saved')).toBe('both\nmade\nsaved\n1\nmine\nmine\nmine\n');
  expect(await chat.redo(changes.seq)).toMatchObject({ type: 'redo', restored: ['both', 'own'], skipped: [] });
  expect(sh('cat both own')).toBe('1\nmine\nturn\n1\n');
});

test("what an editor saves before a file tool's call is not the turn's, in that file or in any other", async () => {
  const { sh, turn } = await folderWithTurns({ files: { 'src/both': '1\n', 'src/saved': '', 'gone/a': '' } });
  const { chat, changes } = await turn([
    calls('write', { path: 'own/new', content: '' }),
    () => (sh('echo mine | tee -a src/*'), calls('edit', { path: 'src/both', oldText: '1', newText: '2' })),
    () => (sh('rm -r gone'), calls('write', { path: 'gone', content: '' })),
    command('true'),
  ]);
  expect(statusesOf(changes)).toEqual({ gone: 'added', 'own/new': 'added', 'src/both': 'changed' });
  expect(await chat.undo(changes.seq)).toMatchObject({ skipped: [] });
  expect(sh('ls; cat src/*')).toBe('src\n1\nmine\nmine\n');
});

test('after a crash in a write, only the paths that the turn has claimed may be its own', async () => {
  const { daemon, sh } = await folderWithTurns({ files: { claimed: '1\n', other: '' } });
  const kaos = await connect(daemon);
  await ask(kaos, { do: 'mark', turn: 't', next: 'writes' });
  sh('echo mine | tee -a claimed other');
  await ask(kaos, { do: 'claim', turn: 't', paths: [`${daemon.dir}/claimed`], isTree: false });
  sh('echo turn >> claimed');
  await daemon.restart();
  const limits = { maxFiles: 10, maxPatchChars: 1000 };
  const { edits } = await ask(await connect(daemon), { do: 'list', turn: 't', pairs: [], ...limits });
  expect(edits).toMatchObject([{ path: 'claimed', shared: true, patch: expect.stringContaining(' mine\n+turn') }]);
});

test("what a client changes while a command runs is not the turn's, and what both change is shared", async () => {
  const { daemon, sh, begin, gate } = await folderWithTurns({ files: { saved: '', 'old/a': '', removed: '' } });
  const { line, reached, open } = gate();
  const { chat, done } = await begin([command(`echo 1 > own; ${line}; echo turn >> both`)]);
  await reached();
  const ide = await connect(daemon);
  for (const path of ['saved', 'made', 'both']) await ide.writeText(path, 'mine\n');
  await ide.rename('old', 'new');
  await ide.remove('removed');
  const upload = new TransformStream();
  const uploading = ide.writeFile('upload', upload.readable);
  const writer = upload.writable.getWriter();
  await writer.write(new Uint8Array(10));
  await soon(() => sh('ls -A')).toContain('.kaos-');
  open();

  const changes = await done();
  await Promise.all([writer.close(), uploading]);
  expect([statusesOf(changes), changes.others]).toEqual([{ both: 'added, shared', own: 'added' }, []]);
  expect(await chat.undo(changes.seq)).toMatchObject({ restored: ['own'], skipped: ['both'] });
  expect(sh('ls; cat saved')).toBe('both\nmade\nnew\nsaved\nupload\nmine\n');
});

test("what changes while another client's command runs is shared, unless that is a server from before", async () => {
  const { daemon, sh, begin, gate } = await folderWithTurns({ files: { a: '', b: '', c: '' } });
  const user = await connect(daemon);
  await user.spawn(['sleep', '600']);
  const { line, reached, open } = gate();
  const { chat, done } = await begin([
    command(`echo T | tee a > early; ${line}; mkdir n; echo T > n/late; echo T >> b`),
  ]);
  await reached();
  await user.writeText('a', `${await user.readText('a')}U\n`);
  await (await user.spawn(['rm', 'c'])).wait();
  await user.run(['sh', '-c', 'echo mine > notes; echo U >> b']);
  open();
  const { seq, ...changes } = await done();
  expect(statusesOf(changes)).toMatchObject({ a: 'changed, shared', early: 'added', notes: 'added, shared' });
  expect(await chat.undo(seq, { paths: ['n/'] })).toMatchObject({ restored: ['n/late'], skipped: [] });
  expect((await chat.undo(seq)).skipped).toEqual(['a', 'b', 'c', 'notes']);
  expect(sh('ls; cat a b')).toBe('a\nb\nnotes\nT\nU\nU\n');
});

test('a command that says it only reads puts no change of a turn in doubt', async () => {
  const { daemon, begin, gate } = await folderWithTurns();
  const user = await connect(daemon);
  const { line, reached, open } = gate();
  const { done } = await begin([command(`${line}; echo T > late`)]);
  await reached();
  const wait = 'until [ -e late ]; do sleep 0.01; done';
  const look = await user.spawn(['sh', '-c', wait], { env: { KAOS_READS_ONLY: '1' } });
  open();
  await look.wait();
  expect(statusesOf(await done())).toEqual({ late: 'added' });
});

test("of turns at once, each has its tools' edits, and what their commands did meanwhile is undone only by name", async () => {
  const { sh, begin, turn, gate } = await folderWithTurns();
  const { line, reached, open } = gate();
  const slow = await begin([command(`echo 1 > early; ${line}; echo 1 > late`)], 'slow');
  await reached();
  const ids = ['a', 'b', 'c', 'd'];
  const writers = await Promise.all(ids.map((id) => turn([calls('write', { path: `src/${id}`, content: id })], id)));
  expect(writers.map(({ changes }) => statusesOf(changes))).toEqual(ids.map((id) => ({ [`src/${id}`]: 'added' })));
  const quick = await turn([command('echo 1 > either')], 'quick');
  open();
  const changes = await slow.done();
  expect(statusesOf(quick.changes)).toEqual({ either: 'added, shared' });
  expect(statusesOf(changes)).toEqual({ early: 'added', either: 'added, shared', late: 'added' });

  expect(await slow.chat.undo(changes.seq)).toMatchObject({ restored: ['early', 'late'], skipped: ['either'] });
  expect(sh('ls . src')).toBe('.:\neither\nsrc\n\nsrc:\na\nb\nc\nd\n');
  const {
    chat,
    changes: { seq },
  } = quick;
  await expect(chat.undo(seq, { paths: ['src/a'] })).rejects.toMatchObject({
    status: 400,
    message: expect.stringMatching(/src\/a/),
  });
  expect(await chat.undo(seq, { paths: ['either'] })).toMatchObject({ restored: ['either'], skipped: [] });
  expect(sh('ls')).toBe('src\n');
  expect(await chat.redo(seq)).toMatchObject({ restored: ['either'], skipped: [] });
});

test.runIf(process.platform === 'linux')("what a detached child writes as it is stopped is the turn's", async () => {
  const { sh, begin, gate } = await folderWithTurns();
  const { line, reached } = gate();
  const child = `trap "sleep 0.3; echo bye >> log; exit" TERM; echo hello > log; ${line}`;
  const { chat, done } = await begin([command(`setsid sh -c '${child}' >/dev/null 2>&1 & wait`)]);
  await reached();
  await chat.stop();
  const { seq, edits } = await done();
  expect(edits).toMatchObject([{ path: 'log', patch: expect.stringContaining('+hello\n+bye\n') }]);
  expect([(await chat.undo(seq)).skipped, sh('ls')]).toEqual([[], '']);
});

test("what is saved while a first checkpoint reads many files is not the turn's", async () => {
  const { dir, kaos, sh } = await project({ setUp: 'touch $(seq 300)' });
  const disk = localDisk(dir);
  const saves = ['echo mine > 1'];
  const read = (files, addition) => disk.read(files, addition).finally(() => sh(saves.pop() ?? ''));
  const service = new CheckpointService(kaos, { openDisk: async () => ({ ...disk, read }) });
  const serve = (request) => service.serve(dir, JSON.stringify({ ...request, turn: 't' }));
  await serve({ do: 'mark', next: 'commands' });
  sh('echo turn > 2');
  expect(statusesOf((await serve({ do: 'list', pairs: [], maxFiles: 9, maxPatchChars: 0 })) as any)).toEqual({
    2: 'changed',
  });
});

test('a job counts as a command while its turn runs', async () => {
  const { sh, turn, gate } = await folderWithTurns();
  const [first, second] = [gate('first'), gate('second')];
  const { changes } = await turn([
    command(`echo started; ${first.line}; echo 1 > by-job; ${second.line}`, { background: 'job' }),
    async () => (first.open(), await second.reached(), 'Done.'),
  ]);
  second.open();
  expect([statusesOf(changes), sh('ls')]).toEqual([{ 'by-job': 'added' }, 'by-job\n']);
});

test.each([
  ['its host restarts while it runs', 'added', ({ startHost }) => startHost()],
  [
    'it ends while no host is there',
    'added, shared',
    async ({ closeHost, startHost, daemon }, open) => {
      await closeHost();
      open();
      const kaos = await connect(daemon);
      await soon(async () => (await kaos.processes()).some(({ running }) => running)).toBe(false);
      await startHost();
    },
  ],
  [
    'its daemon restarts',
    'added, shared',
    async ({ closeHost, startHost, daemon }) => {
      await closeHost();
      await daemon.restart();
      await startHost();
    },
  ],
])("where %s, a command's file is %s", async (_, status, interrupt) => {
  const folder = await folderWithTurns();
  const { line, reached, open } = folder.gate();
  const { done } = await folder.begin([command('echo 1 > earlier'), command(`echo 1 > file; ${line}`)]);
  await reached();
  const attach = vi.spyOn(Object.getPrototypeOf((await connect(folder.daemon)).withCwd('.')), 'attach');
  onTestFinished(() => attach.mockRestore());
  await interrupt(folder, open);
  // The next host must have looked for the command before it ends.
  await soon(() => attach.mock.calls.length).toBeGreaterThan(0);
  open();
  expect(statusesOf(await done())).toEqual({ earlier: 'added', file: status });
});

test('a daemon with --ssh tells them apart too', async () => {
  const sshd = await startSshd();
  onTestFinished(sshd.stop);
  const { daemon, sh, begin, gate } = await folderWithTurns({ ssh: sshd.value.options, files: { own: 'old\n' } });
  const { line, reached, open } = gate();
  const { chat, done } = await begin([command(`echo new > own; ${line}`)]);
  await reached();
  await (await connect(daemon)).writeText('saved', 'mine\n');
  open();
  const changes = await done();
  expect(statusesOf(changes)).toEqual({ own: 'changed' });
  expect(await chat.undo(changes.seq)).toMatchObject({ restored: ['own'], skipped: [] });
  expect(sh('cat own saved')).toBe('old\nmine\n');
});
