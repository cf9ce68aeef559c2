// The daemon's side of the relay, against a plain WebSocket server that stands in for the Worker.
import { once } from 'node:events';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { WebSocketServer } from 'ws';
import { dialRelay, parseRelayUrl } from '../../agent-daemon/server/relay/dial-relay.ts';
import { BOX_PING_MS, CLOSE, DATA, encodeRelayFrame, OPEN } from '../../sdk/kaos/relay-frames.ts';
import { PATIENCE } from './support.ts';

afterEach(() => void vi.useRealTimers());

async function setUp(serverOptions = {}) {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0, ...serverOptions });
  await once(server, 'listening');
  const [dials, links, log] = [[], [], []];
  server.on('connection', (socket, { headers }) => {
    const received = [];
    socket.on('message', (data, isBinary) => received.push(isBinary ? new Uint8Array(data as any) : `${data as any}`));
    socket.send('pong');
    dials.push({ socket, headers, received });
  });
  const dialler = dialRelay({
    url: `ws://127.0.0.1:${(server.address() as any).port}/box/a`,
    secret: 'the secret',
    log: (line) => log.push(line),
    accept(transport, peer) {
      const link = { transport, peer, onMessage: vi.fn(), onClose: vi.fn() };
      links.push(link);
      return link;
    },
  });
  onTestFinished(async () => {
    await dialler.close();
    server.close();
  });
  await expect.poll(() => log.length, PATIENCE).toBe(1);
  async function openChannel(channel) {
    const count = links.length;
    dials.at(-1).socket.send(encodeRelayFrame(OPEN, channel, Buffer.from('192.0.2.1')));
    await expect.poll(() => links.length, PATIENCE).toBe(count + 1);
    return links.at(-1);
  }
  return { dials, log, dialler, openChannel };
}

test.each([
  ['wss://example.com/box/a', 'wss://example.com/box/a'],
  ['https://example.com/kaos/box/a/', 'wss://example.com/kaos/box/a'],
  ['ws://localhost:8787/box/a', 'ws://localhost:8787/box/a'],
  ['http://[::1]:8787/box/a', 'ws://[::1]:8787/box/a'],
])('%s means %s', (text, href) => expect(parseRelayUrl(text).href).toBe(href));

test.each([
  ['ws://example.com/box/a', 'Use wss://'],
  ['ws://127.0.0.1.example.com/box/a', 'Use wss://'],
  ['example.com/box/a', 'wss://HOST/box/NAME'],
  ['ftp://example.com/box/a', 'wss://HOST/box/NAME'],
  ['wss://example.com', 'wss://HOST/box/NAME'],
  ['wss://example.com/box/a/kaos', 'wss://HOST/box/NAME'],
  ['https://example.com/box/a/#token=t', 'wss://HOST/box/NAME'],
])('%s is refused', (text, message) => expect(() => parseRelayUrl(text)).toThrow(message));

test("a channel carries bytes, answers its own pings, and ends at either end's word", async () => {
  const { dials, openChannel } = await setUp();
  const [first, second] = [await openChannel(1), await openChannel(2)];
  expect(first.peer).toBe('192.0.2.1');
  first.transport.send('ping');
  first.transport.send(new Uint8Array([7]));
  await expect.poll(() => first.onMessage.mock.calls, PATIENCE).toEqual([['pong']]);
  first.transport.close();
  first.transport.send(new Uint8Array([8]));
  second.transport.send(new Uint8Array([9]));
  await expect
    .poll(() => dials[0].received.filter((message) => message !== 'ping'), PATIENCE)
    .toEqual([
      encodeRelayFrame(DATA, 1, new Uint8Array([7])),
      encodeRelayFrame(CLOSE, 1),
      encodeRelayFrame(DATA, 2, new Uint8Array([9])),
    ]);

  dials[0].socket.send(encodeRelayFrame(DATA, 1, new Uint8Array([1])));
  dials[0].socket.send(encodeRelayFrame(CLOSE, 2));
  await expect.poll(() => second.onClose, PATIENCE).toHaveBeenCalledOnce();
  expect(first.onMessage).toHaveBeenCalledOnce();
});

test('a relay that falls silent is dropped with its channels, and dialled again as the same instance', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  const { dials, log, openChannel } = await setUp();
  const link = await openChannel(1);
  vi.advanceTimersByTime(4 * BOX_PING_MS);
  vi.useRealTimers();
  await expect.poll(() => dials.length, PATIENCE).toBe(2);
  expect(link.onClose).toHaveBeenCalledOnce();
  expect(log[1]).toMatch(/^Lost the relay.*no answer for 15 s/);
  expect(dials[1].headers['kaos-instance']).toBe(dials[0].headers['kaos-instance']);
  expect(JSON.stringify(dials[0].headers)).not.toContain('the secret');
});

test('close sends a close frame, and ends each channel', async () => {
  const { dials, dialler, openChannel } = await setUp();
  const link = await openChannel(1);
  const [[code]] = await Promise.all([once(dials[0].socket, 'close'), dialler.close()]);
  expect(code).toBe(1001);
  await expect.poll(() => link.onClose, PATIENCE).toHaveBeenCalledOnce();
});

test('close gives up on a relay that does not answer', async () => {
  const { dials, dialler, openChannel } = await setUp();
  const link = await openChannel(1);
  dials[0].socket.pause();
  await dialler.close();
  dials[0].socket.terminate();
  await expect.poll(() => link.onClose, PATIENCE).toHaveBeenCalledOnce();
});

test("another server's refusal is logged once, however often it comes", async () => {
  const verifyClient = vi.fn((_, answer) => answer(false, 502, '<html>'));
  const { log } = await setUp({ verifyClient: (info, answer) => verifyClient(info, answer) });
  await expect.poll(() => verifyClient.mock.calls.length, PATIENCE).toBeGreaterThanOrEqual(3);
  expect(log).toEqual([expect.stringMatching(/^Cannot join the relay.*HTTP 502/)]);
});
