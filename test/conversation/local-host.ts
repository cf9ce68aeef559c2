// A host in this process, on a real machine, that a test can restart and cut off from its box.
import { createMemoryStore } from 'kaos-sdk/conversation';
import { kaosError } from 'kaos-sdk/kaos';
import { LocalKaos } from 'kaos-sdk/node';
import { createScriptedProvider } from 'kaos-sdk/testing';
import { onTestFinished } from 'vitest';
import { Conversations } from '../../sdk/conversation/client/conversations.ts';
import { createRunner } from '../../sdk/conversation/runners.ts';
import { ConversationHost } from '../../sdk/conversation/host/host.ts';
import { inProcessEndpoint } from '../../sdk/conversation/host/in-process.ts';
import { systemClock } from '../../sdk/kaos/protocol/clock.ts';
import { daemonFolders, removeFolder } from '../support/folders.ts';
import { ALL_SCOPES, MODEL } from './support.ts';

export const calls = (name, input) => ({ toolCalls: [{ name, arguments: input }] });
export const command = (line, more = {}) => calls('bash', { command: line, ...more });

/** `start(options)` closes the last host, and gives the client of a new one. `options` may hold `tools`, `limits`, `provider` or `runner`. */
export async function localWorld(replies, files = {}) {
  const { scratch, home, dir } = daemonFolders(files);
  const kaos = await LocalKaos.create({ cwd: dir, env: { PATH: process.env.PATH, HOME: home } });
  const provider = createScriptedProvider(replies);
  const world = { kaos, dir, store: createMemoryStore(), requests: provider.requests, isBoxAway: false, start, close };
  let host, client;

  async function close() {
    await client?.close();
    await host?.close();
  }

  async function start(options: any = {}): Promise<Conversations> {
    await close();
    const open = options.provider ?? (() => provider);
    const models = {
      upstreams: options.upstreams ?? [MODEL.upstream],
      open: ({ model }) => ({ provider: open(model) }),
    };
    host = new ConversationHost({
      store: world.store,
      clock: systemClock,
      limits: options.limits,
      runner: options.runner ?? createRunner(models, options),
      async openMachine() {
        if (world.isBoxAway) throw kaosError('EHOSTDOWN', 'The box is away.');
        return { kaos: world.kaos, close() {} };
      },
      secretId: () => '',
      log() {},
    });
    await host.resume();
    const endpoint = inProcessEndpoint(host, async () => ({ scopes: ALL_SCOPES as any }));
    return (client = new Conversations({ ...endpoint, token: () => '' }));
  }

  onTestFinished(async () => {
    await close();
    await kaos.close();
    removeFolder(scratch);
  });
  return world;
}
