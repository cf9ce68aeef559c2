// Under --sandbox, the last release kept checkpoints in each sandbox's home, where the next user of that root could read them.
import { randomUUID } from 'node:crypto';
import { constants, existsSync, renameSync } from 'node:fs';
import { copyFile, mkdir, readdir, realpath, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Kaos } from '../../../sdk/kaos/kaos.ts';
import { toBytePath } from '../../backends/local/byte-paths.ts';
import { LOCAL_MACHINE, stateDir } from '../../state-dir.ts';

const IN_HOME = '.local/state/kaos-daemon';
const MOVED = 'old-checkpoints-';

async function namesIn(
  folder: string,
  pattern: RegExp,
  kind: 'isFile' | 'isDirectory' = 'isDirectory',
): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  return entries.filter((entry) => entry[kind]() && pattern.test(entry.name)).map(({ name }) => name);
}

/** Moves their objects, and nothing else that a sandbox wrote, to the machine's own stores. What fails is tried at the next start. */
export async function moveOldStores(dir: string, machine: () => Promise<Kaos>): Promise<void> {
  const state = stateDir(LOCAL_MACHINE, dir);
  for (const home of await namesIn(join(state, 'sandboxes'), /-rw$/)) {
    await takeOut(join(state, 'sandboxes'), home, join(state, MOVED + randomUUID())).catch(() => {});
  }
  for (const name of await namesIn(state, new RegExp(`^${MOVED}`))) {
    await merge(join(state, name), dir, machine).catch(() => {});
  }
}

async function takeOut(homes: string, home: string, to: string): Promise<void> {
  if (!existsSync(join(homes, home, IN_HOME, 'checkpoints'))) return;
  const { inFolder } = await import('../../backends/local/disk/open-folder.ts');
  inFolder(toBytePath(join(await realpath(homes), home, IN_HOME)), (folder) => renameSync(`${folder}/checkpoints`, to));
}

async function merge(moved: string, dir: string, machine: () => Promise<Kaos>): Promise<void> {
  const { locateStore } = await import('../../../sdk/agent/checkpoints/store.ts');
  const stores = dirname((await locateStore(await machine(), dir)).folder);
  for (const key of await namesIn(moved, /^[\da-f]{40}$/)) {
    if ((await namesIn(join(moved, key), /^objects$/)).length === 0) continue;
    for (const prefix of await namesIn(join(moved, key, 'objects'), /^[\da-f]{2}$/)) {
      const [from, to] = [moved, stores].map((folder) => join(folder, key, 'objects', prefix)) as [string, string];
      await mkdir(to, { recursive: true });
      for (const name of await namesIn(from, /^[\da-f]{38}$/, 'isFile')) {
        if (!existsSync(join(to, name))) await copyFile(join(from, name), join(to, name), constants.COPYFILE_FICLONE);
      }
    }
    // The sweep goes by its age.
    await writeFile(join(stores, key, 'latest'), '\n', { flag: 'a' });
  }
  await rm(moved, { recursive: true, force: true });
}
