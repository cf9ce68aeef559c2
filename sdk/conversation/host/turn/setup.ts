// A workspace's `setup`, which runs before its first request. It is a command of the turn, so it outlives its host.
import { Suspension } from '../../../agent/suspension.ts';
import { resumeCommand, runCommand } from '../../../agent/tools/shell/command.ts';
import { hasCode } from '../../../kaos/errors.ts';
import type { HostedTurn } from '../runner.ts';

/** The command's own shell makes it, so that no crash can come between the two. */
const DONE = '.git/kaos-setup-done';
/** In a shell of its own, since `set -e` has no effect before `&&`. */
const SCRIPT = `"$0" -c "$KAOS_SETUP" && : >${DONE}`;

/** Rejects with the output if the command fails. The next turn then runs it again. */
export async function runSetup({ kaos, log, limits, state, signal, store }: HostedTurn): Promise<void> {
  const command = log.overview.settings!.workspace?.setup;
  if (!command || state.replies > 0) return;
  const isDone = await kaos.stat(DONE, { signal }).catch((error: unknown) => {
    if (!hasCode(error, 'ENOENT')) throw error;
  });
  if (isDone) return;

  const run = state.hasActed ? resumeCommand : runCommand;
  if (!state.hasActed) await store([{ type: 'setup.started', command }]);
  const processName = state.setupName;
  await run(
    {
      command: SCRIPT,
      cwd: undefined,
      timeoutMs: limits.setupMs,
      leftoverNote: 'a child still runs',
      hasWaysOut: false,
    },
    { kaos: kaos.withEnv({ KAOS_SETUP: command }), signal, processName, toolCallId: 'setup', onOutput() {} },
  ).catch((error: Error) => {
    if (error instanceof Suspension) throw error.cause ?? error;
    throw new Error(`The workspace's setup failed, and runs again with the next message: ${command}\n${error.message}`);
  });
}
