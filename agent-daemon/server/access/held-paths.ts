import { KaosError, kaosError } from '../../../sdk/kaos/errors.ts';
import { inClientsTerms, type Place } from './place.ts';
import type { Hold, RelinkLock } from './relink-lock.ts';

type Places = [Place, ...Place[]];

/** Checks and holds, as one step: a check that a relink overtook is made again. */
async function hold<P extends Places>(
  lock: RelinkLock,
  locate: () => Promise<P>,
  isRelink = false,
): Promise<[Hold, P]> {
  for (;;) {
    const since = lock.now;
    const places = await locate();
    const paths = places.map(({ real }) => real);
    const held = lock.tryHold(paths, since, isRelink);
    if (held) return [held, places];
    await lock.calm(paths);
  }
}

/** Runs `use` while the places that `locate` gives are held. */
export async function whileHeld<P extends Places, T>(
  lock: RelinkLock,
  locate: () => Promise<P>,
  use: (places: P) => Promise<T>,
  isRelink = false,
): Promise<T> {
  const [held, places] = await hold(lock, locate, isRelink);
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

/** Like `whileHeld`, but lets go from the first read of `data` to its end, as that goes at a client's pace. */
export async function uploadHeld<T>(
  lock: RelinkLock,
  locate: () => Promise<[Place]>,
  data: ReadableStream<Uint8Array>,
  write: (place: Place, data: ReadableStream<Uint8Array>) => Promise<T>,
): Promise<T> {
  const [first, [place]] = await hold(lock, locate);
  const since = lock.now;
  let held = first;
  let hasEnded = false;

  async function holdAgain(): Promise<void> {
    const undisturbed = lock.tryHold([place.real], since, false);
    const [again, [{ real }]] = undisturbed ? [undisturbed, [place]] : await hold(lock, locate);
    held = again;
    // The write may have failed meanwhile, and then nobody else would let go.
    if (hasEnded) lock.release(held);
    if (real !== place.real) {
      throw kaosError('ECONFLICT', `${place.given} came to lead elsewhere during the upload.`, place.given);
    }
  }

  const reader = data.getReader();
  const watched = new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        lock.release(first);
        const { done, value } = await reader.read();
        if (!done) return controller.enqueue(value);
        await holdAgain();
        controller.close();
      },
      cancel: (reason) => reader.cancel(reason),
    },
    { highWaterMark: 0 },
  );

  try {
    return await write(place, watched);
  } catch (error) {
    throw inClientsTerms(error, [place]);
  } finally {
    hasEnded = true;
    lock.release(held);
  }
}
