// A promise for each delta would cost more than parsing it. So parts travel in batches, one for each network read,
// and become single items only at the public edge.
import type { StreamedMessagePart } from './message.ts';
import type { StreamedMessage } from './provider.ts';

export type PartBatches = AsyncGenerator<readonly StreamedMessagePart[], void>;

/** The items of all batches, one by one. It is written by hand, as an async generator costs three times as much. */
export function flatten<T>(batches: AsyncGenerator<Iterable<T>, void>): AsyncIterableIterator<T> {
  let items: Iterator<T> | undefined;
  let refilling: Promise<IteratorResult<T>> | undefined;

  async function refill(): Promise<IteratorResult<T>> {
    try {
      for (;;) {
        const batch = await batches.next();
        if (batch.done) return batch;
        items = batch.value[Symbol.iterator]();
        const item = items.next();
        if (!item.done) return item;
      }
    } finally {
      refilling = undefined;
    }
  }

  function next(): Promise<IteratorResult<T>> {
    if (refilling) return refilling.then(next, next);
    const item = items?.next();
    return item && !item.done ? Promise.resolve(item) : (refilling = refill());
  }

  const iterator: AsyncIterableIterator<T> = {
    next,
    async return() {
      await batches.return();
      items = undefined;
      return { done: true, value: undefined };
    },
    [Symbol.asyncIterator]: () => iterator,
  };
  return iterator;
}

// Keyed by the iterator, so that a wrapper which replaces a stream's iterator is never bypassed.
const batchesByIterator = new WeakMap<object, PartBatches>();

/** An iterator of parts, whose batches `batchesOf` can get back. */
export function iterateParts(batches: PartBatches): AsyncIterator<StreamedMessagePart> {
  const iterator = flatten(batches);
  batchesByIterator.set(iterator, batches);
  return iterator;
}

/** Any provider's stream, in batches. */
export function batchesOf(stream: StreamedMessage): PartBatches {
  const iterator = stream[Symbol.asyncIterator]();
  return batchesByIterator.get(iterator) ?? singly({ [Symbol.asyncIterator]: () => iterator });
}

async function* singly(parts: AsyncIterable<StreamedMessagePart>): PartBatches {
  for await (const part of parts) yield [part];
}
