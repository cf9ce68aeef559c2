import { expect } from 'vitest';
import { plant, relative, sh, until } from './support.ts';

export async function watching(kaos, path, options = {}) {
  const stop = new AbortController();
  const seen: string[] = [];
  let loop;
  await new Promise((onReady, reject) => {
    loop = (async () => {
      for await (const batch of kaos.watch(path, { ...options, onReady, signal: stop.signal })) {
        seen.push(...batch.map(({ type, path }) => `${type} ${relative(kaos, path)}`));
      }
    })();
    loop.catch(reject);
  });
  return {
    seen,
    sees: (...changes) => until(() => expect(seen).toEqual(expect.arrayContaining(changes))),
    async stop() {
      stop.abort(new Error('enough'));
      await expect(loop).rejects.toThrow('enough');
    },
  };
}

export function watchCases(it) {
  it('reports changes, files in new folders too, and none of its own staging files', async (kaos) => {
    await plant(kaos, { 'src/edited': 'old', 'old/gone': '' });
    const watch = await watching(kaos, '.');
    await kaos.writeText('src/edited', 'newer');
    await sh(kaos, 'mkdir -p a/b && echo > a/b/new && rm -r old');
    await watch.sees('change src/edited', 'create a', 'create a/b/new', 'delete old/gone', 'delete old');
    await kaos.rename('a', 'z');
    await watch.sees('delete a/b/new', 'create z/b/new');
    await watch.stop();
    expect(watch.seen.filter((change) => change.includes('.kaos-'))).toEqual([]);
  });

  it('watches one level, or one file', async (kaos) => {
    await plant(kaos, { 'deep/': '', file: '' });
    const [level, file] = await Promise.all([watching(kaos, '.', { recursive: false }), watching(kaos, 'file')]);
    await sh(kaos, 'echo > deep/unseen; echo > sibling');
    await kaos.writeText('file', 'replaced');
    await Promise.all([level.sees('create sibling', 'change file'), file.sees('change file')]);
    await Promise.all([level.stop(), file.stop()]);
    expect(level.seen).not.toContain('create deep/unseen');
    expect(new Set(file.seen)).toEqual(new Set(['change file']));
  });
}
