import { expect } from 'vitest';
import { all, plant, relative, sorted } from './support.ts';

async function found(kaos, pattern, options = {}, path = '.') {
  return sorted((await all(kaos.glob(path, pattern, options))).map((match) => relative(kaos, match)));
}

export function globCases(it) {
  it('matches within a segment', async (kaos) => {
    await plant(kaos, { 'a.ts': '', 'B.ts': '', '.c.ts': '', '^': '', '[x': '', '*': '', '{a,b}': '', '🙂.ts': '' });
    const expected = {
      '*.ts': ['.c.ts', 'B.ts', 'a.ts', '🙂.ts'],
      '?.ts': ['B.ts', 'a.ts', '🙂.ts'],
      '[a-z].ts': ['a.ts'],
      '[!a].ts': ['B.ts', '🙂.ts'],
      '[^a]': ['^'],
      '[x': ['[x'],
      '\\*': ['*'],
      '{a,b}': ['{a,b}'],
      'b.TS': [],
    };
    for (const [pattern, matches] of Object.entries(expected))
      expect(await found(kaos, pattern), pattern).toEqual(matches);
    expect(await found(kaos, '[a-b].TS', { caseSensitive: false })).toEqual(['B.ts', 'a.ts']);
  });

  it('spans directories with **, and gives each path once', async (kaos) => {
    await plant(kaos, { x: '', 'd/x': '', 'd/d/x': '' });
    const expected = {
      '**': ['.', 'd', 'd/d', 'd/d/x', 'd/x', 'x'],
      'd/**': ['d', 'd/d', 'd/d/x', 'd/x'],
      '**/x': ['d/d/x', 'd/x', 'x'],
      '**/d/**/**/x': ['d/d/x', 'd/x'],
      './d/*': ['d/d', 'd/x'],
      '*/': ['d'],
      'x/**': [],
      '../*': [],
    };
    for (const [pattern, matches] of Object.entries(expected))
      expect(await found(kaos, pattern), pattern).toEqual(matches);
    expect([await found(kaos, '**', {}, 'missing'), await found(kaos, '**', {}, 'x')]).toEqual([[], []]);
  });

  it('follows links to directories, but not round a loop', async (kaos) => {
    await plant(kaos, { 'real/x': '' });
    await kaos.symlink('real', 'link');
    await kaos.symlink('..', 'real/up');
    await kaos.symlink('nowhere', 'dangling');
    expect(await found(kaos, '**/*')).toEqual(['dangling', 'link', 'link/up', 'link/x', 'real', 'real/up', 'real/x']);
  });

  it('answers for a pattern that would keep a regular expression busy for years', async (kaos) => {
    await kaos.writeText('a'.repeat(200), '');
    expect(await found(kaos, `${'*a'.repeat(40)}b`)).toEqual([]);
    expect(await found(kaos, '*a'.repeat(40))).toHaveLength(1);
  });

  it('leaves out what git ignores, also when it starts below the rules', async (kaos) => {
    const files = [
      '.git/HEAD',
      'a.log',
      'keep.log',
      'top',
      'out/x',
      'src/top',
      'src/out',
      'src/b.log',
      'src/c.log',
      'src/gen/x',
    ];
    await plant(kaos, {
      ...Object.fromEntries(files.map((path) => [path, ''])),
      '.gitignore': '\ufeff*.log\r\n# a comment\r\n!keep.log\r\n/top \r\nout/\r\nsrc/gen',
      'src/.gitignore': '!c.log\n',
    });
    const inSrc = ['src/.gitignore', 'src/c.log', 'src/out', 'src/top'];
    expect(await found(kaos, '**/*', { gitignore: true })).toEqual(['.gitignore', 'keep.log', 'src', ...inSrc]);
    expect(await found(kaos, '**/*', { gitignore: true }, 'src')).toEqual(inSrc);
    expect(await found(kaos, '*.log')).toEqual(['a.log', 'keep.log']);
  });
}
