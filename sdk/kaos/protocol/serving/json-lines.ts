const encoder = new TextEncoder();

/** Each batch as one line of JSON. A batch is asked for only when the one before it has been sent. */
export function jsonLines(batches: AsyncIterable<unknown[]> | Iterable<unknown[]>): ReadableStream<Uint8Array> {
  const lines = (async function* () {
    for await (const batch of batches) yield encoder.encode(`${JSON.stringify(batch)}\n`);
  })();
  return new ReadableStream(
    {
      async pull(controller) {
        const { done, value } = await lines.next();
        if (done) controller.close();
        else controller.enqueue(value);
      },
      async cancel() {
        await lines.return();
      },
    },
    { highWaterMark: 0 },
  );
}
