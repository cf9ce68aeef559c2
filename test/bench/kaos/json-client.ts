/** Plain JSON calls over a WebSocket, in Node or a page. Other messages go to `onBytes` and `onNotice`. */
export async function jsonClient(socket) {
  socket.binaryType = 'arraybuffer';
  await new Promise((resolve) => socket.addEventListener('open', resolve));
  const pending = new Map();
  let lastId = 0;
  const client = {
    socket,
    onBytes: (_bytes: Uint8Array) => {},
    onNotice: (_notice) => {},
    call: (method, params = {}): Promise<any> =>
      new Promise((resolve, reject) => {
        pending.set(++lastId, ({ result, error }) => (error ? reject(new Error(error.message)) : resolve(result)));
        socket.send(JSON.stringify({ id: lastId, method, params }));
      }),
  };
  socket.addEventListener('message', ({ data }) => {
    if (typeof data !== 'string') return client.onBytes(new Uint8Array(data));
    const message = JSON.parse(data);
    (pending.get(message.id) ?? client.onNotice)(message);
    pending.delete(message.id);
  });
  return client;
}
