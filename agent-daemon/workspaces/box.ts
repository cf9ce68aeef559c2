// Where a daemon keeps each owner's workspaces, and where their git runs: in a sandbox wherever there can be one.
import type { Backend } from '../../sdk/kaos/backend.ts';
import { createKaos, sharedBackendOf } from '../../sdk/kaos/create-kaos.ts';
import { hasCode, kaosError } from '../../sdk/kaos/errors.ts';
import type { Kaos } from '../../sdk/kaos/kaos.ts';
import { isWithin } from '../../sdk/kaos/paths.ts';
import type { TokenClaims } from '../../sdk/kaos/tokens.ts';
import { isLocal } from '../backends/local/local-kaos.ts';
import { untrustedPath } from '../backends/machine/path-rules.ts';
import { endNamed } from '../backends/machine/processes/process-table.ts';
import { Tracer } from '../backends/machine/tracer.ts';
import type { Plan, SandboxSpec } from '../isolation/sandbox/plan.ts';
import { runOnce } from '../isolation/sandbox/run-once.ts';
import { stateRoot } from '../state-dir.ts';
import { type Queues, Visits } from './visits.ts';
import { hashOf, type Owner, Workspaces } from './workspaces.ts';

const GIT_WITHIN_MS = 30 * 60_000;

export interface Box {
  /** What the daemon serves. */
  kaos: Kaos;
  /** The same, with the holder's named processes. */
  machine: Required<Backend>;
  /** The real path of DIR. */
  dir: string;
  denied: readonly string[];
  /** Both reject with `ENOTSUP` where there can be no sandbox. */
  plan(): Promise<Plan>;
  sandboxFor(spec: SandboxSpec): Promise<Backend>;
}

export class BoxWorkspaces {
  readonly #box: Box;
  readonly #machine: Kaos;
  readonly #lastWork = new Map<string, Promise<unknown>>();
  readonly #visits: Visits;

  constructor(box: Box) {
    this.#box = box;
    this.#machine = createKaos(box.machine);
    this.#visits = new Visits(this.#inTurn, (folder) =>
      this.#machine
        .stat(folder)
        .then(Boolean, (error: unknown) => (hasCode(error, 'ENOENT') ? false : Promise.reject(error))),
    );
  }

  /** Tokens that share conversations share these. `roots` are the real paths that the token opens, its repository first. */
  async of(claims: TokenClaims, roots: readonly string[]): Promise<Workspaces> {
    const { kaos, denied } = this.#box;
    if ('isRemote' in sharedBackendOf(kaos)!) {
      throw kaosError(
        'EINVAL',
        'A daemon that serves another daemon, as with --via, has no workspaces. Run it on that machine, or use --ssh.',
      );
    }
    const isRooted = claims.root !== undefined;
    const owner: Owner = {
      root: roots[0]!,
      denied,
      runInRepository: (folder, args) => this.#run({ roots, writable: true, isRooted, alsoWrites: folder }, args),
      runInWorkspace: (folder, args) =>
        this.#run({ roots: [folder], writable: true, isRooted, workspaceOf: roots }, args),
      endProcesses: (folder) => this.#endProcesses(folder, roots),
      visit: (folder, name) => this.#visits.to(folder, name),
    };
    return new Workspaces(this.#machine, await this.folderOf(claims), owner, this.#inTurn);
  }

  /** Holds all of one owner's workspaces. */
  async folderOf({ subject, root }: Pick<TokenClaims, 'subject' | 'root'>): Promise<string> {
    const { kaos, machine, dir } = this.#box;
    const state = isLocal(kaos) ? stateRoot() : `${kaos.gethome()}/.local/state/kaos-daemon`;
    const { real } = await new Tracer(machine).trace(untrustedPath(dir, state, kaos.pathClass()));
    return `${real}/workspaces/${hashOf(JSON.stringify([dir, subject, root]))}`;
  }

  async namesOf(owner: Pick<TokenClaims, 'subject' | 'root'>): Promise<string[]> {
    const entries = await this.#machine
      .listDir(await this.folderOf(owner))
      .catch((error: unknown) => (hasCode(error, 'ENOENT') ? [] : Promise.reject(error)));
    return entries.map(({ name }) => name).filter((name) => !name.startsWith('.'));
  }

  /** Removes all of one owner's workspaces, and saves nothing. */
  async discard(owner: Pick<TokenClaims, 'subject' | 'root'>, roots: readonly string[]): Promise<void> {
    const folder = await this.folderOf(owner);
    const wipe = (path: string): Promise<void> => {
      const remove = (): Promise<void> => this.#machine.remove(path, { recursive: true });
      // Some tools leave folders that cannot be written. `chmod -R` follows no link.
      return remove().catch(() => this.#machine.run(['chmod', '-R', 'u+rwX', path]).then(remove));
    };
    for (const name of await this.namesOf(owner)) {
      const checkout = `${folder}/${name}`;
      await this.#inTurn(checkout, () => this.#endProcesses(checkout, roots).then(() => wipe(checkout)));
    }
    await wipe(folder);
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#lastWork.values());
  }

  readonly #inTurn: Queues = (key, work) => {
    const done = (this.#lastWork.get(key) ?? Promise.resolve()).then(work, work);
    this.#lastWork.set(key, done);
    return done.finally(() => this.#lastWork.get(key) === done && this.#lastWork.delete(key));
  };

  #planIfAny(): Promise<Plan | undefined> {
    return this.#box.plan().catch((error: unknown) => (hasCode(error, 'ENOTSUP') ? undefined : Promise.reject(error)));
  }

  async #run(spec: SandboxSpec, args: string[]): ReturnType<Owner['runInWorkspace']> {
    const plan = await this.#planIfAny();
    const options = { cwd: spec.roots[0]!, timeoutMs: GIT_WITHIN_MS };
    return plan ? runOnce(plan, spec, args, options) : this.#machine.run(args, options);
  }

  async #endProcesses(folder: string, workspaceOf: readonly string[]): Promise<void> {
    await this.#visits.close(folder);
    for (const writable of (await this.#planIfAny()) ? [true, false] : []) {
      const sandbox = await this.#box.sandboxFor({ roots: [folder], writable, workspaceOf });
      await sandbox.pool!('end');
    }
    // Those that were let out of the sandbox, or never had one.
    for (const info of await this.#machine.processes()) {
      if (info.cwd && isWithin(info.cwd, folder)) await endNamed(this.#box.machine, info);
    }
  }
}
