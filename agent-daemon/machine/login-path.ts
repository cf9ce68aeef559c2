// A daemon started by systemd or from a dock lacks the PATH that the user's profile sets, and so their tools.
import type { Env } from '../../sdk/kaos/kaos.ts';

/** What `probeLoginShellPath` asks of a machine. */
export interface LoginShellDeps {
  /** As in `process.platform`. */
  platform: string;
  env: Env;
  /** The account's shell, for when `SHELL` is not set. */
  userShell?(): string | undefined;
  /** A program's output, or undefined if it fails. */
  execFileText(file: string, args: string[], timeoutMs: number): Promise<string | undefined>;
}

const PROFILE_TIMEOUT_MS = 5000;

/** The PATH of the user's login shell. Undefined on Windows, which is not asked, and after any failure. */
export async function probeLoginShellPath(deps: LoginShellDeps): Promise<string | undefined> {
  if (deps.platform === 'win32') return undefined;
  try {
    const shell = deps.env.SHELL?.trim() || deps.userShell?.();
    // `env` prints alike under every shell, fish included; by absolute path, so that no `./env` can stand in for it.
    const output = shell && (await deps.execFileText(shell, ['-l', '-c', '/usr/bin/env'], PROFILE_TIMEOUT_MS));
    // The last one, since a profile may print anything before it.
    const line = output?.split('\n').findLast((text) => text.startsWith('PATH='));
    return line?.slice('PATH='.length).trim() || undefined;
  } catch {
    return undefined;
  }
}

/** Adds the absolute entries of `loginPath` that `currentPath` lacks, at its end. It is otherwise kept as it is. */
export function mergeLoginShellPath(currentPath: string | undefined, loginPath: string): string {
  const current = currentPath?.split(':') ?? [];
  const added = [...new Set(loginPath.split(':'))].filter((entry) => entry.startsWith('/') && !current.includes(entry));
  return [...current, ...added].join(':');
}
