// From what the user serves to what each token gets: the machine itself, or a sandbox on it.
import { mkdir } from 'node:fs/promises';
import type { Backend } from '../../../sdk/kaos/backend.ts';
import { backendOf } from '../../../sdk/kaos/create-kaos.ts';
import { closedError, KaosConnectionError, kaosError } from '../../../sdk/kaos/errors.ts';
import type { Kaos } from '../../../sdk/kaos/kaos.ts';
import { untrustedPath } from '../../backends/machine/path-rules.ts';
import { type Trace, Tracer } from '../../backends/machine/tracer.ts';
import type { Keeping } from '../../isolation/holder/client.ts';
import { type SandboxOptions, sandboxSettings } from '../../isolation/sandbox/options.ts';
import type { Plan, SandboxSpec } from '../../isolation/sandbox/plan.ts';
import type { Sandboxes } from '../../isolation/sandbox/sandboxes.ts';
import type { Log } from '../../log.ts';
import { stateRoot } from '../../state-dir.ts';
import type { BoxWorkspaces } from '../../workspaces/box.ts';
import { besideSandbox } from './beside-sandbox.ts';
import { Boundary } from './boundary.ts';
import { DaemonCheckpoints } from './checkpoints.ts';
import { createGrants, type GrantFor } from './grants.ts';
import { RootSandboxes } from './root-sandboxes.ts';

export interface AccessOptions {
  allowPaths: readonly string[];
  denyPaths: readonly string[];
  /** Denied too, and made before the first sandbox, which can cover only what is there. */
  ownFolders?: readonly string[];
  readOnly: boolean;
  sandbox?: boolean | SandboxOptions;
  /** Puts named processes and sandboxes in DIR's holder. Without it, they are this process's. */
  keeping?: Keeping;
  log: Log;
}

export interface OpenAccess {
  grantFor: GrantFor;
  sandboxes: RootSandboxes;
  /** Takes over what the holder has. Call it once the daemon is sure to serve, since it ends what the policy forbids. */
  takeOver: () => Promise<void>;
  /** Leaves the holder, and ends this process's own sandboxes. */
  close: () => Promise<void>;
}

/** DIR is the current directory of `kaos`. Rejects if a served path is not there, or all tokens need a sandbox and there can be none. */
export async function openAccess(kaos: Kaos, options: AccessOptions): Promise<OpenAccess> {
  const { allowPaths, denyPaths, ownFolders = [], readOnly, keeping, log } = options;
  const settings = sandboxSettings(options.sandbox);
  const backend = backendOf(kaos);
  const dir = kaos.getcwd();
  const absolute = (path: string): string => untrustedPath(dir, path, backend.facts.pathClass);

  const realRoot = (path: string): Promise<string> =>
    backend.realpath(absolute(path), {}).catch((error: Error) => {
      if (error instanceof KaosConnectionError) throw error;
      throw kaosError('EINVAL', `Cannot serve ${path}: ${error.message}. Make it, or name another path.`, path);
    });
  const given = [dir, ...allowPaths];
  const roots = await Promise.all(given.map(realRoot));

  const trace = (path: string): Promise<Trace> => new Tracer(backend).trace(absolute(path), { everyLink: true });
  const ownFiles = await Promise.all([...denyPaths, ...ownFolders].map(trace));
  // The sandboxes' homes are under the state folder. A Kaos that cannot reach it must not lose a folder above it.
  const state = await trace(stateRoot());
  if (!state.failure) ownFiles.push(state);

  const denied = ownFiles.map(({ real }) => real);
  const checkpoints = await DaemonCheckpoints.open(kaos, roots, denied);

  let sandboxes: Sandboxes | undefined;
  let opening: Promise<Sandboxes> | undefined;
  /** The search for bubblewrap and the toolchains is slow, so it waits for the first need. Its answer stays. */
  const openSandboxes = (): Promise<Sandboxes> =>
    (opening ??= import('../../isolation/sandbox/sandboxes.ts').then(async (loaded) => {
      for (const path of ownFolders) await mkdir(path, { recursive: true, mode: 0o700 });
      const policy = { ...settings, served: roots, denied, readOnly };
      return (sandboxes = await loaded.openSandboxes(kaos, policy, given.map(absolute), log));
    }));
  if (settings.allTokens) await openSandboxes();

  const holder =
    keeping &&
    new (await import('../../isolation/holder/client.ts')).HolderClient({
      ...keeping,
      realDir: roots[0]!,
      onMachine: !settings.allTokens && !readOnly,
      findPlan: async () => (await openSandboxes().catch(() => undefined))?.plan ?? null,
      log,
    });
  const sandboxOf = ({ plan, pool }: Sandboxes, spec: SandboxSpec): Required<Backend> =>
    pool.backendFor(plan, spec, holder?.connect.bind(holder, spec));

  const sandboxFor = async (spec: SandboxSpec): Promise<Required<Backend>> => sandboxOf(await openSandboxes(), spec);
  const plan = async (): Promise<Plan> => (await openSandboxes()).plan;
  const machine = holder?.machine(backend) ?? backend;

  let workspaces: Promise<BoxWorkspaces> | undefined;
  const openWorkspaces = (): Promise<BoxWorkspaces> =>
    (workspaces ??= import('../../workspaces/box.ts').then(
      ({ BoxWorkspaces }) =>
        new BoxWorkspaces({
          kaos,
          machine,
          dir: roots[0]!,
          denied,
          sandboxFor,
          plan,
        }),
    ));

  const { grantFor, rootsOf } = createGrants(backend, {
    dir,
    served: new Boundary(roots, ownFiles),
    readOnly,
    allTokens: settings.allTokens,
    machine: besideSandbox(machine, () => sandboxes && sandboxOf(sandboxes, { roots, writable: true })),
    checkpoints,
    sandboxFor,
    workspacesOf: async (claims, opened) => (await openWorkspaces()).of(claims, opened),
  });

  return {
    grantFor,
    sandboxes: new RootSandboxes({
      dir: roots[0]!,
      rootsOf,
      sandboxFor,
      plan,
      workspaces: openWorkspaces,
      checkpoints: () => checkpoints.load(),
    }),
    takeOver: async () => holder?.open(),
    async close() {
      await (await workspaces)?.close();
      const opened = (opening ??= Promise.reject(closedError())).catch(() => undefined);
      await Promise.all([holder?.close(), opened.then((own) => own?.pool.close())]);
    },
  };
}
