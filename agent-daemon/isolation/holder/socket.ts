// The holder's socket, which only its user can reach. A daemon joins over a connection that carries lines of JSON,
// and makes its calls over others, which carry kaos.v1.
import { readFile } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { removeIfEmpty } from '../../socket-lock.ts';
import { LOCAL_MACHINE, stateDir, stateRoot } from '../../state-dir.ts';
import type { Plan } from '../sandbox/plan.ts';

/** Raise it with any change that a running holder would get wrong, also to a plan or to the program inside a sandbox. */
export const VERSION = 5;

/**
 * A daemon's first line. The holder answers `{joined}`, or hangs up on another version. Before its first sandbox, or once a
 * line says `needsPlan`, the daemon sends it again with `plan`, and gets `{planned}`. The holder sends `{log}` at any time.
 */
export interface Joining {
  version: number;
  /** Begins the token of each of its kaos.v1 connections. The sandbox that one is for follows, as JSON. */
  id: string;
  /** Whether it lets anybody run processes outside a sandbox. */
  onMachine: boolean;
  /** How long its processes wait for the next daemon; null is until `--stop`. */
  waitMs: number | null;
  /** Null where there can be no sandbox. It is slow to find, so the first line has none. */
  plan?: Plan | null;
}

export const sendLine = (socket: Socket, line: object): void => void socket.write(`${JSON.stringify(line)}\n`);

/** Hangs up on a peer that sends anything else. */
export function onLines<Line>(socket: Socket, listener: (line: Line) => void): void {
  const lines = createInterface(socket).on('error', () => {});
  lines.on('line', (line) => {
    try {
      listener(JSON.parse(line) as Line);
    } catch {
      socket.destroy();
    }
  });
}

/** A hello with this token asks the holder to end its processes and exit. Holders of every version must know it. */
export const STOP_TOKEN = 'stop';

/** The folder of the socket on which DIR's holder listens, which is also the lock that allows only one. */
export async function holderFolder(realDir: string): Promise<string> {
  // Machines may share a home over NFS, where each would take the other's socket for a stale one.
  const bootId = await readFile('/proc/sys/kernel/random/boot_id', 'utf8').catch(() => undefined);
  return join(stateDir(LOCAL_MACHINE, realDir), bootId ? `holder-${bootId.slice(0, 8)}` : 'holder');
}

/** Removes the folders that were made for a holder which has gone, unless they hold something else. */
export async function removeEmptyFolders(realDir: string): Promise<void> {
  for (const folder of [await holderFolder(realDir), stateDir(LOCAL_MACHINE, realDir), stateRoot()]) {
    await removeIfEmpty(folder);
  }
}
