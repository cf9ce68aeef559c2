import type { SearchMachine } from '../../kaos/search/machine.ts';
import type { Addition, HashBlob, PackWriter } from './store.ts';
import type { Version } from './versions.ts';

/** Of an entry itself, as Node names them. A time that the system does not keep is 0. */
export interface Stat {
  mode: number;
  size: number;
  ino: number;
  mtimeMs: number;
  ctimeMs: number;
  birthtimeMs: number;
}

export interface Entry {
  name: string;
  stat: Stat;
}

export interface Listed {
  path: string;
  /** It is known to hold just these. */
  names?: string[];
  /** Given for a folder that is worth watching. */
  ino?: number;
}

/** Spares a scan the look at files that the system says nobody has written. */
export interface Watch extends Pick<Disk, 'list'> {
  /** Looks at those files after all, and gives the ones that have changed. */
  missed(): Promise<string[]>;
  close(): void;
}

/** Turns the file or link `from` into `to`. Without one of them, it makes or removes a file, a link or an empty folder. Between two folders, it changes the mode. */
export interface Replacement {
  path: string;
  from?: Version;
  to?: Version;
  content?: Uint8Array;
  /** Whether a client is writing there now. */
  isBusy: () => boolean;
}

/**
 * A root's files, as checkpoints need them. Paths are byte strings from the root down, and no call follows a
 * link in them, since a sandbox may have put it there.
 */
export interface Disk {
  hash: HashBlob;
  /** By the clock of the files' times. */
  now(): number | Promise<number>;
  /** In their order. Undefined for a folder that cannot be read. */
  list(folders: Listed[]): AsyncIterable<Entry[] | undefined>;
  /** `onIdle` is called once the watch has long been unused. */
  watch?: (onIdle: () => void) => Watch;
  stat(paths: string[]): Promise<(Stat | undefined)[]>;
  /** The versions of files and links, whose content joins `addition` if there is one. Undefined where it cannot be read. */
  read(files: { path: string; stat: Stat }[], addition?: Addition): Promise<(Version | undefined)[]>;
  /** Checks the path just before a rename replaces it, and does nothing if it is not `from`. A failure changes no file. */
  replace(replacement: Replacement): Promise<void>;
  /** Of any absolute path, as text. Each scan looks for a dozen of git's files that are mostly missing. */
  modeOf?: SearchMachine['modeOf'];
  packWriter?: (store: string) => PackWriter;
  /** Copies the packs of the root's repository to the folder that `reserve` gives, unless they exceed `maxBytes`. Says if it did. */
  copyPacks?(maxBytes: number, reserve: (bytes: number) => Promise<string>): Promise<boolean>;
}

export function isSameStat(a: Stat, b: Stat): boolean {
  return (
    a.ctimeMs === b.ctimeMs && a.mtimeMs === b.mtimeMs && a.size === b.size && a.ino === b.ino && a.mode === b.mode
  );
}

/** How far a file's time may lie before the moment that it stands for. Whole seconds mean a coarse file system. */
export function slackMs(timeMs: number): number {
  return timeMs % 1000 === 0 ? 2000 : 15;
}
