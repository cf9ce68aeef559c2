// A turn's processes, which the machine knows by their names. Nothing here depends on a host's memory.
import { endMarked, killNamed } from '../../../agent/tools/shell/ending.ts';
import type { Kaos, ProcessInfo } from '../../../kaos/index.ts';
import type { Clock } from '../../../kaos/protocol/clock.ts';
import { unlessOffline } from '../refusals.ts';
import type { TurnProgress } from './progress.ts';

const KILL_ROUNDS = 5;
const ROUND_MS = 50;

const isAlive = ({ running, hasChildren }: ProcessInfo): boolean => running || !!hasChildren;

async function processesOf(kaos: Kaos, starts: string[]): Promise<ProcessInfo[]> {
  const all = kaos.features.exec ? await kaos.processes() : [];
  return all.filter(({ name }) => starts.some((start) => name.startsWith(start)));
}

/** Whether a command or a job of the turn still runs. */
export async function hasLiveProcess(kaos: Kaos, turn: TurnProgress): Promise<boolean> {
  const isOwn = ({ name }: ProcessInfo): boolean =>
    name.startsWith(turn.processPrefix) || name === turn.process || turn.jobs.has(name);
  return (await kaos.processes()).some((process) => isOwn(process) && isAlive(process));
}

/** Ends all that the turn has started, its jobs aside, and says whether nothing is left. */
export async function endProcesses(kaos: Kaos, turn: TurnProgress, clock: Clock): Promise<boolean> {
  const runner = turn.process ? [turn.process] : [];
  const starts = [turn.processPrefix, ...runner];
  const names = [...turn.startedNames, ...runner];
  for (let round = 0; ; round++) {
    const alive = (await processesOf(kaos, starts)).filter(isAlive);
    if (alive.length === 0 || round === KILL_ROUNDS) {
      return (await endMarked(kaos, starts, names)) && alive.length === 0;
    }
    await Promise.all(alive.map(({ name }) => killNamed(kaos, name).catch(unlessOffline)));
    await new Promise<void>((resolve) => clock.after(ROUND_MS * round ** 2, resolve));
  }
}

/**
 * Forgets the processes whose results are stored, and says whether it kept any. Until the turn `isOver`, it keeps those with
 * children, which a stop must find.
 */
export async function forgetProcesses(kaos: Kaos, turn: TurnProgress, { isOver = false } = {}): Promise<boolean> {
  const all = await processesOf(kaos, [turn.processPrefix]);
  const open = new Set(turn.processNames.values());
  const done = all.filter((process) => isOver || (!open.has(process.name) && !isAlive(process)));
  await Promise.all(done.map(({ name }) => kaos.forget(name).catch(unlessOffline)));
  return done.length < all.length;
}
