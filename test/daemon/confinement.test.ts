import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { KaosPermissionError } from 'kaos-sdk/kaos';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import startSshd from '../support/fixtures/sshd.ts';
import {
  all,
  codeOf,
  codesOf,
  connect,
  each,
  launch,
  MOVES,
  newFolder,
  plant,
  READS,
  removeFolder,
  WRITES,
} from './support.ts';

const FOLLOWING = { ...READS, ...WRITES };
const EVERY_CALL = { ...FOLLOWING, ...MOVES };

describe.each(['locally', 'over SSH'])('confinement %s', (where) => {
  let top, daemon, sshd;
  const at = (path) => join(top, path);
  const outsideState = () => [
    readdirSync(at('outside')),
    readFileSync(at('outside/file'), 'utf8'),
    statSync(at('outside/file')).mode,
  ];
  let pristine;

  beforeAll(async () => {
    top = newFolder({
      'outside/file': 'private outside',
      'outside/loop': { link: 'loop' },
      'share-private/file': 'private sibling',
      'extra/file': 'extra',
      'share/spare': 'spare',
      'share/link': { link: '../outside/file' },
      'share/dir': { link: '../outside' },
      'share/dangling': { link: '../outside/new' },
      'share/chain': { link: 'dangling' },
      'share/climb': { link: 'dir/../share-private/file' },
      'share/detour': { link: 'missing/../dir/new' },
      'share/loop': { link: 'loop' },
      'share/real/a.txt': 'needle',
      'share/alias': { link: 'real' },
      'share/config/deep/keys.env': 'OPENAI_API_KEY=private-key\n',
      'share/config/deep/notes': 'notes',
      'share/settings': { link: 'config' },
      'share/to-keys': { link: 'config/deep/keys.env' },
      door: { link: 'share' },
    });
    pristine = outsideState();
    sshd = where === 'over SSH' ? await startSshd({}) : undefined;
    const args = ['--allow-path', at('extra'), '--env-file', at('share/settings/deep/keys.env')];
    daemon = await launch({ dir: at('door'), args: [...args, ...(sshd?.value.daemonArgs ?? [])] });
  });

  afterAll(async () => {
    await daemon?.stop();
    await sshd?.stop();
    removeFolder(top);
  });

  test.each([
    ['a link to a file outside', 'link'],
    ['a link to a folder outside', 'dir'],
    ['a dangling link that leads outside', 'dangling'],
    ['a link to such a link', 'chain'],
    ['a link whose .. comes after another link', 'climb'],
    ['a link that goes by a missing folder', 'detour'],
  ])('%s is not followed', async (_, path) => {
    expect(await codesOf(FOLLOWING, await connect(daemon), path)).toEqual(each(FOLLOWING, 'EACCES'));
    expect(outsideState()).toEqual(pristine);
  });

  test.each([
    ['a file below a link', 'dir/file'],
    ['a new file below a link', 'dir/new'],
    ['missing folders below a link', 'dir/a/b/c'],
    ['a path below a dangling link', 'dangling/new'],
    ['a sibling with the same prefix', '../share-private/file'],
    ['a path below a file', '../outside/file/new'],
    ['a path below a loop', '../outside/loop/new'],
    ['the parent', '..'],
  ])('%s is outside for every call', async (_, path) => {
    expect(await codesOf(EVERY_CALL, await connect(daemon), path)).toEqual(each(EVERY_CALL, 'EACCES'));
    expect(outsideState()).toEqual(pristine);
  });

  test('the refusal names the given path and the fix, and is the same whether or not the file exists', async () => {
    const kaos = await connect(daemon);
    const [there, missing] = await Promise.all(['dir/file', 'dir/none'].map((path) => kaos.stat(path).catch((e) => e)));
    expect(there).toBeInstanceOf(KaosPermissionError);
    expect(there.path).toBe(`${kaos.getcwd()}/dir/file`);
    expect(there.message).toContain('--allow-path');
    expect(there.message).not.toContain(at('outside'));
    expect(missing.message).toBe(there.message.replace('dir/file', 'dir/none'));
  });

  test('a link that leads outside can itself be seen, moved and removed', async () => {
    const kaos = await connect(daemon);
    await kaos.symlink(at('outside'), 'mine');
    expect((await kaos.stat('mine', { followSymlinks: false })).stMode & 0o170000).toBe(0o120000);
    await kaos.rename('mine', 'mine2');
    await kaos.remove('mine2', { recursive: true });
    expect(outsideState()).toEqual(pristine);
  });

  test('inside, links and errors work as they do unconfined, and speak of the given path', async () => {
    const kaos = await connect(daemon);
    const alias = `${kaos.getcwd()}/alias`;
    expect(await kaos.readText('alias/a.txt')).toBe('needle');
    expect(await kaos.realpath('alias')).toBe(at('share/real'));
    expect(await all(kaos.glob('alias', '*.txt'))).toEqual([`${alias}/a.txt`]);
    expect(await all(kaos.grep('alias', 'needle'))).toMatchObject([{ path: `${alias}/a.txt` }]);
    const missing = await kaos.readText('alias/$&none').catch((error) => error);
    expect(missing).toMatchObject({ code: 'ENOENT', path: `${alias}/$&none` });
    expect(missing.message).not.toContain('/real/');
    expect(await codeOf(kaos.realpath('alias/none'))).toBe('ENOENT');
    expect(await codeOf(kaos.stat('loop'))).toBe('ELOOP');

    await kaos.symlink('real/later', 'soon');
    expect(await codeOf(kaos.mkdir('soon'))).toBe('EEXIST');
    await kaos.writeText('soon', 'through');
    expect(readFileSync(at('share/real/later'), 'utf8')).toBe('through');
  });

  test('walks skip what is outside or denied', async () => {
    const kaos = await connect(daemon);
    const found = (await all(kaos.glob('.', '**'))).map((path) => path.slice(kaos.getcwd().length + 1));
    expect(found).toEqual(expect.arrayContaining(['alias/a.txt', 'config/deep/notes', 'settings/deep/notes']));
    expect(found.filter((path) => /^dir\b|^link$|keys/.test(path))).toEqual([]);
    for (const pattern of ['dir/*', 'dir/file', '../outside/*', '*/../../outside/file']) {
      expect(await all(kaos.glob('.', pattern))).toEqual([]);
    }
    expect(await codeOf(all(kaos.glob('.', `${at('outside')}/*`)))).toBe('EINVAL');
    expect(await all(kaos.grep('.', 'private'))).toEqual([]);
    expect(await all(kaos.grep('.', 'private', { glob: '*.env' }))).toEqual([]);
    expect(await kaos.listDir('config/deep')).toEqual([{ name: 'notes', type: 'file' }]);
  });

  test('a watch reports under the given path, and never the denied file', async () => {
    const kaos = await connect(daemon);
    const onReady = () =>
      plant(top, {
        'share/config/deep/keys.env': 'OPENAI_API_KEY=private-key\n#',
        'share/config/deep/notes': 'longer notes',
      });
    for await (const batch of kaos.watch('settings', { onReady })) {
      expect(new Set(batch.map(({ path }) => path))).toEqual(new Set([`${kaos.getcwd()}/settings/deep/notes`]));
      break;
    }
  });

  test("the daemon's own files are denied by any name", async () => {
    const kaos = await connect(daemon);
    for (const path of ['config/deep/keys.env', 'settings/deep/keys.env', 'config/deep/KEYS.ENV']) {
      expect(await codesOf(EVERY_CALL, kaos, path)).toEqual(each(EVERY_CALL, 'EACCES'));
    }
    expect(await codesOf(FOLLOWING, kaos, 'to-keys')).toEqual(each(FOLLOWING, 'EACCES'));
  });

  test.each(['config/deep', 'config', 'settings'])('%s leads to such a file, and stays where it is', async (path) => {
    const kaos = await connect(daemon);
    expect(await codesOf(MOVES, kaos, path)).toEqual(each(MOVES, 'EACCES'));
    expect(await kaos.readText('settings/deep/notes')).toContain('notes');
  });

  test('--allow-path opens another root, and no root can be removed or replaced', async () => {
    const kaos = await connect(daemon);
    await kaos.rename(at('extra/file'), 'fetched');
    expect(await kaos.readText('fetched')).toBe('extra');
    for (const root of ['extra', 'share']) expect(await codesOf(MOVES, kaos, at(root))).toEqual(each(MOVES, 'EACCES'));
  });

  test('no check is cached', async () => {
    const kaos = await connect(daemon);
    mkdirSync(at('share/turncoat'));
    writeFileSync(at('share/turncoat/file'), 'inside');
    expect(await kaos.readText('turncoat/file')).toBe('inside');
    rmSync(at('share/turncoat'), { recursive: true });
    symlinkSync('../outside', at('share/turncoat'));
    expect(await codeOf(kaos.readText('turncoat/file'))).toBe('EACCES');
  });

  test('a client that swaps a folder for a link never leads another outside', async () => {
    plant(top, { 'share/race/folder/file': 'inside', 'share/race/link': { link: at('outside') } });
    const [swapper, user] = [await connect(daemon), await connect(daemon)];
    let swapping = true;
    const swaps = (async () => {
      for (let round = 0; round < (sshd ? 25 : 150); round++) {
        for (const name of ['race/folder', 'race/link']) {
          await swapper.rename(name, 'race/spot');
          await swapper.rename('race/spot', name);
        }
      }
    })().finally(() => (swapping = false));

    const seen = new Set();
    const keepOn = async (call) => {
      while (swapping) seen.add(await call().catch((error) => error.code));
    };
    await Promise.all([
      swaps,
      ...Array.from({ length: 6 }, () => keepOn(() => user.readText('race/spot/file'))),
      keepOn(() => user.chmod('race/spot/file', 0o600)),
      keepOn(() => user.mkdir('race/spot/made', { existOk: true })),
    ]);
    expect(seen).toContain('EACCES');
    expect(seen).not.toContain('private outside');
    expect(outsideState()).toEqual(pristine);
  });

  describe("a token's root", () => {
    const FILES = { scopes: ['read', 'write'] };

    test('narrows file calls, and is where relative paths start', async () => {
      const kaos = await connect(daemon, { ...FILES, root: 'real' });
      expect(kaos.getcwd()).toBe(at('share/real'));
      expect(await kaos.readText('a.txt')).toBe('needle');
      await kaos.writeText('spare', '');
      for (const path of ['../spare', at('extra')]) {
        expect(await codesOf(EVERY_CALL, kaos, path)).toEqual(each(EVERY_CALL, 'EACCES'));
      }
      expect(await codesOf(MOVES, kaos, '.')).toEqual(each(MOVES, 'EACCES'));
    });

    test('never widens them', async () => {
      const kaos = await connect(daemon, { ...FILES, root: top });
      expect(await kaos.readText('spare')).toBe('spare');
      expect(await codeOf(kaos.readText(at('outside/file')))).toBe('EACCES');
    });

    test('may be named through a link that no client can change', async () => {
      const kaos = await connect(daemon, { ...FILES, root: at('door/real') });
      expect(await kaos.readText('a.txt')).toBe('needle');
    });

    test.each([
      ['../outside', /is outside the daemon's DIR/],
      ['../none', /is outside the daemon's DIR/],
      ['none', /is not a directory/],
      ['spare', /is not a directory/],
      ['alias', /passes through a link/],
    ])('of %s is refused at sign-in', async (root, message) => {
      await expect(connect(daemon, { ...FILES, root })).rejects.toMatchObject({
        code: 'EAUTH',
        message: expect.stringMatching(message),
      });
      expect(existsSync(at('share/none'))).toBe(false);
    });
  });
});
