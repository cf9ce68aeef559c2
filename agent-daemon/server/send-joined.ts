import type { Duplex } from 'node:stream';

const WHOLE_BINARY_MESSAGE = 0x82;
const LENGTH_IN_2_BYTES = 126;
const LENGTH_IN_8_BYTES = 127;

/**
 * Writes two arrays, of 126 bytes or more together, as one WebSocket message from a server (RFC 6455, section 5.2).
 * ws would have us join them, or send two fragments for the client to join. Either costs a new buffer for all of it.
 */
export function sendJoined(socket: Duplex, head: Uint8Array, tail: Uint8Array): void {
  const length = head.length + tail.length;
  const isShort = length < 2 ** 16;
  const prefix = Buffer.alloc(isShort ? 4 : 10);
  prefix[0] = WHOLE_BINARY_MESSAGE;
  prefix[1] = isShort ? LENGTH_IN_2_BYTES : LENGTH_IN_8_BYTES;
  if (isShort) prefix.writeUint16BE(length, 2);
  else prefix.writeUint32BE(length, 6);
  socket.cork();
  for (const piece of [prefix, head, tail]) socket.write(piece);
  socket.uncork();
}
