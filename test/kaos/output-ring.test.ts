import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { OutputRing } from '../../agent-daemon/machine/processes/output-ring.ts';
import { kaosError } from '../../sdk/kaos/errors.ts';
import { DEAD_READER_MS, RING_BYTES } from '../../sdk/kaos/limits.ts';
import { digest, drain, failure, pattern, streamOf } from './conformance/support.ts';

const data = pattern(2 * RING_BYTES + 1000);

function startRing(source = streamOf(data.subarray(0, 777), data.subarray(777))) {
  const ring = new OutputRing();
  const attachment = new AbortController();
  const state = { ring, attachment, stream: ring.read(attachment.signal), filled: false };
  void ring.fill(source).then(() => (state.filled = true));
  return state;
}

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] }));
afterEach(() => void vi.useRealTimers());

test('a slow reader pauses the source and loses nothing', async () => {
  const state = startRing();
  const reader = state.stream.getReader();
  const chunks: Uint8Array[] = [];
  for (let reads = 0; reads < 10; reads++) {
    await vi.advanceTimersByTimeAsync(DEAD_READER_MS - 1);
    chunks.push((await reader.read()).value!);
  }
  expect(state.filled).toBe(false);
  reader.releaseLock();
  expect(await digest(Buffer.concat([...chunks, await drain(state.stream)]))).toBe(await digest(data));
});

test('a dead reader holds up the source only for a while, and is told what it missed', async () => {
  const state = startRing();
  await vi.advanceTimersByTimeAsync(DEAD_READER_MS - 1);
  expect(state.filled).toBe(false);
  await vi.advanceTimersByTimeAsync(2);
  expect(state.filled).toBe(true);
  expect((await failure(drain(state.stream), 'ELIMIT')).message).toContain('attach again');
  expect(await digest(await drain(state.ring.read(state.attachment.signal)))).toBe(
    await digest(data.slice(-RING_BYTES)),
  );
});

test('a reader that stalls for long within the ring loses nothing', async () => {
  const state = startRing(streamOf(data.slice(0, RING_BYTES)));
  await vi.advanceTimersByTimeAsync(10 * DEAD_READER_MS);
  expect(await drain(state.stream)).toHaveLength(RING_BYTES);
});

test('a reader that detaches frees the source at once', async () => {
  const state = startRing();
  await vi.advanceTimersByTimeAsync(1);
  state.attachment.abort();
  await vi.advanceTimersByTimeAsync(0);
  expect(state.filled).toBe(true);
});

test("the source's failure is not taken for its end", async () => {
  const state = startRing(
    new ReadableStream({ pull: (controller) => controller.error(kaosError('ECONNLOST', 'lost')) }),
  );
  await failure(drain(state.stream), 'ECONNLOST');
});
