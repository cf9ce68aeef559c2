import * as frames from '../../sdk/kaos/protocol/frames.ts';
import { encodeHello, PROTOCOL } from '../../sdk/kaos/protocol/handshake.ts';

/** A client that sends whatever it is told, and keeps what it hears. `dial` takes a listener and gives a transport. */
export function rawClient(dial) {
  let seq = 0;
  const client = {
    heard: [] as frames.Frame[],
    closed: false,
    ...dial({
      onMessage: (message) => typeof message === 'string' || client.heard.push(...frames.decodeFrames(message)),
      onClose: () => (client.closed = true),
    }),
    hello: (token = 'user', resume?) => client.send(encodeHello({ protocol: PROTOCOL, token, resume })),
    frame: (type, call, payload?, lane?) => client.send(frames.encodeFrame(type, payload, ++seq, call, lane)),
    call: (call, op, args) => client.frame(frames.CALL, call, frames.encodeJson({ op, args })),
    /** The JSON of each frame of a type that it has heard. */
    said: (type) =>
      client.heard.filter((frame) => frame.type === type).map(({ payload }) => frames.decodeJson(payload)),
  };
  return client;
}
