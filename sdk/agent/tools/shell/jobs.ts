// A job is a named process, so it outlives its turn and any client can find it.
import { hasCode, kaosError } from '../../../kaos/errors.ts';
import type { Kaos, ProcessInfo } from '../../../kaos/kaos.ts';
import { toAgentTool } from '../../tool-schema.ts';
import type { AgentTool, ToolContext } from '../../tool.ts';
import { filledString, inputSchema } from '../schema.ts';
import { suspensionFor } from './command.ts';
import { endMarked, killNamed, markedEnv, uniqueName } from './ending.ts';
import { reportJob } from './job-report.ts';
import { findProcess } from './reattach.ts';
import { startShell } from './start-shell.ts';

/** How long a job that has just started may take to print anything, and how long `job_output` waits for more. */
const FIRST_OUTPUT_MS = 5000;
const MORE_OUTPUT_MS = 2000;
/** A job's mark stands in its `args`, for any later turn to find. Its name will not do: another folder may have it too. */
const JOB_MARK = /: (job-\d+);/;

export interface Job {
  name: string;
  command: string;
  cwd: string | undefined;
  timeoutMs: number | undefined;
  hasWaysOut: boolean;
}

export async function startJob({ command, hasWaysOut, ...options }: Job, context: ToolContext): Promise<string> {
  const { name } = options;
  requireOffsets(context.kaos);
  const mark = `job-${uniqueName()}`;
  const line = `${callMark(context)} : ${mark}; ${command}`;
  try {
    await (await startShell(context.kaos, line, { ...options, env: markedEnv(mark) })).dispose();
    return await firstReport(await requireJob(context.kaos, name), context, hasWaysOut);
  } catch (error) {
    if (!hasCode(error, 'EEXIST')) throw suspensionFor(error, context) ?? error;
    throw new Error(`A job named ${name} is running already, so nothing was started. Use job_output or job_stop.`);
  }
}

/** Reports on the job that an earlier run started, if the one of that name is that one. */
export async function resumeJob({ name, hasWaysOut }: Job, context: ToolContext): Promise<string> {
  try {
    const job = await findProcess(context.kaos, name);
    if (job?.args?.at(-1)?.includes(callMark(context))) return await firstReport(job, context, hasWaysOut);
  } catch (error) {
    throw suspensionFor(error, context) ?? error;
  }
  throw new Error(
    `The turn was interrupted while the job ${name} was being started, so its outcome is unknown. ` +
      'It was not started again. job_output says whether it runs.',
  );
}

export function jobOutputTool(hasWaysOut: boolean): AgentTool {
  return toAgentTool({
    name: 'job_output',
    description: 'Gives what a background job has printed since you last saw it, and whether it still runs.',
    input: inputSchema({ name: filledString("The job's name.") }),
    readOnly: true,
    needs: ['exec'],
    run: async ({ name }, context) =>
      (await reportJob(context, await requireJob(context.kaos, name), MORE_OUTPUT_MS, hasWaysOut)).text,
  });
}

export function jobStopTool(): AgentTool {
  return toAgentTool({
    name: 'job_stop',
    description: 'Ends a background job and all that it started, and gives its last output.',
    input: inputSchema({ name: filledString("The job's name.") }),
    needs: ['exec'],
    async run({ name }, context) {
      const { kaos } = context;
      const mark = JOB_MARK.exec((await requireJob(kaos, name)).args?.at(-1) ?? '')?.[1];
      const hasEnded = (await killNamed(kaos, name)) && (!mark || (await endMarked(kaos, [], [mark])));
      if (!hasEnded) throw new Error(`The job ${name} was told to end, but its end was not seen: it may still run.`);
      return (await reportJob(context, await requireJob(kaos, name), 0)).text;
    },
  });
}

/** A job that fails at once is an error, like any command that does. */
async function firstReport(job: ProcessInfo, context: ToolContext, hasWaysOut: boolean): Promise<string> {
  const { text, exitCode } = await reportJob(context, job, FIRST_OUTPUT_MS, hasWaysOut);
  if (exitCode) throw new Error(text);
  return text;
}

/** Checked first, so that no job is started or stopped whose output could not be read. */
function requireOffsets({ features }: Kaos): void {
  if (!features.offsets) throw kaosError('ENOTSUP', 'This machine does not support jobs, so nothing was done.');
}

async function requireJob(kaos: Kaos, name: string): Promise<ProcessInfo> {
  requireOffsets(kaos);
  const all = await kaos.processes();
  const job = all.find((info) => info.name === name);
  if (job) return job;
  const running = all.flatMap((info) => (info.running ? info.name : [])).join(', ') || 'none';
  throw new Error(
    `There is no job named ${name}: it never started, or its daemon or sandbox has ended since. Running now: ${running}.`,
  );
}

/** A command that does nothing, and shows in the process's `args` which call started it. */
function callMark({ processName, toolCallId }: ToolContext): string {
  return `: ${(processName ?? toolCallId).replace(/[^\w-]/g, '_')};`;
}
