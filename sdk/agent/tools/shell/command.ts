// A command that the call waits for.
import { hasCode, KaosConnectionError } from '../../../kaos/errors.ts';
import type { KaosProcess } from '../../../kaos/kaos.ts';
import { messageOf } from '../../../kosong/errors.ts';
import { abortable } from '../../../shared/abort.ts';
import { isSuspended, Suspension } from '../../suspension.ts';
import type { ToolContext } from '../../tool.ts';
import { endsWithin } from '../../waiting.ts';
import { describeExit, endMarked, kill, killWhenStopped, markCommand, markedEnv } from './ending.ts';
import { FROM_THE_START, ProcessOutput, total } from './output.ts';
import { findProcess, isLost, reattach } from './reattach.ts';
import { sandboxNotes } from './sandbox-notes.ts';
import { startShell } from './start-shell.ts';

/** After the exit, output is awaited until it pauses for one such period, and for at most so many. */
const DRAIN_PERIOD_MS = 1000;
const DRAIN_PERIODS = 3;
/** Output that has ended by then needs no question to the machine. */
const CATCH_UP_AFTER_MS = 100;
/** The machine's own time-out is for when this program is gone, so it comes a little later. */
const MACHINE_TIMEOUT_DELAY_MS = 2000;

const UNKNOWN_OUTCOME =
  'The turn was interrupted, and the machine has no record of this command: either it never started, or it died with ' +
  'the daemon or its sandbox. Its outcome is unknown, and it was not run again. Check what it did before you repeat it.';

export interface Command {
  command: string;
  cwd: string | undefined;
  timeoutMs: number;
  /** What to say of a child, as from `&`, that still holds the output after the shell's exit. */
  leftoverNote: string;
  hasWaysOut: boolean;
}

export async function runCommand(command: Command, context: ToolContext): Promise<string> {
  const { kaos, signal, processName: name } = context;
  // A named command is already on record as started, so a suspension must not keep it from starting.
  const options = name === undefined ? { signal } : { name, timeoutMs: command.timeoutMs + MACHINE_TIMEOUT_DELAY_MS };
  const mark = markCommand(context);
  const child = await startShell(kaos, command.command, {
    ...options,
    cwd: command.cwd,
    env: markedEnv(mark),
  }).catch((error: unknown) => {
    throw suspensionFor(error, context) ?? error;
  });
  return follow(child, command, context, { isResumed: false, mark });
}

/** Finds the command that an earlier run started, and follows it from its first byte. */
export async function resumeCommand(command: Command, context: ToolContext): Promise<string> {
  const { kaos, processName: name } = context;
  if (name === undefined) throw new Error(UNKNOWN_OUTCOME);
  const child = await reattach(kaos, name, FROM_THE_START).catch((error: unknown) => {
    const why = `The command was started, but cannot be reached, so its outcome is unknown: ${messageOf(error)}`;
    throw suspensionFor(error, context) ?? new Error(hasCode(error, 'ENOENT') ? UNKNOWN_OUTCOME : why);
  });
  // Without the name, its loss is the call's result, and no reason to suspend once more.
  const processName = isLost(await findProcess(kaos, name).catch(() => undefined)) ? undefined : name;
  return follow(child, command, { ...context, processName }, { isResumed: true, mark: name });
}

/** A named process can be found again, so its call stays open when the turn is suspended or the machine is lost. */
export function suspensionFor(error: unknown, { signal, processName }: ToolContext): Suspension | undefined {
  if (processName === undefined) return undefined;
  if (isSuspended(signal)) return signal.reason as Suspension;
  const isOutOfReach = error instanceof KaosConnectionError || hasCode(error, 'ECANCELED');
  return isOutOfReach && !signal.aborted ? new Suspension({ cause: error }) : undefined;
}

async function follow(
  child: KaosProcess,
  { timeoutMs, leftoverNote, hasWaysOut }: Command,
  context: ToolContext,
  { isResumed, mark }: { isResumed: boolean; mark: string },
): Promise<string> {
  const { signal, processName } = context;
  const output = new ProcessOutput(child, context.onOutput);
  const release = (): Promise<void> => child.dispose().catch(() => {});
  const leaveOpenAfter = async (error: unknown): Promise<void> => {
    const suspension = suspensionFor(error, context);
    if (!suspension) return;
    await release();
    throw suspension;
  };

  let interruption: string | undefined;
  try {
    const hasExited = await abortable(endsWithin(child.wait(), timeoutMs), signal);
    if (!hasExited) interruption = await interrupt(child, mark, `timed out after ${timeoutMs} ms`, context);
  } catch (error) {
    await leaveOpenAfter(error);
    if (signal.aborted) interruption = await interrupt(child, mark, 'aborted', context);
    else interruption = `no exit code, so the outcome is unknown: ${messageOf(error)}`;
  }

  killWhenStopped(child, signal);
  await catchUp(output, context).catch(leaveOpenAfter);
  // A child that holds the pipe must not hold up the call.
  const hasEnded = await output.drain(DRAIN_PERIOD_MS, DRAIN_PERIODS);
  if (output.failure) await leaveOpenAfter(output.failure);
  const mayHaveTimedOut = isResumed && ['SIGTERM', 'SIGKILL'].includes(child.exitSignal!);
  // The machine's own time-out ends only the process group.
  if (mayHaveTimedOut && !interruption) await endMarked(context.kaos, [], [mark]).catch(leaveOpenAfter);
  const exit = describeExit(child) + (mayHaveTimedOut ? `, perhaps at its time limit of ${timeoutMs} ms` : '');
  const printed = output.take();
  const notes =
    sandboxNotes(context.kaos, printed, child.exitCode !== 0, hasWaysOut) + (hasEnded ? '' : `[${leftoverNote}]\n`);
  const report = `${printed}${notes}[${interruption ?? exit}]`;
  // The output of an unnamed process must be read for as long as a child writes it.
  if (hasEnded || processName !== undefined) await release();
  else void output.ended.then(release);

  if (interruption || child.exitCode !== 0) throw new Error(report);
  return report;
}

/** A named process does not wait for its reader, who may be megabytes behind at the exit. */
async function catchUp(output: ProcessOutput, { kaos, signal, processName }: ToolContext): Promise<void> {
  if (processName === undefined || (await endsWithin(output.ended, CATCH_UP_AFTER_MS))) return;
  const { outputBytes = FROM_THE_START } = (await findProcess(kaos, processName)) ?? {};
  await abortable(output.reach(total(outputBytes)), signal);
}

/** Kills the command with its strays, and says what became of it. Undefined if it had ended by itself, as one that is resumed may have. */
async function interrupt(
  child: KaosProcess,
  mark: string,
  cause: string,
  { kaos, processName }: ToolContext,
): Promise<string | undefined> {
  const info = processName === undefined ? undefined : await findProcess(kaos, processName).catch(() => undefined);
  if (info?.running === false)
    return child.wait().then(
      () => undefined,
      () => `exit code ${info.exitCode}`,
    );
  const isGone = (await kill(child)) && (await endMarked(kaos, [], [mark]).catch(() => false));
  return isGone ? `${cause}, and was killed` : `${cause}, but its end was not seen: it may still run`;
}
