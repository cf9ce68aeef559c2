import type { Backend, WalkOptions } from '../../../sdk/kaos/backend.ts';
import { KaosError, kaosError } from '../../../sdk/kaos/errors.ts';
import type { Abortable } from '../../../sdk/kaos/kaos.ts';
import { joinPath } from '../../../sdk/kaos/paths.ts';
import type { Boundary } from './boundary.ts';
import { Locator, type Place } from './locator.ts';
import { type Hold, MAX_REMEMBERED_RELINKS, type PathLock } from './path-lock.ts';
import { rebase } from './path-rules.ts';

export type FileCalls = Omit<Backend, 'facts' | 'spawn' | 'run' | 'processes' | 'attach' | 'close'>;

type Places = [Place, ...Place[]];

/** The file calls of `backend`, kept inside `boundary`. The backend sees only real paths, and clients only their own. */
export function confineFiles(backend: Backend, boundary: Boundary, cwd: string, lock: PathLock): FileCalls {
  const locator = new Locator(backend, boundary, cwd);

  async function hold<P extends Places>(locate: () => Promise<P>, isRelink = false): Promise<[Hold, P]> {
    for (;;) {
      const since = lock.now;
      const places = await locate();
      const paths = places.map(({ real }) => real);
      const held = lock.tryHold(paths, since, isRelink);
      if (held) return [held, places];
      await lock.calm(paths);
    }
  }

  async function using<P extends Places, T>(
    locate: () => Promise<P>,
    use: (places: P) => Promise<T>,
    isRelink = false,
  ): Promise<T> {
    const [held, places] = await hold(locate, isRelink);
    try {
      if (isRelink) await held.alone;
      return await use(places);
    } catch (error) {
      lock.release(held, error instanceof KaosError && error.code === 'EEXIST');
      throw inClientsTerms(error, places);
    } finally {
      lock.release(held);
    }
  }

  const atTarget = <T>(path: string, { signal }: Abortable, use: (place: Place) => Promise<T>): Promise<T> =>
    using(
      async () => [await locator.target(path, signal)],
      ([place]) => use(place),
    );

  const atEntry = <T>(path: string, { signal }: Abortable, use: (place: Place) => Promise<T>): Promise<T> =>
    using(
      async () => [await locator.entry(path, signal)],
      ([place]) => use(place),
    );

  /** Lets go of the path while the data arrives, and checks it again before the backend may finish. */
  async function upload(
    path: string,
    data: ReadableStream<Uint8Array>,
    options: Abortable,
  ): Promise<{ version?: string }> {
    const locate = async (): Promise<[Place]> => [await locator.target(path, options.signal)];
    const [first, [place]] = await hold(locate);
    let last: Promise<[Hold, [Place]]> | undefined;
    let hasEnded = false;

    const reader = data.getReader();
    const watched = new ReadableStream<Uint8Array>(
      {
        async pull(controller) {
          lock.release(first);
          const { done, value } = await reader.read();
          if (!done) return controller.enqueue(value);
          if (hasEnded) return;
          const [, [{ real }]] = await (last = hold(locate));
          if (real !== place.real) {
            throw kaosError('ECONFLICT', `${place.given} came to lead elsewhere during the upload.`, place.given);
          }
          controller.close();
        },
        cancel: (reason) => reader.cancel(reason),
      },
      { highWaterMark: 0 },
    );

    try {
      return await backend.write(place.real, watched, options);
    } catch (error) {
      throw inClientsTerms(error, [place]);
    } finally {
      hasEnded = true;
      lock.release(first);
      last?.then(
        ([held]) => lock.release(held),
        () => {},
      );
    }
  }

  /** A walk goes at its reader's pace, so it holds nothing. It leaves out what was relinked while it ran. */
  async function* walk<T extends string | { path: string }>(
    path: string,
    options: Abortable,
    start: (real: string, options: WalkOptions) => AsyncIterable<T[]>,
  ): AsyncGenerator<T[]> {
    const [place, since] = await atTarget(path, options, async (found) => [found, lock.now] as const);
    const admits = (real: string): boolean => boundary.admits(real) && !lock.wasRelinked(real, since);
    for await (const batch of reported(start(place.real, { ...options, admits }), place, admits)) yield batch;
    if (!lock.remembers(since)) {
      const message = `Over ${MAX_REMEMBERED_RELINKS} paths were moved while ${place.given} was searched. Search again.`;
      throw kaosError('ELIMIT', message, place.given);
    }
  }

  return {
    stat: (path, options) =>
      (options.followSymlinks === false ? atEntry : atTarget)(path, options, ({ real }) => backend.stat(real, options)),
    realpath: (path, options) => atTarget(path, options, ({ real }) => backend.realpath(real, options)),
    readlink: (path, options) => atEntry(path, options, ({ real }) => backend.readlink(real, options)),
    listDir: (path, options) =>
      atTarget(path, options, async ({ real }) =>
        (await backend.listDir(real, options)).filter(({ name }) => boundary.admits(joinPath(real, name))),
      ),
    read: (path, options) => atTarget(path, options, ({ real }) => backend.read(real, options)),
    readLines: (path, options) => atTarget(path, options, ({ real }) => backend.readLines(real, options)),

    write: (path, data, options) =>
      data instanceof Uint8Array
        ? atTarget(path, options, ({ real }) => backend.write(real, data, options))
        : upload(path, data, options),
    chmod: (path, mode, options) => atTarget(path, options, ({ real }) => backend.chmod(real, mode, options)),
    // It makes the entry, but `existOk` looks through a link there.
    mkdir: (path, options) =>
      using(
        async () => [await locator.entry(path, options.signal), await locator.target(path, options.signal)],
        ([{ real }]) => backend.mkdir(real, options),
      ),
    // Removing a tree opens path after path, so no link may appear anywhere below: it counts as a relink.
    remove: (path, options) =>
      using(
        async () => [await locator.source(path, options.signal)],
        ([{ real }]) => backend.remove(real, options),
        options.recursive,
      ),
    rename: (from, to, options) =>
      using(
        async () => [await locator.source(from, options.signal), await locator.destination(to, options.signal)],
        ([source, destination]) => backend.rename(source.real, destination.real, options),
        true,
      ),
    symlink: (target, path, options) =>
      using(
        async () => [await locator.destination(path, options.signal)],
        ([{ real }]) => backend.symlink(target, real, options),
        true,
      ),

    glob: (path, pattern, options) => walk(path, options, (real, own) => backend.glob(real, pattern, own)),
    grep: (path, pattern, options) => walk(path, options, (real, own) => backend.grep(real, pattern, own)),
    watch: (path, options) =>
      atTarget(path, options, async (place) => {
        const admits = (real: string): boolean => boundary.admits(real);
        return reported(await backend.watch(place.real, { ...options, admits }), place, admits);
      }),
  };
}

/** The admitted results of a walk from `place`, under the path that the client gave. */
async function* reported<T extends string | { path: string }>(
  batches: AsyncIterable<T[]>,
  place: Place,
  admits: (path: string) => boolean,
): AsyncGenerator<T[]> {
  const asGiven = (path: string): string => rebase(path, place.real, place.given);
  try {
    for await (const batch of batches) {
      const results = batch
        .filter((result) => admits(typeof result === 'string' ? result : result.path))
        .map((result) =>
          typeof result === 'string' ? asGiven(result) : { ...(result as object), path: asGiven(result.path) },
        );
      if (results.length > 0) yield results as T[];
    }
  } catch (error) {
    throw inClientsTerms(error, [place]);
  }
}

function inClientsTerms(error: unknown, places: Place[]): unknown {
  if (!(error instanceof KaosError)) return error;
  let { message, path } = error;
  for (const { given, real } of places) {
    if (given === real) continue;
    message = message.replaceAll(real, () => given);
    if (path === error.path) path &&= rebase(path, real, given);
  }
  return message === error.message && path === error.path ? error : kaosError(error.code, message, path);
}
