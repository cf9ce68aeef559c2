import * as fs from 'node:fs/promises';
import { dirname } from 'node:path';
import type { DiskBackend } from '../../../sdk/agent/checkpoints/service.ts';
import type { Backend, Facts } from '../../../sdk/kaos/backend.ts';
import type { Abortable, Env } from '../../../sdk/kaos/kaos.ts';
import { mapInBulk } from '../machine/bulk-work.ts';
import { errorAbout } from '../machine/file-errors.ts';
import { removeLeftovers, withoutLeftovers } from '../machine/leftovers.ts';
import { dialLoopback } from '../machine/ports/dial-loopback.ts';
import { listeningPorts } from '../machine/ports/listening-ports.ts';
import { ProcessTable } from '../machine/processes/process-table.ts';
import { searchCalls } from '../machine/search.ts';
import { Tasks } from '../machine/tasks.ts';
import { explainingUndecodableNames } from '../machine/undecodable-names.ts';
import { nullIfNoFile } from '../machine/versions.ts';
import { bulkCalls } from './bulk.ts';
import { connectLocally } from './connect.ts';
import { listDir, mkdir, openLister, realpath, remove, rename, stat } from './entries.ts';
import { IS_WINDOWS, withSlashes } from './paths.ts';
import { localLauncher } from './processes/launch.ts';
import { hashFile, read, readLines } from './read.ts';
import { watch } from './watch/watch.ts';
import { write } from './write.ts';

const MAX_SWEPT_DIRECTORIES = 10_000;

/** Makes a failure a `KaosError` about `path`, and an abort the signal's reason. */
function about<Result>(path: string, { signal }: Abortable, work: Promise<Result>): Promise<Result> {
  return work.catch((error) => {
    signal?.throwIfAborted();
    throw errorAbout(path, error);
  });
}

export function createLocalBackend(facts: Facts, baseEnv: Env, ripgrep: string | undefined): Backend {
  const launcher = localLauncher(baseEnv);
  const table = new ProcessTable(launcher.launch);
  const tasks = new Tasks();
  const swept = new Set<string>();

  /** A killed upload is usually tried again, so the first write into a directory frees the space that it took. */
  async function sweepOnce(directory: string): Promise<void> {
    if (swept.has(directory)) return;
    if (swept.size === MAX_SWEPT_DIRECTORIES) swept.clear();
    swept.add(directory);
    await removeLeftovers(backend, directory);
  }

  const backend: DiskBackend = {
    facts,
    stat: (path, options) => about(path, options, stat(path, options)),
    realpath: (path, options) => about(path, options, realpath(path)),
    readlink: (path, options) => about(path, options, fs.readlink(path).then(withSlashes)),
    listDir: (path, options) => about(path, options, listDir(path, options)),
    read: (path, options) => about(path, options, read(path, options)),
    readLines: (path, options) => about(path, options, readLines(path, options)),
    versions: (paths, options) =>
      mapInBulk(paths, options.signal, (path, signal) =>
        about(path, options, hashFile(path, { signal })).catch(nullIfNoFile),
      ),

    write: (path, data, options) =>
      tasks.write(data, options.signal, async (signal) => {
        await sweepOnce(dirname(path));
        return about(path, options, write(path, data, { ...options, signal }));
      }),
    mkdir: (path, options) => about(path, options, mkdir(path, options)),
    remove: (path, options) => about(path, options, remove(path, options)),
    rename: (from, to, options) => about(from, options, rename(from, to, options)),
    chmod: (path, mode, options) => about(path, options, fs.chmod(path, mode)),
    symlink: (target, path, options) => about(path, options, fs.symlink(target, path)),

    // Windows cannot open a file without following a link.
    ...(!IS_WINDOWS && bulkCalls),

    ...searchCalls(() => backend, { ripgrep, openLister, configHome: baseEnv.XDG_CONFIG_HOME }),
    watch: (path, options) =>
      tasks.open(options.signal, (signal) => about(path, options, watch(path, { ...options, signal }))),

    spawn: (args, options) => table.spawn(args, options),
    run: (args, options) => table.run(args, options),
    processes: () => table.processes(),
    attach: (name, options) => table.attach(name, options),
    forget: (name, options) => table.forget(name, options),

    dial: (port, options) =>
      tasks.open(options.signal, (signal, finish) => dialLoopback(connectLocally, port, signal, finish)),
    ports: (options) => listeningPorts(backend, options),

    openDisk: async (root) => (await import('./disk/disk.ts')).localDisk(root),

    async close() {
      await Promise.all([tasks.close(), table.close()]);
      await launcher.close();
    },
  };
  return explainingUndecodableNames(withoutLeftovers(backend));
}
