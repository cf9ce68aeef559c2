// Only the folders that are on screen are watched, each on its own, so the size of the workspace costs nothing.
import { hasCode, kaos, whenConnected } from '../connection/connection.ts';
import { messageOf, toast } from '../ui/toasts.tsx';
import { parentOf, workspacePath } from './paths.ts';

/** Gets the changes in a folder, or undefined when anything may have changed. */
type Listener = (changes?: Map<string, string>) => void;

const watches = new Map<string, FolderWatch>();

class FolderWatch {
  readonly listeners = new Set<Listener>();
  readonly #folder: string;
  readonly #leaveParent: (() => void) | undefined;
  #running = new AbortController();

  constructor(folder: string) {
    this.#folder = folder;
    const parent = parentOf(folder);
    // A folder that is deleted and made again, as by `git checkout`, needs a new watch. Only its parent hears of it.
    if (parent !== folder && !folder.startsWith('/')) {
      this.#leaveParent = watchFolder(parent, (changes) => {
        if (!changes || (changes.has(folder) && changes.get(folder) !== 'change')) void this.#restart();
      });
    }
    void this.#restart();
  }

  stop(): void {
    this.#running.abort();
    this.#leaveParent?.();
  }

  async #restart(): Promise<void> {
    this.#running.abort();
    const { signal } = (this.#running = new AbortController());
    try {
      for await (const batch of kaos.watch(this.#folder, { recursive: false, signal, onReady: () => this.#tell() })) {
        this.#tell(new Map(batch.map(({ path, type }) => [workspacePath(path), type])));
      }
    } catch (error) {
      if (signal.aborted) return;
      if (hasCode(error, 'ECONNLOST', 'EAUTH')) {
        await whenConnected();
        if (!signal.aborted) void this.#restart();
      } else if (hasCode(error, 'ENOENT', 'ENOTDIR', 'EACCES')) this.#tell();
      else toast(`Changes on disk are not followed in some folders. ${messageOf(error)}`);
    }
  }

  #tell(changes?: Map<string, string>): void {
    for (const listener of this.listeners) listener(changes);
  }
}

/** Calls `listener` as the entries of `folder` change, until the returned function is called. */
export function watchFolder(folder: string, listener: Listener): () => void {
  const watch = watches.get(folder) ?? new FolderWatch(folder);
  watches.set(folder, watch);
  watch.listeners.add(listener);
  return () => {
    if (!watch.listeners.delete(listener) || watch.listeners.size > 0) return;
    watches.delete(folder);
    watch.stop();
  };
}
