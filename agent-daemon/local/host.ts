// The pure probes, put to the machine that this process runs on.
import { execFile } from 'node:child_process';
import { stat } from 'node:fs/promises';
import { release, userInfo } from 'node:os';
import type { Env, OsEnv } from '../../sdk/kaos/kaos.ts';
import { detectEnvironment, type EnvironmentDeps } from '../machine/environment.ts';
import { mergeLoginShellPath, probeLoginShellPath, type LoginShellDeps } from '../machine/login-path.ts';
import { IS_WINDOWS } from './paths.ts';

function hostDeps(env: Env): EnvironmentDeps & LoginShellDeps {
  return {
    platform: process.platform,
    arch: process.arch,
    release: release(),
    env,
    isFile: async (path) => (await stat(path).catch(() => undefined))?.isFile() ?? false,
    userShell: () => userInfo().shell ?? undefined,
    execFileText: (file, args, timeout) =>
      new Promise((resolve) => {
        const options = { env, timeout, killSignal: 'SIGKILL', windowsHide: true } as const;
        execFile(file, args, options, (error, stdout) => resolve(error ? undefined : stdout)).stdin?.end();
      }),
  };
}

function oncePerEnv<Result>(probe: (deps: EnvironmentDeps & LoginShellDeps) => Result): (env: Env) => Result {
  const results = new WeakMap<Env, Result>();
  return (env) => {
    if (!results.has(env)) results.set(env, probe(hostDeps(env)));
    return results.get(env)!;
  };
}

const osEnvOf = oncePerEnv(detectEnvironment);
const loginPathOf = oncePerEnv(probeLoginShellPath);

/** `detectEnvironment` for this machine. It is probed once. */
export function detectEnvironmentFromNode(env: Env = process.env): Promise<OsEnv> {
  return osEnvOf(env);
}

/** What a child gets: `base` as it is now, with the login shell's PATH added, then `changes`. */
export async function childEnvironment(base: Env, changes: Env = {}): Promise<Env> {
  const loginPath = await loginPathOf(base);
  const env = { ...base };
  if (loginPath) env.PATH = mergeLoginShellPath(env.PATH, loginPath);
  for (const [name, value] of Object.entries(changes)) {
    // To Windows, `Path` and `PATH` are one variable.
    const spelling = IS_WINDOWS ? Object.keys(env).find((key) => key.toUpperCase() === name.toUpperCase()) : name;
    if (value === undefined) delete env[spelling ?? name];
    else env[spelling ?? name] = value;
  }
  return env;
}
