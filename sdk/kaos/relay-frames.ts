// What a box and its relay say to each other: the links of many clients, as channels of one WebSocket.

/** Names one run of a daemon, so that the relay can tell its redial from a second daemon. */
export const INSTANCE_HEADER = 'kaos-instance';

/** A box pings this often, busy or not. */
export const BOX_PING_MS = 5000;
/** Each end gives the other up after this long a silence. */
export const BOX_SILENCE_MS = 3 * BOX_PING_MS;

/** From the relay: a client has passed its check. The payload is the client's address, as text. */
export const OPEN = 1;
/** Either way: the payload is one message of the client's link. */
export const DATA = 2;
/** Either way: the channel has ended. It gets no answer. */
export const CLOSE = 3;

export const RELAY_HEADER_BYTES = 5;

export interface RelayFrame {
  kind: number;
  channel: number;
  payload: Uint8Array<ArrayBuffer>;
}

export function encodeRelayFrame(kind: number, channel: number, payload?: Uint8Array): Uint8Array<ArrayBuffer> {
  const message = new Uint8Array(RELAY_HEADER_BYTES + (payload?.length ?? 0));
  message[0] = kind;
  new DataView(message.buffer).setUint32(1, channel);
  if (payload) message.set(payload, RELAY_HEADER_BYTES);
  return message;
}

/** Gives undefined for a message that is too short to be a frame. The payload is a view of the message. */
export function decodeRelayFrame(message: Uint8Array<ArrayBuffer>): RelayFrame | undefined {
  if (message.length < RELAY_HEADER_BYTES) return undefined;
  const header = new DataView(message.buffer, message.byteOffset);
  return { kind: header.getUint8(0), channel: header.getUint32(1), payload: message.subarray(RELAY_HEADER_BYTES) };
}

/** What a daemon shows to prove that it is the box. It signs no token, so a mistyped host learns no way in. */
export async function dialProof(boxSecret: string): Promise<string> {
  const digest = await crypto.subtle.digest('SHA-256', new TextEncoder().encode(`kaos.relay.v1 ${boxSecret}`));
  return btoa(String.fromCharCode(...new Uint8Array(digest)));
}
