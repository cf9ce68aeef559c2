import { execFileSync } from 'node:child_process';
import { chmodSync, lstatSync, readdirSync, readFileSync, readlinkSync, rmSync, writeFileSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { join } from 'node:path';
import { Checkpoints } from 'kaos-sdk/agent';
import { LocalKaos } from 'kaos-sdk/node';
import { onTestFinished, vi } from 'vitest';
import { localDisk } from '../../../agent-daemon/backends/local/disk/disk.ts';
import { CheckpointService } from '../../../sdk/agent/checkpoints/service.ts';
import { backendOf, createKaos } from '../../../sdk/kaos/create-kaos.ts';
import { scratch } from '../../daemon/support.ts';

export const STORES = '.local/state/kaos-daemon/checkpoints';
export const COMMIT = 'git add -A && git -c user.name=test -c user.email=test@localhost commit -qm first';

/** A folder `top` with `files`, after the script `setUp`, and checkpoints of `inside` it. The home is another folder. */
export async function project({
  files = {},
  setUp = '',
  inside = '.',
  home: homeFiles = {},
  env: more = {},
  byCommands = false,
} = {}) {
  const top = join(
    scratch({ top: null, ...Object.fromEntries(Object.entries(files).map(([path, entry]) => [`top/${path}`, entry])) }),
    'top',
  );
  const home = scratch(homeFiles);
  const env = { PATH: process.env.PATH, HOME: home, SHELL: '/bin/sh' };
  const shIn = (cwd, script) => execFileSync('sh', ['-ec', script], { cwd, env, encoding: 'utf8', stdio: 'pipe' });
  shIn(top, setUp);
  const dir = join(top, inside);
  const kaos = await LocalKaos.create({ cwd: dir, env: { ...env, ...more } });
  onTestFinished(() => kaos.close());
  const checkpoints = await Checkpoints.open(byCommands ? createKaos(backendOf(kaos)) : kaos);
  const sh = (script) => shIn(dir, script);

  /** Takes a checkpoint on each side of `script`. */
  async function turn(script) {
    const before = await checkpoints.take();
    sh(script);
    const after = await checkpoints.take();
    const changes = await checkpoints.diff(before, after);
    const statuses = Object.fromEntries(changes.map(({ path, status }) => [path, status]));
    return { before, after, changes, statuses, undo: () => checkpoints.undo(before, after) };
  }
  return { dir, home, kaos, checkpoints, sh, turn };
}

/** Only a check of every file takes time here, so its watch is trusted until `time.later()`. */
export function trustingService({ dir, kaos }) {
  let now = performance.now();
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const disk = localDisk(dir);
  const time = { later: () => (now += 1000), idle() {} };
  function watch(onIdle) {
    time.idle = onIdle;
    const own = disk.watch!(onIdle);
    return { ...own, missed: () => own.missed().finally(() => (now += 100)) };
  }
  const service = new CheckpointService(kaos, { openDisk: async () => ({ ...disk, watch: disk.watch && watch }) });
  return { time, ask: (request): Promise<any> => service.serve(dir, JSON.stringify(request)) };
}

const folderEntry = (mode) => ((mode & 0o777) === 0o755 ? 'folder' : `folder ${(mode & 0o777).toString(8)}`);

/** Every path below `dir` but `.git`, with its kind, permissions and bytes. Names and bytes are in Latin-1. */
export function treeOf(dir, below = '') {
  const tree = {};
  const at = (path) => Buffer.concat([Buffer.from(`${dir}/`), Buffer.from(path, 'latin1')]);
  for (const name of readdirSync(at(below), 'latin1')) {
    const path = below + name;
    if (name === '.git') continue;
    const stats = lstatSync(at(path));
    if (stats.isDirectory()) Object.assign(tree, { [path]: folderEntry(stats.mode) }, treeOf(dir, `${path}/`));
    else if (stats.isSymbolicLink()) tree[path] = `link ${readlinkSync(at(path), 'latin1')}`;
    else tree[path] = `${(stats.mode & 0o7777).toString(8)} ${readFileSync(at(path), 'latin1')}`;
  }
  return tree;
}

const handle = await open(import.meta.filename);
const FILE_HANDLE: FileHandle = Object.getPrototypeOf(handle);
await handle.close();

/** Calls `hook` with each content that an undo writes. If it gives an error code, the write fails halfway. Gives the way to stop. */
export function onStaging(hook) {
  const writeFile = Reflect.get(FILE_HANDLE, 'writeFile');
  const spy = vi.spyOn(FILE_HANDLE, 'writeFile').mockImplementation(async function (this: unknown, content: any) {
    const code = await hook(Buffer.from(content).toString());
    await writeFile.call(this, code ? content.subarray(0, content.length >> 1) : content);
    if (code) throw Object.assign(new Error(code), { code });
  });
  onTestFinished(() => spy.mockRestore());
  return () => spy.mockRestore();
}

/** Under `env`, git can write no file of more blocks than `fill` says. */
export function fillableDisk() {
  const git = execFileSync('sh', ['-c', 'command -v git'], { encoding: 'utf8' }).trim();
  const bin = scratch({ git: `#!/bin/sh\ntrap '' XFSZ; [ ! -f "$0.full" ] || . "$0.full"; exec ${git} "$@"` });
  chmodSync(join(bin, 'git'), 0o755);
  return {
    env: { PATH: `${bin}:${process.env.PATH}` },
    fill: (blocks) => writeFileSync(join(bin, 'git.full'), `ulimit -f ${blocks}`),
    free: () => rmSync(join(bin, 'git.full'), { force: true }),
  };
}
