// What a scan learns from a git repository of the user's. It is only read, and never by git, whose settings could name
// programs to run.
import { MAX_GIT_INDEX_BYTES } from '../../kaos/limits.ts';
import { entriesIn, STAT_BYTES } from '../../kaos/search/git-index.ts';
import { type GitSettings, hashBytesOf, readGitSettings } from '../../kaos/search/git-settings.ts';
import { skipUnreadable } from '../../kaos/search/machine.ts';
import type { RuleFiles } from '../../kaos/search/rule-files.ts';
import { digestOf, toBytes, toByteString } from './byte-paths.ts';
import type { Stat } from './disk.ts';

const HEX_DIGITS = toBytes('0123456789abcdef');
/** Where an entry of the index has these. */
const [CTIME_S, CTIME_NS, INODE, SIZE] = [0, 4, 20, 36];
/** A commit, a reset, a switch or a stash changes one of these. */
const HISTORY_FILES = ['HEAD', 'logs/HEAD', 'refs/heads', 'refs/tags', 'refs/stash', 'packed-refs', 'reftable'];

export interface Repository {
  settings: GitSettings;
  index: Index;
  /** Changes with the commits and with what is staged, but not when `git status` refreshes the index. */
  digest: number;
}

/** What git made of a file. */
export interface IndexedBlob {
  hash: string;
  /** Of the file. */
  size: number;
  /** Whether the store has the blob, in that size. Undefined until a scan has asked. */
  isStored?: boolean;
}

export async function readRepository(files: RuleFiles, top: string, earlier?: Repository): Promise<Repository> {
  const settings = await readGitSettings(files, top, false);
  const [indexStat, ...history] = await Promise.all(
    ['index', ...HISTORY_FILES].map((name) =>
      files.machine.stat(`${settings.gitDirectory}/${name}`).catch(skipUnreadable),
    ),
  );
  const [stamp, ...stamps] = [indexStat, ...history].map((stat) => `${stat?.stMtime} ${stat?.stSize} ${stat?.stIno}`);
  const read = async (): Promise<Uint8Array | undefined> =>
    files.readIfSmall(`${settings.gitDirectory}/index`, MAX_GIT_INDEX_BYTES);
  const index =
    earlier?.index.stamp === stamp
      ? earlier!.index
      : new Index((await read()) ?? new Uint8Array(), settings, stamp!, 1000 * (indexStat?.stMtime ?? 0));
  return { settings, index, digest: digestOf(stamps.join(), index.digest) };
}

export class Index {
  readonly stamp: string;
  readonly digest: number;
  readonly #bytes: Uint8Array;
  readonly #view: DataView;
  /** By entry. Git keeps them sorted. */
  readonly #paths: string[] = [];
  readonly #starts: number[] = [];
  /** Git cannot vouch for a file that changed from then on. */
  readonly #trustedUntilMs: number;
  #blobs: IndexedBlob[] | undefined;

  constructor(bytes: Uint8Array, { config }: GitSettings, stamp: string, writtenAtMs: number) {
    this.stamp = stamp;
    this.#bytes = bytes;
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    let digest = 0;
    for (const [path, start] of entriesIn(bytes, hashBytesOf(config), toByteString)) {
      this.#paths.push(path);
      this.#starts.push(start);
      digest = digestOf(path, digest ^ this.#view.getUint32(start + STAT_BYTES));
    }
    this.digest = digest;
    // A blob need not be the file's bytes. LFS and line endings change the size, which shows, but another filter may not.
    const hasFilter = [...config.keys()].some((name) => /^filter[ .](?!"?lfs\b)/.test(name));
    this.#trustedUntilMs = hasFilter || hashBytesOf(config) !== 20 ? 0 : writtenAtMs;
  }

  /** Whether git tracks this file, or any in this folder. */
  tracks(path: string, isFolder: boolean): boolean {
    const holdsAny = isFolder && !!this.#paths[this.#firstFrom(`${path}/`)]?.startsWith(`${path}/`);
    return holdsAny || this.#paths[this.#firstFrom(path)] === path;
  }

  /** By entry. There are none if git cannot vouch for any. */
  get blobs(): IndexedBlob[] {
    if (this.#blobs) return this.#blobs;
    const starts = this.#trustedUntilMs > 0 ? this.#starts : [];
    const [bytes, digits] = [this.#bytes, new Uint8Array(40 * starts.length)];
    for (let at = 0; at < digits.length;) {
      for (let from = starts[at / 40]! + STAT_BYTES, end = from + 20; from < end; from++) {
        digits[at++] = HEX_DIGITS[bytes[from]! >> 4]!;
        digits[at++] = HEX_DIGITS[bytes[from]! & 15]!;
      }
    }
    const text = new TextDecoder().decode(digits);
    return (this.#blobs = starts.map((_, entry) => ({
      hash: text.slice(40 * entry, 40 * entry + 40),
      size: this.#field(entry, SIZE),
      isStored: undefined,
    })));
  }

  /** The blob that git made of the file, if that has not changed since. */
  blobOf(path: string, { ctimeMs, size, ino }: Stat): IndexedBlob | undefined {
    const entry = this.#firstFrom(path);
    if (this.#paths[entry] !== path || ctimeMs + 1 >= this.#trustedUntilMs) return undefined;
    const indexedMs = 1000 * this.#field(entry, CTIME_S) + this.#field(entry, CTIME_NS) / 1e6;
    const isSame =
      Math.abs(indexedMs - ctimeMs) <= 0.001 &&
      this.#field(entry, INODE) === ino >>> 0 &&
      this.#field(entry, SIZE) === size;
    return isSame ? this.blobs[entry] : undefined;
  }

  /** The first entry that does not sort before `path`. */
  #firstFrom(path: string): number {
    let low = 0;
    for (let high = this.#paths.length; low < high;) {
      const middle = (low + high) >>> 1;
      if (this.#paths[middle]! < path) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  #field(entry: number, offset: number): number {
    return this.#view.getUint32(this.#starts[entry]! + offset);
  }
}
