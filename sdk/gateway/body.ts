/** Reads a whole body, or gives undefined as soon as it is known to be longer than `maxBytes`. */
export async function readBody({ body, headers }: Request | Response, maxBytes: number): Promise<Blob | undefined> {
  if (!body) return new Blob();
  const reader = body.getReader();
  const chunks: BlobPart[] = [];
  const declaredBytes = Number(headers.get('content-length')) || 0;
  for (let bytes = 0; Math.max(bytes, declaredBytes) <= maxBytes;) {
    const { done, value } = await reader.read();
    if (done) return new Blob(chunks);
    chunks.push(value);
    bytes += value.length;
  }
  reader.releaseLock();
  return undefined;
}

/** A provider's reply as text, or undefined if it breaks off or is longer than `maxBytes`. Its connection is let go. */
export async function readText(reply: Response, maxBytes: number): Promise<string | undefined> {
  try {
    const body = await readBody(reply, maxBytes);
    if (!body) await reply.body?.cancel();
    return await body?.text();
  } catch {
    return undefined;
  }
}
