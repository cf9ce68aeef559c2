import { WebSocket as NodeWebSocket } from 'ws';

/** Node 20 has no WebSocket, and the one in later versions is slower than `ws`. */
export function openWebSocket(url: string): WebSocket {
  return new NodeWebSocket(url, { perMessageDeflate: false }) as unknown as WebSocket;
}
