// Chromium and workerd cannot start a process or make a folder, so portable tests ask this server to do it.
// `fixtures/NAME.ts` default-exports `start(options)`, which gives `{ value, stop, actions? }`.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

export default async function setup(project) {
  const running = new Map();
  const commands = {
    async start(name, options) {
      const { default: start } = await import(`./fixtures/${name}.ts`);
      const fixture = await start(options);
      const id = randomUUID();
      running.set(id, fixture);
      return { id, value: fixture.value };
    },
    act: (id, action, ...args) => running.get(id).actions[action](...args),
    async stop(id) {
      const fixture = running.get(id);
      running.delete(id);
      await fixture?.stop();
    },
  };

  // The secret path keeps other pages on this machine from starting things.
  const path = `/${randomUUID()}`;
  const server = createServer((request, response) => {
    if (request.url !== path) return void response.writeHead(404).end();
    void json(request)
      .then(([command, ...args]: any) => commands[command](...args))
      .then(
        (result) => ({ result }),
        (error) => ({ error: error.stack }),
      )
      .then((reply) =>
        response.writeHead(200, { 'access-control-allow-origin': '*', connection: 'close' }).end(JSON.stringify(reply)),
      );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  project.provide('fixtureServer', `http://127.0.0.1:${(server.address() as any).port}${path}`);

  return async () => {
    await Promise.all([...running.keys()].map((id) => commands.stop(id)));
    server.close();
  };
}
