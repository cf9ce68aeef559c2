import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { expect, test } from 'vitest';

async function bundle(names) {
  const stdin = { contents: `export { ${names} } from 'kaos-sdk/kosong';`, resolveDir: '.' };
  const { outputFiles } = await build({
    stdin,
    conditions: ['kaos-source'],
    bundle: true,
    minify: true,
    format: 'esm',
    write: false,
  });
  return outputFiles[0].text;
}

test('generate with createProvider is at most 25 kB, minified and gzipped', async () => {
  expect(gzipSync(await bundle('generate, createProvider')).length).toBeLessThanOrEqual(25_000);
});

test.for([
  ['OpenAILegacyChatProvider', '/chat/completions'],
  ['OpenAIResponsesChatProvider', '/responses'],
  ['AnthropicChatProvider', '/v1/messages'],
  ['GoogleGenAIChatProvider', ':streamGenerateContent'],
])('a bundle with %s holds no other wire and no catalog', async ([name, path]) => {
  const code = await bundle(`generate, ${name}`);
  expect(code.match(/\/chat\/completions|\/responses|\/v1\/messages|:streamGenerateContent|cache_read:/g)).toEqual([
    path,
  ]);
});
