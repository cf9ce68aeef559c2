// The entries of git's index, by gitformat-index(5), versions 2 to 4.
import { inSlices } from '../../shared/slices.ts';
import { MAX_PATH_LENGTH } from '../limits.ts';

const HEADER_BYTES = 12;
/** An entry's times, device, inode, mode, owner and size. */
export const STAT_BYTES = 40;
const HAS_EXTENDED_FLAGS = 0x40;

/** Each entry's path, as `decode` gives it, and where the entry starts. */
export function* entriesIn(
  index: Uint8Array,
  hashBytes: number,
  decode: (bytes: Uint8Array) => string,
): Generator<[path: string, start: number]> {
  if (index.length < HEADER_BYTES || decode(index.subarray(0, 4)) !== 'DIRC') return;
  const header = new DataView(index.buffer, index.byteOffset);
  const sharesPrefixes = header.getUint32(4) === 4;
  const path = new Uint8Array(MAX_PATH_LENGTH);
  let length = 0;
  // Shared prefixes let a small index stand for far more text than it holds.
  let room = 8 * index.length;
  for (let start = HEADER_BYTES, left = header.getUint32(8); left > 0; left--) {
    const flagsAt = start + STAT_BYTES + hashBytes;
    let at = flagsAt + (index[flagsAt]! & HAS_EXTENDED_FLAGS ? 4 : 2);
    // Version 4 says how much to drop from the end of the path before, as a variable-length integer.
    let dropped = sharesPrefixes ? index[at]! & 0x7f : length;
    while (sharesPrefixes && index[at++]! & 0x80) dropped = (dropped + 1) * 0x80 + (index[at]! & 0x7f);
    const end = index.indexOf(0, at);
    const kept = length - dropped;
    length = kept + end - at;
    if (end < 0 || kept < 0 || length > MAX_PATH_LENGTH || (room -= length) < 0) return;
    path.set(index.subarray(at, end), kept);
    yield [decode(path.subarray(0, length)), start];
    start = sharesPrefixes ? end + 1 : start + ((end - start + 8) & ~7);
  }
}

/** The tracked files and the directories above them, relative to the work tree. A damaged index gives what it can. */
export async function trackedPaths(index: Uint8Array, hashBytes: number): Promise<Set<string>> {
  const tracked = new Set<string>();
  const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
  // A deep path stands for many.
  let room = 8 * index.length;
  for await (const entries of inSlices(entriesIn(index, hashBytes, (bytes) => decoder.decode(bytes)))) {
    for (let [path] of entries) {
      for (; path !== '' && !tracked.has(path); path = path.slice(0, Math.max(0, path.lastIndexOf('/')))) {
        if ((room -= path.length) < 0) return tracked;
        tracked.add(path);
      }
    }
  }
  return tracked;
}
