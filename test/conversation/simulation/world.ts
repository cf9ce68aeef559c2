// The real host on a simulated store, machine and model. A host dies at a point between two writes or effects: from then
// on nothing that it awaits ever settles, and its timers never fire.
import { defineTool } from 'kaos-sdk/agent';
import { ConversationError, createMemoryStore } from 'kaos-sdk/conversation';
import { kaosError } from 'kaos-sdk/kaos';
import { createScriptedProvider } from 'kaos-sdk/testing';
import * as z from 'zod';
import { isSuspended, Suspension } from '../../../sdk/agent/suspension.ts';
import { createRunner } from '../../../sdk/conversation/runners.ts';
import { ConversationHost } from '../../../sdk/conversation/host/host.ts';
import { LiveSockets } from '../../../sdk/conversation/host/live-sockets.ts';
import { abortable } from '../../../sdk/shared/abort.ts';

export const ID = 'chat';
const NEVER = () => new Promise<never>(() => {});
const TOOL = { description: '', input: z.object({}), run() {} };
/** `command` is a named process, like bash, and may leave children. `effect` cannot be found again, like a write. `look` needs no approval. */
const TOOLS = ['command', 'effect', 'look'].map((name) => defineTool({ ...TOOL, name, readOnly: name === 'look' }));
const NO_FILE = kaosError('EACCES', 'The simulated machine lets no file be read.');
const NO_STREAM = { cancel() {} };
const AWAY = kaosError('EHOSTDOWN', 'The box is away.');

