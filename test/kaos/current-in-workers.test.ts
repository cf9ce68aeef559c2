// The workerd test project always has Node compatibility, so these Workers are bundled and started here.
import { build } from 'esbuild';
import { convertV4MiniflareOptions, Miniflare } from 'miniflare';
import { expect, onTestFinished, test } from 'vitest';

const WORKER = `import { createKaos, getcwd, runWithKaos } from 'kaos-sdk/kaos';
export default {
  async fetch() {
    const later = async () => (await scheduler.wait(1), getcwd());
    try {
      return new Response(await runWithKaos(createKaos({ facts: { cwd: '/bound' } }), later));
    } catch (error) {
      return new Response(error.message);
    }
  },
};`;

test.each([
  [['nodejs_als'], /^\/bound$/],
  [[], /set the nodejs_als compatibility flag/],
])('a Worker with the flags %j starts, and runWithKaos gives %s', async (flags, answer) => {
  const { outputFiles } = await build({
    stdin: { contents: WORKER, resolveDir: import.meta.dirname },
    conditions: ['kaos-source', 'workerd'],
    bundle: true,
    format: 'esm',
    write: false,
  });
  const worker = new Miniflare(
    convertV4MiniflareOptions({
      modules: [{ type: 'ESModule', path: 'worker.js', contents: outputFiles[0].text }],
      compatibilityDate: '2026-12-01',
      compatibilityFlags: ['no_nodejs_compat', 'no_nodejs_compat_v2', ...flags],
      cf: false,
    }),
  );
  onTestFinished(() => worker.dispose());
  expect(await (await worker.dispatchFetch('http://localhost/')).text()).toMatch(answer);
});
