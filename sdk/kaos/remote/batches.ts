import type { Receiver } from '../protocol/receiver.ts';

/** Reads a stream in which each line is a JSON array. */
export async function* batchesOf<Item>(receiver: Receiver): AsyncGenerator<Item[]> {
  const decoder = new TextDecoder();
  let partial = '';
  for (let chunk; (chunk = await receiver.read());) {
    const lines = decoder.decode(chunk, { stream: true }).split('\n');
    lines[0] = partial + lines[0]!;
    partial = lines.pop()!;
    for (const line of lines) yield JSON.parse(line) as Item[];
  }
}

export async function itemsOf<Item>(receiver: Receiver): Promise<Item[]> {
  const batches: Item[][] = [];
  for await (const batch of batchesOf<Item>(receiver)) batches.push(batch);
  return batches.flat();
}
