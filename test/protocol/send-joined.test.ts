import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { sendJoined } from '../../agent-daemon/server/send-joined.ts';

test('two arrays arrive as one message, in order with those of ws, at each size of the length field', async () => {
  const messages = [126, 65_535, 65_536, 1 << 20].map((length) => randomBytes(length));
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  onTestFinished(() => server.close());
  server.on('connection', (socket, request) => {
    for (const message of messages) {
      sendJoined(request.socket, message.subarray(0, 14), message.subarray(14));
      socket.send('between');
    }
    socket.close();
  });
  await once(server, 'listening');

  const heard: string[] = [];
  const client = new WebSocket(`ws://127.0.0.1:${(server.address() as any).port}`);
  client.on('message', (data: Buffer, isBinary) => heard.push(data.toString(isBinary ? 'base64' : 'utf8')));
  await once(client, 'close');
  expect(heard).toEqual(messages.flatMap((message) => [message.toString('base64'), 'between']));
});
