import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { backendOf } from '../../sdk/kaos/create-kaos.ts';
import { bash, call, clientOf, idle, MODEL, ofType, reasons, soon, tokenOf, write } from '../conversation/support.ts';
import { connect } from '../daemon/support.ts';
import { onLinux, sandboxesOf } from '../sandbox/support.ts';
import { placeForTest } from '../stdio/support.ts';
import { pidsOf } from '../support/processes.ts';
import { checkoutsUnder, enter, filesOn, serveRepository, sh, usersState } from './support.ts';

onLinux("a workspace's branch", () => {
  test("gets its user's edits between turns on request, and is listed with how its turn ended", async () => {
    const box = await serveRepository();
    const chat = await box.open('fix', { branch: 'fix-42' }, { approval: 'ask' });
    box.model.script([bash('true')]);
    await chat.send('Do it.');
    await expect(chat.save()).rejects.toMatchObject({ status: 409, message: expect.stringContaining('under way') });
    await chat.stop();
    const { at } = ofType(await idle(chat), 'turn.done')[0];

    await sh(await enter(box, 'fix'), 'echo d > mine.txt');
    const saved = await chat.save();
    expect(saved).toEqual({ branch: 'fix-42', commit: box.git('rev-parse', 'fix-42') });
    expect(filesOn(box.git, 'fix-42')).toEqual(['a.txt', 'mine.txt']);
    expect(await chat.save()).toEqual(saved);
    expect(ofType(chat.state, 'branch')).toMatchObject([saved]);
    expect(await box.conversations.list()).toMatchObject([{ lastTurn: { reason: 'aborted', at } }]);

    const plain = await box.conversations.open('plain', MODEL);
    await expect(plain.save()).rejects.toMatchObject({ status: 409, message: expect.stringContaining('no workspace') });
  });

  test('has the work of each turn, of its user and of an undo, and outlasts the conversation', async () => {
    const box = await serveRepository();
    const { git } = box;
    git('config', 'user.name', 'Ada');
    const before = usersState(git);
    const chat = await box.open('fix', { branch: 'fix-42' }, { title: 'Fix the form' });
    const first = await box.turn(chat, bash('echo b > b.txt; git add .; git commit -qm Mine; echo c > c.txt'));
    expect(first).toMatchObject({ branch: 'fix-42', commit: git('rev-parse', 'fix-42') });
    expect(git('log', '--format=%an: %s', 'main..fix-42')).toBe('Ada: Fix the form\nAda: Mine');

    const kaos = await enter(box, 'fix');
    expect(await sh(kaos, 'git status -s; echo d > mine.txt')).toBe('');
    const second = await box.turn(chat, write('e.txt', 'e'), { error: { status: 400 } });
    expect(reasons(chat.state)).toEqual(['completed', 'error']);
    expect(filesOn(git, 'fix-42')).toEqual(['a.txt', 'b.txt', 'c.txt', 'e.txt', 'mine.txt']);
    await chat.undo(second.seq);
    expect(filesOn(git, 'fix-42')).toEqual(['a.txt', 'b.txt', 'c.txt', 'mine.txt']);
    await soon(() => ofType(chat.state, 'branch')).toMatchObject([{ commit: git('rev-parse', 'fix-42') }]);
    await chat.redo(second.seq);
    expect(filesOn(git, 'fix-42')).toContain('e.txt');
    expect(await box.conversations.list()).toMatchObject([
      { branch: 'fix-42', spend: { cost: chat.state.spend.cost } },
    ]);

    await box.conversations.import('copy', await chat.export());
    const copy = await box.conversations.open('copy');
    expect([copy.state.settings!.workspace, copy.state.branch]).toEqual([undefined, undefined]);

    await sh(kaos, 'echo f > last.txt; sleep 7654.3 >/dev/null 2>&1 &');
    await box.conversations.delete('fix');
    expect(filesOn(git, 'fix-42')).toContain('last.txt');
    expect([checkoutsUnder(box.home), sandboxesOf(kaos.getcwd()), pidsOf('sleep 7654.3')]).toEqual([[], [], []]);
    expect([usersState(git, /fix-42/), git('for-each-ref', 'refs/kaos')]).toEqual([before, '']);
  });

  test('a client that stays connected starts nothing in a deleted workspace, and is told that it is gone', async () => {
    const box = await serveRepository();
    await box.make('one');
    const kaos = await enter(box, 'one');
    const gone = { code: 'ENOENT', message: 'The workspace "one" is gone: it was deleted.' };
    // It ends with its sandbox.
    const start = async () => (await kaos.spawn(['sleep', '7654.6'])).wait().catch(() => {});
    const calls = [start, () => kaos.listDir('.'), () => kaos.writeFile('b.txt', 'b'), () => kaos.run(['true'])];
    await kaos.run(['true']);
    const failures = calls.map(async (call) => {
      for (;;) await call();
    });
    const reasons = Promise.all(failures.map((failing) => failing.catch((error) => error)));
    await backendOf(await connect(box)).workspace('remove', 'one', {});
    expect([checkoutsUnder(box.home), sandboxesOf(kaos.getcwd()), pidsOf('sleep 7654.6')]).toEqual([[], [], []]);
    expect(await reasons).toMatchObject(calls.map(() => gone));
    for (const call of calls) await expect(call()).rejects.toMatchObject(gone);
  });

  test('setup runs once, and its failure or a stop costs no request', async () => {
    const box = await serveRepository();
    const setup = 'echo >> ~/runs; case $(wc -l < ~/runs) in 1) echo No registry >&2; exit 3;; 2) sleep 7654.4;; esac';
    const chat = await box.open('one', { setup });
    await box.turn(chat);
    expect(ofType(chat.state, 'turn.done')[0].error.message).toMatch(/\nNo registry\n\[exit code 3]$/);
    await chat.send('Again.');
    await soon(() => pidsOf('sleep 7654.4').length).toBeGreaterThan(0);
    const kaos = await enter(box, 'one');
    await soon(() => sh(kaos, 'wc -l < ~/runs')).toBe('2');
    await chat.stop();
    expect([reasons(await idle(chat)), pidsOf('sleep 7654.4'), box.model.requests()]).toEqual([
      ['error', 'aborted'],
      [],
      [],
    ]);
    await box.turn(chat);
    await box.turn(chat);
    expect([reasons(chat.state).slice(2), await sh(kaos, 'wc -l < ~/runs')]).toEqual([['completed', 'completed'], '3']);
  });

  test('a setup that died with its daemon is not run again, until the next message', async () => {
    const place = placeForTest();
    const first = await serveRepository({ place });
    await (
      await first.open('one', { setup: 'echo >> runs; [ $(wc -l < runs) = 2 ] || sleep 7654.$((9))' })
    ).send('Go.');
    await soon(() => pidsOf('sleep 7654.9').length).toBe(1);
    await first.interrupt();

    const box = await serveRepository({ place, files: null });
    const chat = await box.conversations.open('one');
    const runs = async () => sh(await enter(box, 'one'), 'wc -l < runs');
    const [{ error }] = ofType(await idle(chat), 'turn.done');
    expect([error.message, await runs()]).toEqual([expect.stringContaining('was not run again'), '1']);
    await box.turn(chat);
    expect([reasons(chat.state), await runs()]).toEqual([['error', 'completed'], '2']);
  });

  test('a stop ends a child of setup that has left its session and its environment', async () => {
    const box = await serveRepository();
    const chat = await box.open('one', { setup: '(setsid env -i sleep 7654.$((6)) >/dev/null 2>&1 &); sleep 7654.7' });
    await chat.send('Go.');
    await soon(() => pidsOf('sleep 7654.6').length).toBe(1);
    await chat.stop();
    expect([reasons(await idle(chat)), pidsOf('sleep 7654.6')]).toEqual([['aborted'], []]);
  });

  test.for([
    ['printf "\\033[31mNetwork is unreachable\\033[0m\\n"; false', /\nNetwork is unreachable\n.*--allow-net HOST/],
    ['set -e; false; true', /\[exit code 1]$/],
    ['echo "[$GIT_TERMINAL_PROMPT $GIT_EDITOR]"; false # no prompts', /\n\[0 true]\n/],
    ['sleep 7654.8', /\[timed out after 100 ms, and was killed]$/, 100],
  ] as any[])('the setup %s fails with its cause', async ([setup, cause, setupMs]) => {
    const place = placeForTest();
    const conversations = { stateDir: join(place.home, 'conversations'), limits: { setupMs } };
    const box = await serveRepository({ place, conversations });
    const chat = await box.open('one', { setup });
    await box.turn(chat);
    expect(ofType(chat.state, 'turn.done')[0].error.message).toMatch(cause);
  });

  test('hooks, config and attributes run nothing and move no other ref, and the work still lands', async () => {
    const box = await serveRepository();
    const { git, dir, top } = box;
    const before = usersState(git);
    const chat = await box.open('one');
    // The last marker is within its reach, and so shows whether the host runs the program at all.
    const marks = `touch ${top}/marker ${dir}/marker ${dir}/.git/objects/marker "$HOME/marker"`;
    const hooks = 'pre-commit commit-msg post-commit post-index-change reference-transaction pre-push pre-auto-gc';
    const settings = 'core.fsmonitor core.sshCommand core.alternateRefsCommand core.pager core.editor gpg.program';
    const drivers = 'uploadpack.packObjectsHook filter.x.clean filter.x.smudge filter.a=b.process diff.x.textconv';
    const kaos = await enter(box, 'one');
    await kaos.writeFile('mark', `#!/bin/sh\n${marks}\nexit 1\n`);
    await sh(
      kaos,
      `chmod +x mark; git commit -q --allow-empty -m Other; git branch -f main; git tag tag; git update-ref refs/stash HEAD
       for key in ${settings} ${drivers}; do git config $key "$PWD/mark"; done
       git config filter.x.required true; git config commit.gpgsign true; git config core.worktree ${dir}
       for hook in ${hooks}; do cp mark .git/hooks/$hook; done
       printf '* filter=x diff=x\\nmark filter=a=b\\n' | tee .gitattributes > .git/info/attributes; touch .git/index.lock`,
    );
    const { unsaved } = await box.turn(chat, write('work.txt', 'work'));
    expect([unsaved, git('show', 'kaos/one:work.txt')]).toEqual([undefined, 'work']);
    expect(await sh(kaos, 'ls ~')).not.toContain('marker');
    await box.conversations.delete('one');
    expect([top, dir, `${dir}/.git/objects`].flatMap((folder) => readdirSync(folder))).not.toContain('marker');
    expect(usersState(git, /kaos\/one/)).toEqual(before);
  });

  test('work that cannot be saved says so, blocks a deletion, and lands when it can', async () => {
    const box = await serveRepository();
    const { git, dir } = box;
    let chat = await box.open('one');
    const config = join(dir, '.git/config');
    renameSync(config, `${config}.good`);
    writeFileSync(config, '[broken');
    const changes = await box.turn(chat, write('b.txt', 'b'));
    expect(changes).toMatchObject({ branch: 'kaos/one', unsaved: expect.stringContaining('bad config') });
    expect(changes.commit).toBeUndefined();
    await expect(box.conversations.delete('one')).rejects.toThrow('The workspace stays');
    expect(existsSync(join(checkoutsUnder(box.home)[0]!, 'b.txt'))).toBe(true);

    renameSync(`${config}.good`, config);
    await soon(() => filesOn(git, 'kaos/one')).toEqual(['a.txt', 'b.txt']);
    chat = await box.conversations.open('one');
    const { entries } = await chat.until(({ unsaved }) => !unsaved);
    expect(entries.at(-1)).toMatchObject({ type: 'branch', commit: git('rev-parse', 'kaos/one') });
  });

  test('a stronger token works in the workspace of one with a budget only once it has repeated the setting', async () => {
    const box = await serveRepository();
    const limited = await tokenOf(box.token, { subject: 'ann', maxCostUsd: 1 });
    const strong = { ...box.host, token: await tokenOf(box.token, { subject: 'ann' }) };
    expect((await box.put('one', { setup: 'true' }, limited)).status).toBe(200);
    const send = () => call(strong, 'POST', '/one/messages', { content: 'Go.' });
    expect(await send()).toMatchObject({ status: 409, message: expect.stringContaining('A weaker token') });
    await box.put('one', { setup: 'true' }, strong.token);
    expect((await send()).status).toBe(202);
    expect(ofType(await idle(await clientOf(strong).open('one')), 'changes')).toMatchObject([{ branch: 'kaos/one' }]);
  });

  test('a weaker token can neither set a workspace, nor take one away', async () => {
    const box = await serveRepository();
    const weak = { ...box.host, token: await tokenOf(box.token, { scopes: ['read', 'llm'] }) };
    expect((await call(weak, 'PUT', '/one', { ...MODEL, workspace: { setup: 'true' } })).status).toBe(403);
    await box.open('one');
    expect((await call(weak, 'PUT', '/one', { workspace: null })).status).toBe(403);
    expect((await call(weak, 'DELETE', '/one')).status).toBe(403);
    const reader = await enter({ ...box, token: weak.token }, 'one');
    expect([await reader.readText('a.txt'), reader.features.write]).toEqual(['a\n', false]);
    expect(readFileSync(join(reader.getcwd(), 'a.txt'), 'utf8')).toBe('a\n');
  });
});
