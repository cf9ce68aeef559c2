import { expect, test } from 'vitest';
import { bundle, BUNDLES, reexport } from './bench/bundles.ts';

const fromSource = (entry) => bundle(reexport(entry), { conditions: ['kaos-source'] });

for (const entry of BUNDLES) {
  const { names, targetBytes, ceilingBytes } = entry;
  const verdict = ceilingBytes
    ? `misses its target of ${targetBytes} bytes, and has not grown past ${ceilingBytes}`
    : `is within its target of ${targetBytes} bytes`;

  test(`a bundle of ${names.join(' and ')} holds no other package, ${verdict}`, async () => {
    const { bytes, files } = await fromSource(entry);
    expect(bytes).toBeLessThanOrEqual(ceilingBytes ?? targetBytes);
    expect(files.filter((file) => file.includes('node_modules'))).toEqual([]);
  });
}

test.for([
  ['OpenAILegacyChatProvider', '/chat/completions'],
  ['OpenAIResponsesChatProvider', '/responses'],
  ['AnthropicChatProvider', '/v1/messages'],
  ['GoogleGenAIChatProvider', ':streamGenerateContent'],
])('a bundle with %s holds no other wire and no catalog', async ([name, wirePath]) => {
  const { code } = await fromSource({ path: 'kaos-sdk/kosong', names: ['generate', name] });
  const marks = /\/chat\/completions|\/responses|\/v1\/messages|:streamGenerateContent|cache_read:/g;
  expect(code.match(marks)).toEqual([wirePath]);
});