/** `runner` and `processCalls` put another runner, and its processes, in place of our agent and its tools. */
export function simulatedWorld(clock, { diesAt, onStart, onRequest, onStored, runner, limits, processCalls }: any) {
  const store = createMemoryStore();
  const world = {
    /** Every entry that has reached the store. */
    log: [],
    processes: new Map(),
    points: 0,
    crashes: 0,
    calls: 0,
    lives: 0,
    repliesLeft: 2 + clock.below(5),
    isDiskFull: false,
    isBoxAway: false,
    life: undefined,
    complaints: [],
    /** Each delivery that the receiver has taken. */
    events: [],
    outbox: store.outbox!,
    async restartGracefully() {
      const { life } = world;
      if (!life || life.isClosing) return;
      life.isClosing = true;
      await life.host.close();
      end(life);
    },
  };

  function end(life) {
    if (life.isDead) return;
    life.isDead = true;
    world.life = undefined;
    for (const hangUp of life.hangUps) hangUp();
    clock.after(clock.below(300), start);
  }

  function start() {
    const life: any = { isDead: false, hangUps: new Set() };
    /** Awaited on both sides of each write and effect. */
    const point = (delayMs = 0) => {
      if (!life.isDead && diesAt(world.points++)) {
        world.crashes++;
        end(life);
      }
      if (life.isDead) return NEVER();
      return delayMs ? new Promise((resolve) => lifeClock.after(delayMs, resolve)) : undefined;
    };
    const lifeClock = { ...clock, after: (delayMs, task) => clock.after(delayMs, () => life.isDead || task()) };

    // The directory stands for all that a prompt says of its machine, and the description for a deploy that changes a tool.
    const description = `Life ${++world.lives}`;
    const tools = TOOLS.map((tool) => ({ ...tool, description, ...behaviours(point)[tool.name] }));
    const hasKey = world.lives === 1 || !clock.chance(0.03);
    const models = {
      upstreams: ['sim'],
      open() {
        if (!hasKey) throw new Error('The provider has no key.');
        return { provider: createScriptedProvider(Array(20).fill(reply(point))) };
      },
    };

    life.host = new ConversationHost({
      clock: lifeClock,
      store: { ...store, open: async (key) => mortalLog(await store.open(key), point), outbox: mortalOutbox(point) },
      async onEvent({ data }, { id }) {
        await point(clock.below(30));
        if (clock.chance(0.2)) throw new Error('The receiver is down.');
        world.events.push({ id, entry: data.entry });
        await point();
      },
      runner: runner ?? createRunner(models, { tools }),
      async openMachine() {
        await point();
        if (world.isBoxAway) throw AWAY;
        return { kaos: machine(point), close() {} };
      },
      limits: { cachedConversations: clock.below(2), waitingMs: clock.pick([0, 100, 60_000]), ...limits },
      secretId: () => '',
      log: (line) => world.complaints.push(line),
    });
    life.sockets = new LiveSockets(life.host);
    world.life = life;
    life.host.resume().catch(() => {});
  }

  const mortalLog = (log, point) => ({
    read: (after, maxBytes) => log.read(after, clock.chance(0.2) ? 300 : maxBytes),
    async append(after, entries, summary) {
      await point(clock.below(2) * 3);
      if (world.isDiskFull) throw new ConversationError(507, 'The disk is full.');
      await log.append(after, entries, summary);
      for (const text of entries) {
        world.log.push(JSON.parse(text));
        onStored(world.log.at(-1));
      }
      await point();
    },
  });

  const mortalOutbox = (point) => ({
    ...world.outbox,
    async put(number, text) {
      await point();
      if (world.isDiskFull) throw new ConversationError(507, 'The disk is full.');
      await world.outbox.put(number, text);
      await point();
    },
    remove: async (number) => (await point(), world.outbox.remove(number)),
  });

  const machine = (point) => {
    async function reach() {
      await point();
      if (world.isBoxAway) throw AWAY;
    }
    return {
      // Not Linux, where a stop would also look for marks: names alone must do.
      osEnv: { osKind: 'macOS', osArch: 'x64', osVersion: '', shellName: 'sh', shellPath: '/bin/sh' },
      // Checkpoints need `write`, so each turn falls back on the tools' own edits.
      features: { exec: true, write: false, unreadable: true },
      pathClass: () => 'posix',
      getcwd: () => `/${clock.now()}`,
      realpath: async () => '/',
      stat: () => Promise.reject(NO_FILE),
      async processes() {
        await reach();
        const listed = [...world.processes].filter(([, { isForgotten }]) => !isForgotten);
        return listed.map(([name, { isRunning, hasChildren }]) => ({ name, running: isRunning, hasChildren }));
      },
      attach: async (name) => ({
        stdout: NO_STREAM,
        stderr: NO_STREAM,
        async kill() {
          await reach();
          const process = world.processes.get(name);
          process.isKilled ||= process.isRunning;
          process.isRunning = process.hasChildren = false;
        },
        wait: async () => 0,
        dispose() {},
      }),
      async forget(name) {
        await reach();
        const process = world.processes.get(name);
        process.isForgotten = !process.isRunning;
      },
      ...processCalls?.(reach),
    };
  };

  const reply = (point) => async (request) => {
    await point();
    onRequest(request);
    const count = world.repliesLeft-- > 0 ? clock.below(4) : 0;
    const call = () => ({ id: `call${++world.calls}`, name: clock.pick(['command', 'command', 'effect', 'look']) });
    const toolCalls = Array.from({ length: count }, call);
    async function* parts() {
      yield { type: 'text', text: 'One ' };
      await point(clock.below(40));
      yield { type: 'text', text: 'moment.' };
    }
    return { parts: parts(), toolCalls };
  };

  function behaviours(point) {
    async function follow({ processName, signal, onOutput }) {
      const process = world.processes.get(processName);
      if (!process || process.isForgotten) throw new Error('The outcome is unknown.');
      onOutput('working');
      await abortable(process.exited, signal).catch(() => {});
      await point();
      if (isSuspended(signal)) throw signal.reason;
      if (world.isBoxAway && !signal.aborted) throw new Suspension({ cause: AWAY });
      if (!process.isRunning && !process.isKilled) return `output of ${process.toolCallId}`;
      if (world.isBoxAway) throw new Error('Its end was not seen.');
      Object.assign(process, { isRunning: false, hasChildren: false, isKilled: true });
      throw new Error('It was killed.');
    }
    async function effect({ toolCallId }) {
      await point();
      onStart(toolCallId);
      await point(clock.below(10));
      return `output of ${toolCallId}`;
    }
    return {
      command: {
        async run(_, context) {
          const { toolCallId, processName } = context;
          await point();
          onStart(toolCallId);
          const exited = clock.sleep(clock.below(400));
          const process = { toolCallId, isRunning: true, hasChildren: clock.chance(0.3), exited };
          void process.exited.then(() => (process.isRunning = false));
          world.processes.set(processName, process);
          await point();
          return follow(context);
        },
        resume: (_, context) => follow(context),
      },
      effect: { run: (_, context) => effect(context) },
      look: { run: (_, context) => effect(context) },
    };
  }

  start();
  return world;
}
