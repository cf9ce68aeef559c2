import { checkOptions } from './arguments.ts';
import type { Abortable, Kaos } from './kaos.ts';

/** Options of `copyFile`. */
export interface CopyOptions extends Abortable {
  /** Called as bytes are handed to the target, with their number so far and the size of the source. */
  onProgress?: (copiedBytes: number, totalBytes: number) => void;
}

/**
 * Streams a file's content, and not its mode or times, from one machine to another or within one. `to` names the new
 * file, not its directory. A failure leaves it as it was.
 */
export async function copyFile(
  fromKaos: Kaos,
  from: string,
  toKaos: Kaos,
  to: string,
  options: CopyOptions = {},
): Promise<void> {
  const { onProgress, signal } = checkOptions(options);
  const { stSize } = await fromKaos.stat(from, { signal });
  const source = fromKaos.readStream(from, { signal }).getReader();
  let copiedBytes = 0;
  const counted = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const { done, value } = await source.read();
      if (done) return controller.close();
      copiedBytes += value.length;
      controller.enqueue(value);
      onProgress?.(copiedBytes, stSize);
    },
  });
  try {
    await toKaos.writeFile(to, counted, { signal });
  } finally {
    await source.cancel().catch(() => {});
  }
}
