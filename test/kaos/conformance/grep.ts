import { KaosValueError } from 'kaos-sdk/kaos';
import { expect } from 'vitest';
import { all, failure, plant, relative } from './support.ts';

async function found(kaos, pattern, options = {}) {
  const lines = await all(kaos.grep('.', pattern, options));
  return lines
    .map(({ path, line, text, isMatch }) => [relative(kaos, path), line, text].join(isMatch ? ':' : '-'))
    .sort();
}

export function grepCases(it) {
  it('finds lines, without their ends', async (kaos) => {
    await plant(kaos, { 'a.ts': 'one\r\nTwo é\r\n', 'src/b.md': 'a.c\nabc\n-v two', empty: '' });
    expect(await found(kaos, 'two', { ignoreCase: true })).toEqual(['a.ts:2:Two é', 'src/b.md:3:-v two']);
    expect(await found(kaos, '^(one|a.c)')).toEqual(['a.ts:1:one', 'src/b.md:1:a.c', 'src/b.md:2:abc']);
    expect(await found(kaos, 'a.c', { fixed: true })).toEqual(['src/b.md:1:a.c']);
    expect(await found(kaos, '-v')).toEqual(['src/b.md:3:-v two']);
    expect(await found(kaos, 'wo', { glob: '*.ts' })).toEqual(['a.ts:2:Two é']);
    expect(await found(kaos, 'absent')).toEqual([]);
    await failure(found(kaos, '(unclosed'), 'EINVAL', KaosValueError);
  });

  it('gives context, and stops after enough matches', async (kaos) => {
    await plant(kaos, { a: 'a\nhit\nb\nc\nd\ne\nhit\n', b: 'more\nmore\n', c: 'more\nmore\n' });
    expect(await found(kaos, 'hit', { context: 1 })).toEqual(['a-1-a', 'a-3-b', 'a-6-e', 'a:2:hit', 'a:7:hit']);
    expect(await found(kaos, 'hit', { context: 1, maxResults: 1 })).toEqual(['a-1-a', 'a-3-b', 'a:2:hit']);
    expect(await found(kaos, 'more', { maxResults: 3 })).toHaveLength(3);
    expect(await found(kaos, 'more', { maxResults: 0 })).toEqual([]);
  });

  it('skips binary files and links, and gives the start of a very long line', async (kaos) => {
    await plant(kaos, { binary: '\0hit\n', long: `hit${'x'.repeat(1e6)}\nhit\n` });
    await kaos.symlink('long', 'link');
    expect((await all(kaos.grep('.', 'hit'))).map(({ line, text }) => [line, text.length])).toEqual([
      [1, 65_536],
      [2, 3],
    ]);
    expect(await all(kaos.grep('binary', 'hit'))).toEqual([]);
  });

  it("skips ignored files, and has ripgrep's dialect where it has ripgrep", async (kaos) => {
    await plant(kaos, { '.git/': '', '.gitignore': 'out\n', out: 'x1\n', 'src/a': '\ufeffx1\r\n', 'lib/a': 'x1\n' });
    if (!kaos.features.ripgrep) return expect(await found(kaos, 'x[0-9]')).toHaveLength(2);
    expect(await found(kaos, '^x\\d$')).toEqual(['lib/a:1:x1', 'src/a:1:x1']);
    expect(await found(kaos, 'x', { glob: 'src/*' })).toEqual(['src/a:1:x1']);
  });
}
