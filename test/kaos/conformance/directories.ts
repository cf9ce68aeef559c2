import { KaosFileExistsError, KaosFileNotFoundError } from 'kaos-sdk/kaos';
import { expect } from 'vitest';
import { all, failure, names, plant, sh, sorted } from './support.ts';

const ODD_NAMES = [
  'two words',
  'line\nbreak',
  '-rf',
  '--',
  'naïve',
  '日本語',
  'עברית',
  '🙂',
  `q"u'o$te\`*`,
  'back\\slash',
  '~',
];

export function directoryCases(it, { ssh }) {
  it('takes any file name in every call', async (kaos) => {
    await plant(kaos, Object.fromEntries(ODD_NAMES.map((name) => [name, 'needle\n'])));
    const paths = sorted(ODD_NAMES.map((name) => `${kaos.getcwd()}/${name}`));
    expect(sorted(await all(kaos.iterdir('.')))).toEqual(paths);
    expect(sorted(await all(kaos.glob('.', '*')))).toEqual(paths);
    expect(sorted((await all(kaos.grep('.', 'needle'))).map(({ path }) => path))).toEqual(paths);
    for (const name of ODD_NAMES) {
      expect(await kaos.readText(name)).toBe('needle\n');
      expect(await all(kaos.grep(name, 'needle'))).toHaveLength(1);
      await kaos.rename(name, `${name}2`);
      await kaos.remove(`${name}2`);
    }
    expect(await names(kaos)).toEqual([]);
  });

  it('lists entries by type, without following links', async (kaos) => {
    await plant(kaos, { file: '', 'folder/': '' });
    await kaos.symlink('folder', 'link');
    await sh(kaos, 'mkfifo pipe');
    const types = Object.fromEntries((await kaos.listDir('.')).map(({ name, type }) => [name, type]));
    expect(types).toEqual({ file: 'file', folder: 'directory', link: 'symlink', pipe: 'other' });
    await failure(kaos.listDir('file'), 'ENOTDIR');
    await failure(kaos.listDir('missing'), 'ENOENT');
  });

  it('gives metadata, with times in seconds', async (kaos) => {
    await kaos.writeText('file', 'hello');
    await kaos.chmod('file', 0o640);
    await kaos.symlink('file', 'link');
    await sh(kaos, 'touch -d 2001-09-09T01:46:40.5Z file');
    const stats = await kaos.stat('link');
    expect(stats).toMatchObject({ stMode: 0o100640, stSize: 5, stMtime: ssh ? 1e9 : 1e9 + 0.5 });
    if (!ssh) expect(stats).toMatchObject({ stNlink: 1, stIno: parseInt(await sh(kaos, 'ls -i file')) });
    expect((await kaos.stat('link', { followSymlinks: false })).stMode & 0o170000).toBe(0o120000);
    expect(await kaos.realpath('link')).toBe(`${kaos.getcwd()}/file`);
  });

  it('says which path is missing', async (kaos) => {
    const calls = [
      () => kaos.stat('no'),
      () => kaos.realpath('no'),
      () => kaos.readText('no'),
      () => kaos.remove('no', { recursive: true }),
      () => kaos.rename('no', 'other'),
      () => kaos.chmod('no', 0o600),
      () => kaos.chdir('no'),
      () => all(kaos.grep('no', 'x')),
      () => all(kaos.watch('no')),
    ];
    for (const call of calls) {
      expect((await failure(call(), 'ENOENT', KaosFileNotFoundError)).path).toBe(`${kaos.getcwd()}/no`);
    }
  });

  it('makes a directory only where there is none, unless told otherwise', async (kaos) => {
    await failure(kaos.mkdir('a/b'), 'ENOENT');
    await kaos.mkdir('a/b', { parents: true });
    await kaos.writeText('file', '');
    for (const parents of [false, true]) {
      await failure(kaos.mkdir('a/b', { parents }), 'EEXIST', KaosFileExistsError);
      await kaos.mkdir('a/b', { parents, existOk: true });
      await failure(kaos.mkdir('file', { parents, existOk: true }), 'EEXIST', KaosFileExistsError);
    }
  });

  it('removes a tree only when asked, and never through a link', async (kaos) => {
    await plant(kaos, { 'tree/deep/file': '', 'kept/file': '', 'empty/': '' });
    await kaos.symlink('../kept', 'tree/link');
    await kaos.symlink('kept', 'link');
    await expect(kaos.remove('tree')).rejects.toMatchObject({
      code: 'ENOTEMPTY',
    });
    await kaos.remove('tree', { recursive: true });
    await kaos.remove('link', { recursive: true });
    await kaos.remove('empty');
    expect([await names(kaos), await names(kaos, 'kept')]).toEqual([['kept'], ['file']]);
  });

  it('renames over a file only when asked', async (kaos) => {
    await plant(kaos, { a: 'A', b: 'B' });
    await failure(kaos.rename('a', 'b'), 'EEXIST', KaosFileExistsError);
    await failure(kaos.symlink('a', 'b'), 'EEXIST', KaosFileExistsError);
    expect(await kaos.readText('b')).toBe('B');
    await kaos.rename('a', 'b', { overwrite: true });
    expect([await names(kaos), await kaos.readText('b')]).toEqual([['b'], 'A']);
  });

  it('changes the directory of one instance, keeping links', async (kaos) => {
    const base = kaos.getcwd();
    await plant(kaos, { 'real/file': 'inside' });
    await kaos.symlink('real', 'link');
    const view = kaos.withEnv({});
    await view.chdir('link');
    expect([view.getcwd(), kaos.getcwd(), await view.readText('file')]).toEqual([`${base}/link`, base, 'inside']);
    await failure(view.chdir('file'), 'ENOTDIR');
    expect(kaos.withCwd(`${base}/missing`).getcwd()).toBe(`${base}/missing`);
  });
}
