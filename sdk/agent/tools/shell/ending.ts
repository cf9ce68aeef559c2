// Ending commands, and what they leave behind.
import type { Env, Kaos, KaosProcess } from '../../../kaos/kaos.ts';
import { KILL_GRACE_MS } from '../../../kaos/limits.ts';
import { ownScript } from '../../../kaos/system-tools.ts';
import { terminate } from '../../../kaos/terminate.ts';
import { isStopped } from '../../suspension.ts';
import type { ToolContext } from '../../tool.ts';
import { abortableWithGrace, endsWithin, onAbort, STOP_GRACE_MS } from '../../waiting.ts';

/**
 * A child that calls `setsid` escapes a kill, so each command passes two marks on. One is this variable. The other, which also
 * outlasts `env -i` and a server's rewriting of its title, is its limit on file locks: Linux shows that, and never enforces it.
 */
const MARK = 'KAOS_COMMAND';

/** Takes grep's `-e` arguments. It sends SIGTERM, and from a second later SIGKILL, and fails if any process is left. */
const END_MARKED = `
for signal in TERM 0 0 0 0 0 0 0 0 0 KILL KILL KILL KILL KILL 0; do
  marked=$(printf '%s\\n' /proc/[0-9]*/environ /proc/[0-9]*/limits | xargs grep -lsF "$@" | sed 's|[a-z]*$|status|')
  pids=$(grep -ls '^State:.[^Z]' /dev/null $marked | cut -d/ -f3 | sort -u)
  [ -n "$pids" ] || exit 0
  kill -s $signal $pids
  sleep 0.1
done
exit 1`;

/** The commands of each turn. One listener serves them all, as Node warns of a leak at the eleventh. */
const commandsOfTurn = new WeakMap<AbortSignal, { names: Set<string>; shells: KaosProcess[] }>();

export function describeExit({ exitCode, exitSignal }: KaosProcess): string {
  return exitSignal ? `killed by ${exitSignal}` : `exit code ${exitCode}`;
}

/** Ends a process with its children, and says whether its exit was seen. */
export async function kill(child: KaosProcess): Promise<boolean> {
  await terminate(child, false);
  return endsWithin(child.wait(), 2 * KILL_GRACE_MS).catch(() => false);
}

/** It works also if the process has exited, since a child may have stayed. */
export async function killNamed(kaos: Kaos, name: string): Promise<boolean> {
  const child = await kaos.attach(name);
  await Promise.all([child.stdout.cancel(), child.stderr.cancel()]);
  return kill(child).finally(() => child.dispose());
}

/** Gives the name under which `endMarked` finds all that a call's command starts, and keeps it for `endLeftovers`. */
export function markCommand({ signal, processName = uniqueName() }: ToolContext): string {
  if (!commandsOfTurn.has(signal)) commandsOfTurn.set(signal, { names: new Set(), shells: [] });
  commandsOfTurn.get(signal)!.names.add(processName);
  return processName;
}

export const uniqueName = (): string => crypto.getRandomValues(new BigUint64Array(1)).toString();

export const markedEnv = (name: string): Env => ({ [MARK]: markOf(name) });

/** The shell code that gives the command with this environment its second mark. bash calls that limit -x, and dash -w. */
export function limitMark({ osEnv }: Kaos, env: Env | undefined): string {
  const limit = env?.[MARK] && osEnv.osKind === 'Linux' && limitOf(env[MARK]);
  return limit ? `{ ulimit -Sx ${limit} || ulimit -Sw ${limit}; } 2>/dev/null; ` : '';
}

/** Starts a named program with both marks. Where that takes a shell, one that is missing exits with 127. */
export function spawnMarked(kaos: Kaos, args: string[], name: string, given: Env): Promise<KaosProcess> {
  const env = { ...given, ...markedEnv(name) };
  const mark = limitMark(kaos, env);
  return kaos.spawn(mark ? ['/bin/sh', '-c', `${mark}exec "$@"`, 'sh', ...args] : args, { name, env });
}

/** A shell that has exited may have left children behind, and nothing shows one whose output is redirected. */
export function killWhenStopped(shell: KaosProcess, signal: AbortSignal): void {
  const shells = commandsOfTurn.get(signal)?.shells ?? [];
  if (shells.push(shell) > 1 && !signal.aborted) return;
  onAbort(signal, () => {
    if (isStopped(signal)) for (const each of shells.splice(0)) each.kill('SIGKILL').catch(() => {});
  });
}

export const LEFT_RUNNING = 'Some processes of the turn may still be running.';

/** After a stop, ends what the commands of this signal and those named `earlier` have left, and says whether it is gone. */
export async function endLeftovers(kaos: Kaos, signal: AbortSignal, earlier: string[]): Promise<boolean> {
  const names = [...(commandsOfTurn.get(signal)?.names ?? []), ...earlier];
  if (names.length === 0) return true;
  return abortableWithGrace(endMarked(kaos, [], names), signal, STOP_GRACE_MS).catch(() => false);
}

/** Ends all that was started under these names, or names with these starts, and says whether it is gone. Only Linux shows marks. */
export async function endMarked(kaos: Kaos, starts: string[], names: string[] = []): Promise<boolean> {
  if (kaos.osEnv.osKind !== 'Linux' || !kaos.features.exec) return true;
  const marks = names.map(markOf);
  const texts = [
    ...[...starts, ...marks].map((mark) => `${MARK}=${mark}`),
    ...marks.map((mark) => ` ${limitOf(mark)} `),
  ];
  const patterns = texts.flatMap((text) => ['-e', text]);
  const args = [...ownScript(kaos, END_MARKED), ...patterns];
  return (await kaos.run(args, { cwd: '/', timeoutMs: 30_000 })).exitCode === 0;
}

/** No mark is the start of another. */
function markOf(name: string): string {
  return `${encodeURIComponent(name.toWellFormed())};`;
}

/** A hash of 18 digits, which no real limit is. */
function limitOf(mark: string): bigint {
  const floor = 10n ** 17n;
  return (
    floor + new TextEncoder().encode(mark).reduce((hash, byte) => (hash * 1_000_003n + BigInt(byte)) % (floor - 3n), 0n)
  );
}
