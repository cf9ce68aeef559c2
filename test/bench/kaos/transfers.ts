// The three bulk jobs, done by us and by the floor, in Node or a page. A download gives the chunks that it received.

export async function chunksOf(stream) {
  const chunks: Uint8Array[] = [];
  for await (const chunk of stream) chunks.push(chunk);
  return chunks;
}

export const kaosTransfers = (kaos) => ({
  read: async (path) => [await kaos.readBytes(path)],
  stdout: async (path) => chunksOf((await kaos.exec('cat', path)).stdout),
  upload: (path, data) => kaos.writeBytes(path, data),
});

export function floorTransfers(client) {
  return {
    async read(path) {
      let whole;
      let at = 0;
      client.onNotice = ({ size }) => (whole = new Uint8Array(size));
      client.onBytes = (bytes) => whole.set(bytes, (at += bytes.length) - bytes.length);
      await client.call('read', { path });
      return [whole];
    },
    async stdout(path) {
      const chunks: Uint8Array[] = [];
      client.onBytes = (bytes) => chunks.push(bytes);
      await client.call('stdout', { path });
      return chunks;
    },
    async upload(path, data, safely = false) {
      void client.call('begin', { path, safely });
      for (let at = 0; at < data.length;) client.socket.send(data.subarray(at, (at += 256 << 10)));
      await client.call('end');
    },
  };
}

export function assertChunks(chunks: Uint8Array[], expected: Uint8Array, name: string) {
  let at = 0;
  for (const chunk of chunks)
    for (let i = 0; i < chunk.length; i++) if (chunk[i] !== expected[at++]) throw new Error(`${name} is wrong.`);
  if (at !== expected.length) throw new Error(`${name} gave ${at} bytes.`);
}
