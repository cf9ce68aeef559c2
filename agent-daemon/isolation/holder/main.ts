// DIR's holder: `kaos-holder.js REAL_DIR`. It owns the named processes and sandboxes of DIR's daemons, and outlives them.
// It prints a line once it listens, and exits with 0 at once if another holder is there first.
import type { Socket } from 'node:net';
import type { Backend } from '../../../sdk/kaos/backend.ts';
import { backendOf } from '../../../sdk/kaos/create-kaos.ts';
import { kaosError } from '../../../sdk/kaos/errors.ts';
import type { ProcessInfo } from '../../../sdk/kaos/kaos.ts';
import { oneAtATime } from '../../../sdk/shared/pool.ts';
import { LocalKaos } from '../../backends/local/local-kaos.ts';
import { endNamed } from '../../backends/machine/processes/process-table.ts';
import { StreamServer } from '../../backends/stdio/stream-server.ts';
import { acquireLock } from '../../socket-lock.ts';
import { nextStopSignal } from '../../stop-signal.ts';
import type { SandboxSpec } from '../sandbox/plan.ts';
import { SandboxPool } from '../sandbox/pool.ts';
import { holderFolder, type Joining, onLines, removeEmptyFolders, sendLine, STOP_TOKEN, VERSION } from './socket.ts';

/** Also the time that the daemon which starts it has to join. */
const REVIEW_EVERY_MS = 5000;

const realDir = process.argv[2]!;
const daemons = new Map<Socket, Joining>();
const log = (line: string): void => daemons.forEach((_, socket) => sendLine(socket, { log: line }));
const pool = new SandboxPool([], log);
const inTurn = oneAtATime();
let machine: Promise<Required<Backend>> | undefined;
/** The ids of the processes that a daemon with `--keep-processes` has left. */
let kept = new Set<string | undefined>();
/** Runs while the other processes wait for the next daemon. */
let waiting: NodeJS.Timeout | undefined;
/** The last daemon to leave had `--keep-processes`. */
let isKeeping = false;
let stopping: Promise<never> | undefined;

function backendFor(token: string): Backend | Promise<Backend> {
  if (token === STOP_TOKEN || stopping) return stop();
  const [id, json] = token.split(/ (.*)/s);
  const daemon = [...daemons.values()].find((joined) => joined.id === id);
  if (!daemon) throw kaosError('EINVAL', "DIR's holder is of a later version. End it with `kaos-daemon DIR --stop`.");
  const spec = JSON.parse(json!) as SandboxSpec | null;
  if (spec) return pool.backendFor(daemon.plan!, spec);
  // Each daemon sends its own environment with a command, so nothing of the first one's lives on here.
  return (machine ??= LocalKaos.create({ cwd: '/', env: {} }).then(backendOf));
}

async function namedProcesses(): Promise<(ProcessInfo & { backend: Required<Backend> })[]> {
  const lists = [...(machine ? [await machine] : []), ...pool.running()].map(async (backend) =>
    (await backend.processes({}).catch(() => [])).map((info) => ({ ...info, backend })),
  );
  return (await Promise.all(lists)).flat();
}

/** Ends what none of the daemons would show or allow, so that nothing runs unseen. */
async function enforcePolicies(): Promise<void> {
  const joined = [...daemons.values()];
  if (machine && !joined.some(({ onMachine }) => onMachine)) {
    const backend = await machine;
    const names = (await backend.processes({})).map(({ name }) => name).join(', ');
    machine = undefined;
    await backend.close();
    if (names) log(`Ended the processes that this daemon's flags do not allow: ${names}.`);
  }
  const plans = joined.flatMap(({ plan }) => plan ?? []);
  const undecided = [...daemons].filter(([, { plan }]) => plan === undefined && pool.size > 0);
  for (const [socket] of undecided) sendLine(socket, { needsPlan: true });
  if (plans.length > 0 || undecided.length === 0) await pool.setPlans(plans);
}

/** With no daemon, it ends the processes whose time is up, and exits unless others are left, or a sandbox may still wait. */
async function review(): Promise<void> {
  if (daemons.size > 0) return;
  const all = waiting || kept.size > 0 ? await namedProcesses() : [];
  const due = waiting ? [] : all.filter(({ id }) => !kept.has(id));
  const isNeeded = due.length < all.length || (pool.size > 0 && (!!waiting || isKeeping));
  // Once its socket has been deleted, nobody could ever attach to its processes, or stop them.
  if (!isNeeded || !(await lock!.isHeld())) return stop();
  await Promise.allSettled(due.map(({ backend, ...info }) => endNamed(backend, info)));
}

/** A plan may come after its daemon has left, whose socket is destroyed by then. */
async function join(socket: Socket, daemon: Joining): Promise<void> {
  if (daemon.version !== VERSION || socket.destroyed) return void socket.destroy();
  daemons.set(socket, daemon);
  await enforcePolicies();
  sendLine(socket, daemon.plan === undefined ? { joined: true } : { planned: true });
}

async function leave(socket: Socket, isInterrupted: boolean): Promise<void> {
  const daemon = daemons.get(socket);
  if (!daemon) return;
  daemons.delete(socket);
  isKeeping = daemon.waitMs === null;
  if (isKeeping) kept = new Set((await namedProcesses()).map(({ id }) => id));
  const timeIsUp = (): void => {
    waiting = undefined;
    void inTurn(review);
  };
  clearTimeout(waiting);
  waiting = daemon.waitMs && !isInterrupted ? setTimeout(timeIsUp, daemon.waitMs) : undefined;
  await (daemons.size > 0 ? enforcePolicies() : review());
  socket.destroy();
}

/** Whoever waits for an answer from now on sees the socket close when this process exits. */
function stop(): Promise<never> {
  return (stopping ??= (async () => {
    await lock!.release().catch(() => {});
    await Promise.allSettled([removeEmptyFolders(realDir), machine?.then((backend) => backend.close()), pool.close()]);
    process.exit(0);
  })());
}

const server = new StreamServer(backendFor, Infinity);
function onConnection(socket: Socket): void {
  const inOrder = (work: () => Promise<void>): void => void inTurn(() => stopping ?? work());
  socket.on('error', () => {}).on('close', () => inOrder(() => leave(socket, false)));
  socket.once('data', (first: Buffer) => {
    socket.pause().unshift(first);
    if (first.toString('latin1', 0, 1) !== '{') return void server.serve(socket, socket);
    onLines<Joining | { isInterrupted: boolean }>(socket, (line) =>
      inOrder(() => ('version' in line ? join(socket, line) : leave(socket, line.isInterrupted))),
    );
  });
}

for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
const lock = await acquireLock(await holderFolder(realDir), onConnection).catch((error: Error) => {
  console.error(error.message);
  process.exit(1);
});
if (!lock) process.exit(0);
void nextStopSignal().then(stop);
setInterval(() => void inTurn(review), REVIEW_EVERY_MS);
process.stdout.write('listening\n');
