import type { KaosProcess } from './kaos.ts';
import { KILL_GRACE_MS } from './limits.ts';

/**
 * Asks a process group to end, then kills what is left of it once its leader has exited or the grace is over. One in a
 * terminal is hung up on: an interactive shell ignores `SIGTERM`, but passes `SIGHUP` on to its jobs.
 */
export async function terminate(child: Pick<KaosProcess, 'kill' | 'wait'>, inTerminal: boolean): Promise<void> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  try {
    await child.kill(inTerminal ? 'SIGHUP' : 'SIGTERM');
    await Promise.race([child.wait(), new Promise((resolve) => (timer = setTimeout(resolve, KILL_GRACE_MS)))]);
    await child.kill('SIGKILL');
  } catch {
    // The machine is out of reach, which `wait` tells whoever asks.
  } finally {
    clearTimeout(timer);
  }
}
