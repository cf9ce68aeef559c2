// How a daemon starts, joins and stops DIR's holder.
import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { kaosError } from '../../../sdk/kaos/errors.ts';
import { encodeHello, PROTOCOL } from '../../../sdk/kaos/protocol/handshake.ts';
import { withoutTerminals } from '../../backends/local/processes/open-terminals.ts';
import type { Log } from '../../log.ts';
import { HOLDER_PROGRAM, NODE_FLAGS } from '../../programs.ts';
import { connectToOwner, type OwnerLink } from '../../socket-lock.ts';
import type { Plan } from '../sandbox/plan.ts';
import { holderFolder, type Joining, onLines, sendLine, STOP_TOKEN } from './socket.ts';

const ANSWER_WITHIN_MS = 20_000;
/** A holder that has nothing to keep may exit just as we reach it. */
const JOIN_ATTEMPTS = 3;

/** With `pid`, it takes no other holder. */
export async function connectToHolder(realDir: string, pid?: number): Promise<OwnerLink | undefined> {
  const link = await connectToOwner(await holderFolder(realDir));
  if (pid === undefined || link?.pid === pid) return link;
  link?.socket.destroy();
}

export interface HolderLink extends OwnerLink {
  /** Resolves once the holder has the daemon's plan for sandboxes. */
  sendPlan(): Promise<unknown>;
}

/** A daemon that joins. */
export interface Member {
  realDir: string;
  /** Gives null where there can be no sandbox. */
  findPlan: () => Promise<Plan | null>;
  log: Log;
}

/** Resolves once the daemon's policy holds. Gives undefined if there is no holder, and none is to be started. */
export async function joinHolder(member: Member, joining: Joining, mayStart: boolean): Promise<HolderLink | undefined> {
  const { realDir, log } = member;
  for (let attempt = 0; attempt < JOIN_ATTEMPTS; attempt++) {
    const running = await connectToHolder(realDir);
    if (!running && !mayStart) return undefined;
    const link = running ?? (await startHolder(realDir));
    if (!link) continue;
    const joined = await greet(link, joining, member);
    if (joined) return joined;
    // It hung up. Unless it has exited, it is of another version.
    if (await stopHolder(realDir, link.pid)) {
      log('Ended the holder of another version of kaos-daemon, with its processes.');
    }
  }
  throw new Error('it exits whenever it is reached');
}

/** Gives undefined if the holder hangs up. */
async function greet(link: OwnerLink, joining: Joining, { findPlan, log }: Member): Promise<HolderLink | undefined> {
  const lines = new EventEmitter();
  const ask = (line: object, answer: string): Promise<boolean> => {
    sendLine(link.socket, line);
    return answerOf(link, once(lines, answer));
  };
  let planned: Promise<boolean> | undefined;
  const sendPlan = (): Promise<boolean> =>
    (planned ??= findPlan().then((plan) => ask({ ...joining, plan }, 'planned')));
  lines.on('log', log).on('needsPlan', () => void sendPlan().catch((error: Error) => log(error.message)));
  onLines<object>(link.socket, (line) => Object.entries(line).forEach(([name, value]) => lines.emit(name, value)));
  return (await ask(joining, 'joined')) && (await (planned ?? true)) ? { ...link, sendPlan } : undefined;
}

/** Ends DIR's holder and its processes. Gives false if none was running, or none with that `pid`. */
export async function stopHolder(realDir: string, pid?: number): Promise<boolean> {
  const link = await connectToHolder(realDir, pid);
  // Not a signal: the pid may be that of another namespace, where a container shares this home.
  link?.socket.resume().write(encodeHello({ protocol: PROTOCOL, token: STOP_TOKEN }));
  if (link) await answerOf(link);
  return !!link;
}

/** Gives true for the answer, and false if the holder hangs up first. */
export async function answerOf({ socket, pid, closed }: OwnerLink, answer?: Promise<unknown>): Promise<boolean> {
  const hungUp = closed.then(() => false);
  const first = await Promise.race([answer ?? hungUp, hungUp, sleep(ANSWER_WITHIN_MS, null, { ref: false })]);
  if (first !== null) return !!first;
  socket.destroy();
  const advice = `If it is stopped, run kill -CONT ${pid}; kill -KILL ${pid} ends it and its processes.`;
  throw kaosError('EHOSTDOWN', `The holder does not answer. ${advice}`);
}

/** Connects to the new holder, or to another that was there first. */
async function startHolder(realDir: string): Promise<OwnerLink | undefined> {
  // In a session of its own, so that neither Ctrl-C nor a closed terminal reaches it.
  const options = { detached: true, cwd: '/', stdio: withoutTerminals('ignore', 'pipe', 'pipe') };
  const child = spawn(process.execPath, [...NODE_FLAGS, HOLDER_PROGRAM, realDir], options);
  const stderr = text(child.stderr!).catch(() => '');
  const deadline = setTimeout(() => child.kill('SIGKILL'), ANSWER_WITHIN_MS);
  await Promise.race([once(child.stdout!, 'data'), once(child, 'close')]).finally(() => clearTimeout(deadline));
  if (child.killed) throw new Error(`it did not start in ${ANSWER_WITHIN_MS / 1000} s`);
  if (child.exitCode || child.signalCode) throw new Error((await stderr).trim() || 'it died as it started');
  for (const stream of child.stdio) stream?.destroy();
  child.unref();
  return connectToHolder(realDir);
}
