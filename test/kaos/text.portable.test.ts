import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX_READ_BYTES } from '../../sdk/kaos/limits.ts';
import { decodeLines, decodeText, encodeText } from '../../sdk/kaos/text.ts';
import { all, failure, streamOf } from './conformance/support.ts';

const character = fc.constantFrom('\n', '\r', 'a', 'é', '≤', '🙂', '\ufffd', '\u0a41', '\u010a', '\u0100', '\u2028');

test.each(['utf-8', 'utf16le'])('%s gives the same lines wherever the chunks are cut', async (encoding) => {
  const property = fc.asyncProperty(
    fc.string({ unit: character, maxLength: 30 }),
    fc.array(fc.nat(100)),
    async (text, cuts) => {
      const data = encodeText(`\ufeff${text}`, encoding);
      const edges = [0, ...cuts.sort((a, b) => a - b), Infinity];
      const bytes = streamOf(...edges.slice(1).map((end, index) => data.slice(edges[index], end)));
      const lines = await all(decodeLines({ size: data.length, offset: 0, bytes }, 'file', { encoding }));
      expect(lines.flat()).toEqual(text.split(/(?<=\n)/).filter(Boolean));
    },
  );
  await fc.assert(property, { seed: 1 });
});

test('a line without end is refused at the cap, and its file is closed', async () => {
  const chunk = new Uint8Array(2 ** 20);
  let [pulledBytes, isClosed] = [0, false];
  const bytes = new ReadableStream({
    pull(controller) {
      controller.enqueue(chunk);
      pulledBytes += chunk.length;
    },
    cancel: () => void (isClosed = true),
  });
  await failure(all(decodeLines({ size: 0, offset: 0, bytes }, 'file', {})), 'ELIMIT');
  expect([pulledBytes <= MAX_READ_BYTES + 3 * chunk.length, isClosed]).toEqual([true, true]);
});

test.each([
  ['latin1', '\0\x80ÿ'],
  ['hex', '0080ff'],
  ['base64', 'AID/'],
])('%s goes both ways', (encoding, text) => {
  expect(encodeText(text, encoding)).toEqual(Uint8Array.of(0, 0x80, 0xff));
  expect(decodeText(Uint8Array.of(0, 0x80, 0xff), 'file', { encoding }, true)).toBe(text);
});
