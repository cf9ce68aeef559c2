// This machine's files, for checkpoints. Calls are synchronous where a promise for each would cost more than the call, and
// where nothing may come between a check and a rename.
import * as fs from 'node:fs';
import { copyFile, open } from 'node:fs/promises';
import { type Disk, isSameStat, type Replacement, type Stat } from '../../../../sdk/agent/checkpoints/disk.ts';
import { canHold } from '../../../../sdk/agent/checkpoints/scan.ts';
import { fileVersion, isFolder, LINK_MODE, modeOf, type Version } from '../../../../sdk/agent/checkpoints/versions.ts';
import { isLink } from '../../../../sdk/kaos/file-modes.ts';
import { joinPath, nameOf, parentPath } from '../../../../sdk/kaos/paths.ts';
import { stagingName } from '../../machine/staging-names.ts';
import { type BytePath, toBytePath } from '../byte-paths.ts';
import { list, mapPausing, watch } from './listing.ts';
import { HAS_FD_PATHS, inFolder, lstat, native, OpenFolder, orNothing } from './open-folder.ts';
import { hashObject, packWriter } from './pack-writer.ts';

const { O_NOFOLLOW, O_NONBLOCK, O_RDONLY } = fs.constants;

const hash = (content: Uint8Array): string => hashObject('blob', content);

/** Of a file or link. */
function contentAt(path: BytePath, { mode }: Stat): { mode: number; content: Buffer } | undefined {
  if (isLink(mode)) return { mode, content: fs.readlinkSync(native(path), 'buffer') };
  const fd = fs.openSync(native(path), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  try {
    const stat = fs.fstatSync(fd);
    return canHold(stat) ? { mode: stat.mode, content: fs.readFileSync(fd) } : undefined;
  } finally {
    fs.closeSync(fd);
  }
}

function isStill(path: BytePath, version: Version | undefined): boolean {
  const stat = lstat(path);
  if (!stat || !version) return !stat && !version;
  const file = contentAt(path, stat);
  const isSame = !!file && fileVersion(file.mode, hash(file.content)) === version;
  return isSame && isSameStat(stat, fs.lstatSync(native(path)));
}

async function stage(path: BytePath, to: Version, content: Uint8Array, owner: fs.Stats): Promise<void> {
  if (modeOf(to) === LINK_MODE) return fs.symlinkSync(Buffer.from(content), native(path));
  const file = await open(native(path), 'wx', 0o600);
  try {
    await file.writeFile(content);
    // Else a daemon that runs as root would take the files of a bind mount from their user.
    await file.chown(owner.uid, owner.gid).catch(() => {});
    await file.chmod(modeOf(to) & 0o7777);
    await file.sync();
  } finally {
    await file.close();
  }
}

function makeFolder(real: BytePath): void {
  if (lstat(real)) return;
  makeFolder(parentPath(real));
  inFolder(parentPath(real), (folder) => fs.mkdirSync(native(`${folder}/${nameOf(real)}`)));
}

async function replace(real: BytePath, { from, to, content, isBusy }: Replacement): Promise<void> {
  if (to) makeFolder(parentPath(real));
  const folder = new OpenFolder(parentPath(real));
  const [target, staged] = [`${folder.path}/${nameOf(real)}`, `${folder.path}/${await stagingName()}`];
  try {
    if (to && isFolder(to)) {
      if (!from) fs.mkdirSync(native(target), 0o700);
      return inFolder(real, (path) => fs.chmodSync(native(path), modeOf(to) & 0o7777));
    }
    if (isFolder(from)) return fs.rmdirSync(native(target));
    if (to) await stage(staged, to, content!, lstat(target) ?? fs.statSync(native(folder.path)));
    if (isBusy() || !isStill(target, from)) return;
    if (to) fs.renameSync(native(staged), native(target));
    else fs.unlinkSync(native(target));
  } finally {
    orNothing(() => to && fs.unlinkSync(native(staged)));
    folder.close();
  }
}

async function copyPacks(
  folder: BytePath,
  maxBytes: number,
  reserve: (bytes: number) => Promise<string>,
): Promise<boolean> {
  const fds = new Map<string, number>();
  try {
    orNothing(() =>
      inFolder(folder, (path) => {
        for (const name of fs.readdirSync(path).filter((each) => /^pack-\w+\.(pack|idx)$/.test(each))) {
          fds.set(name, fs.openSync(native(`${path}/${name}`), O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
        }
      }),
    );
    const bytes = [...fds.values()]
      .map((fd) => fs.fstatSync(fd))
      .reduce((sum, stat) => sum + (stat.isFile() ? stat.size : Infinity), 0);
    if (bytes === 0 || bytes > maxBytes) return false;
    const to = await reserve(bytes);
    await Promise.all(
      Array.from(fds, async ([name, fd]) => {
        const from = HAS_FD_PATHS ? `/proc/self/fd/${fd}` : native(`${folder}/${name}`);
        await copyFile(from, `${to}/pack/${name}`, fs.constants.COPYFILE_FICLONE);
        const copy = await open(`${to}/pack/${name}`);
        await copy.sync().finally(() => copy.close());
      }),
    );
    return true;
  } catch {
    // The files can be read instead.
    return false;
  } finally {
    for (const fd of fds.values()) fs.closeSync(fd);
  }
}

export function localDisk(root: string): Disk {
  const base = toBytePath(root);
  const real = (path: BytePath): BytePath => (path ? joinPath(base, path) : base);

  return {
    hash,
    packWriter,
    modeOf: async (path) => orNothing(() => fs.lstatSync(path, { throwIfNoEntry: false }))?.mode,
    now: Date.now,
    list: (folders) => list(real, folders),
    watch: process.platform === 'linux' ? (onIdle) => watch(real, onIdle) : undefined,
    stat: (paths) => mapPausing(paths, (path) => lstat(real(path))),
    read: (files, addition) =>
      mapPausing(files, async ({ path, stat }) => {
        const file = orNothing(() =>
          inFolder(parentPath(real(path)), (folder) => contentAt(`${folder}/${nameOf(path)}`, stat)),
        );
        return file && fileVersion(file.mode, addition ? await addition.add(file.content) : hash(file.content));
      }),
    replace: (replacement) => replace(real(replacement.path), replacement),
    copyPacks: (maxBytes, reserve) => copyPacks(real('.git/objects/pack'), maxBytes, reserve),
  };
}
