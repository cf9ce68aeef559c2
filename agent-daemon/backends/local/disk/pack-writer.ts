// Adds a small pack and its tags to a store of checkpoints, in the format of gitformat-pack(5). A turn does that twice a
// step, and starting git for it costs several times the work.
import { createHash, randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { deflateSync, type ZlibOptions } from 'node:zlib';
import type { PackWriter } from '../../../../sdk/agent/checkpoints/store.ts';

const TYPE_CODES = { blob: 3, tag: 4 };
/** Any other name is for git to judge. */
const PLAIN_NAME = /^[\w-]+(\/[\w-]+)?$/;

/** About how many turns run in one folder at a time. */
const REMEMBERED_TAGS = 32;

type ObjectType = keyof typeof TYPE_CODES;

/** For content that is stored as it is. With its usual window, zlib takes 256 KiB for each object. */
const UNCOMPRESSED = { level: 0, windowBits: 9, memLevel: 1 };

const fsync = promisify(fs.fsync);
const sha1 = (bytes: Uint8Array): Buffer => createHash('sha1').update(bytes).digest();

export function hashObject(type: ObjectType, content: Uint8Array): string {
  return createHash('sha1').update(`${type} ${content.length}\0`).update(content).digest('hex');
}

function uint32s(...numbers: number[]): Buffer {
  const bytes = Buffer.alloc(4 * numbers.length);
  numbers.forEach((number, at) => bytes.writeUInt32BE(number, 4 * at));
  return bytes;
}

/** Its type and size, seven bits to a byte, and then its content. */
function entryOf(type: ObjectType, content: Uint8Array, options: ZlibOptions): Buffer {
  const head = [(TYPE_CODES[type] << 4) | (content.length & 15)];
  for (let rest = content.length >>> 4; rest > 0; rest >>>= 7) head.push(head.pop()! | 128, rest & 127);
  return Buffer.concat([Buffer.from(head), deflateSync(content, { ...options, chunkSize: content.length + 64 })]);
}

/** `entries` are by hash. The index is of version 1, which needs no more than these. */
function packOf(entries: Map<string, Buffer>): { name: string; pack: Buffer; index: Buffer } {
  const hashes = [...entries.keys()].sort();
  const body = [Buffer.from('PACK'), uint32s(2, hashes.length)];
  const rows: Buffer[] = [];
  const counts = Array.from({ length: 256 }, () => 0);
  let offset = 12;
  for (const [at, hash] of hashes.entries()) {
    body.push(entries.get(hash)!);
    rows.push(uint32s(offset), Buffer.from(hash, 'hex'));
    counts.fill(at + 1, parseInt(hash.slice(0, 2), 16));
    offset += entries.get(hash)!.length;
  }
  const pack = Buffer.concat(body, offset + 20);
  const sum = sha1(pack.subarray(0, offset));
  sum.copy(pack, offset);
  const table = Buffer.concat([uint32s(...counts), ...rows, sum]);
  return {
    name: `pack-${sum.toString('hex')}`,
    pack,
    index: Buffer.concat([table, sha1(table)]),
  };
}

/**
 * Syncs all files at once in `folder`, and then renames them in order. A ref is replaced whatever it was, so it needs none of
 * git's locks, which a kill would leave in the way.
 */
async function install(folder: string, files: { path: string; content: string | Buffer }[]): Promise<void> {
  const staged = files.map(() => `${folder}/tmp_${randomUUID()}`);
  const fds: number[] = [];
  let installed = 0;
  try {
    for (const [at, { path, content }] of files.entries()) {
      fs.mkdirSync(dirname(path), { recursive: true });
      fds.push(fs.openSync(staged[at]!, 'wx'));
      fs.writeFileSync(fds[at]!, content);
    }
    const syncs = fds.map((fd) => fsync(fd));
    await Promise.allSettled(syncs).then(() => Promise.all(syncs));
    for (; installed < files.length; installed++) fs.renameSync(staged[installed]!, files[installed]!.path);
  } finally {
    for (const fd of fds) fs.closeSync(fd);
    for (const path of staged.slice(installed, fds.length)) fs.rmSync(path, { force: true });
  }
}

export function packWriter(store: string): PackWriter {
  const packs = `${store}/objects/pack`;
  /** The stamp of each file there, from when git found the store whole or this wrote the file. */
  let known = new Map<string, string>();
  /** Those that later checkpoints may rely on. Most packs hold only a tag. */
  let relied: Set<string> | undefined;

  /** What this last wrote under each name, the oldest first. */
  const written = new Map<string, Uint8Array>();

  function stampOf(name: string): [string, string] {
    const stat = fs.lstatSync(`${packs}/${name}`, { throwIfNoEntry: false });
    return [name, `${stat?.size} ${stat?.ctimeMs}`];
  }

  const isAsLeft = (name: string): boolean => stampOf(name)[1] === known.get(name);

  return {
    create(root) {
      try {
        for (const folder of [store, dirname(packs), packs, `${store}/refs`]) fs.mkdirSync(folder);
        for (const [name, text] of Object.entries({ HEAD: 'ref: refs/heads/none\n', root, latest: '\n' }))
          fs.writeFileSync(`${store}/${name}`, text);
        return true;
      } catch {
        // The repair does the rest, or names the cause.
        return false;
      }
    },
    trust() {
      known = new Map(fs.existsSync(packs) ? fs.readdirSync(packs).map(stampOf) : []);
      relied = new Set(known.keys());
    },
    recall(name) {
      const content = written.get(name);
      const path = `${store}/refs/tags/${name}`;
      // Another process may have moved the tag.
      const isCurrent =
        content && fs.existsSync(path) && fs.readFileSync(path, 'latin1') === `${hashObject('tag', content)}\n`;
      return isCurrent ? content : undefined;
    },
    reserve(quarantine) {
      fs.mkdirSync(`${quarantine}/pack`, { recursive: true });
      const { bavail, bsize } = fs.statfsSync(store);
      return bavail * bsize;
    },
    async write(blobs, tags, quarantine) {
      if (!relied || ![...relied].every(isAsLeft)) return undefined;
      if (![...tags.keys()].every((name) => PLAIN_NAME.test(name))) return undefined;
      // A store's first pack lists every file's hash, which is slow to deflate and shrinks little.
      const options = known.size === 0 ? UNCOMPRESSED : { level: 1 };
      const entries = new Map(Array.from(blobs, ([hash, content]) => [hash, entryOf('blob', content, options)]));
      const refs = Array.from(tags, ([name, content]) => {
        const hash = hashObject('tag', content);
        entries.set(hash, entryOf('tag', content, options));
        return { path: `${store}/refs/tags/${name}`, content: `${hash}\n` };
      });
      if (entries.size === 0 && !quarantine) return known.size / 2;

      // A pack counts once its index is there.
      const admitted = quarantine ? fs.readdirSync(`${quarantine}/pack`).sort().reverse() : [];
      for (const file of admitted) fs.renameSync(`${quarantine}/pack/${file}`, `${packs}/${file}`);
      const { name, pack, index } = packOf(entries);
      const files = Object.entries({ [`${name}.pack`]: pack, [`${name}.idx`]: index });
      const names = files.map(([file]) => file);
      // A command that changes nothing leads back to an earlier tag.
      const isThere = names.every(isAsLeft);
      await install(packs, [
        ...(isThere ? [] : files).map(([file, content]) => ({ path: `${packs}/${file}`, content })),
        ...refs,
      ]);
      // Another process may have collected it meanwhile.
      if (isThere && !names.every(isAsLeft)) return undefined;
      for (const file of [...admitted, ...names]) known.set(...stampOf(file));
      const hasContent = [...blobs.values()].some(({ length }) => length > 0);
      for (const file of hasContent ? [...admitted, ...names] : admitted) relied.add(file);
      for (const [tag, content] of tags) {
        written.delete(tag);
        written.set(tag, content);
      }
      for (const tag of [...written.keys()].slice(0, -REMEMBERED_TAGS)) written.delete(tag);
      fs.utimesSync(`${store}/latest`, new Date(), new Date());
      if (quarantine) fs.rmSync(quarantine, { recursive: true });
      return known.size / 2;
    },
  };
}
