import { once } from 'node:events';
import { connect, createServer } from 'node:net';

const PACKET_BYTES = 4096;

/** A TCP proxy with a round trip and a rate. Like a bloated router, it queues whatever it is given. */
export async function slowLink(url: string, { roundTripMs, bytesPerMs = Infinity }) {
  function delay(from, to) {
    const queue: { at: number; bytes: Buffer }[] = [];
    let busyUntil = 0;
    const deliver = () => {
      while (queue[0] && queue[0].at <= performance.now()) to.write(queue.shift()!.bytes);
      if (queue[0]) setTimeout(deliver, Math.max(1, queue[0].at - performance.now()));
    };
    from.setNoDelay().on('error', () => {});
    from.on('close', () => to.destroy());
    from.on('data', (chunk) => {
      if (queue.length === 0) setTimeout(deliver, roundTripMs / 2);
      const step = bytesPerMs === Infinity ? chunk.length : PACKET_BYTES;
      for (let at = 0; at < chunk.length;) {
        const bytes = chunk.subarray(at, (at += step));
        busyUntil = Math.max(busyUntil, performance.now()) + bytes.length / bytesPerMs;
        queue.push({ at: busyUntil + roundTripMs / 2, bytes });
      }
    });
  }

  const address = new URL(url);
  const { port } = address;
  const server = createServer((client) => {
    const target = connect(Number(port), '127.0.0.1');
    delay(client, target);
    delay(target, client);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  address.port = `${(server.address() as any).port}`;
  return address.href;
}
