// The current Kaos, for code that would rather not pass one around.
import { createSlot } from '#context';
import { kaosError } from './errors.ts';
import type { Kaos } from './kaos.ts';

const slot = /* @__PURE__ */ createSlot<Kaos>();

/** The Kaos that `runWithKaos` bound, or else the one that `setCurrentKaos` set. With neither it throws `EINVAL`. */
export function getCurrentKaos(): Kaos {
  const kaos = slot.get();
  if (!kaos) throw kaosError('EINVAL', 'There is no current Kaos: call runWithKaos or setCurrentKaos first');
  return kaos;
}

/**
 * Makes `kaos` current for `fn` and all that it awaits. Throws `ENOTSUP` where there is no AsyncLocalStorage: in
 * browsers, and in Workers without `nodejs_als`.
 */
export function runWithKaos<Result>(kaos: Kaos, fn: () => Result): Result {
  if (slot.run) return slot.run(kaos, fn);
  const alternative = slot.setDefault ? 'use setCurrentKaos' : 'set the nodejs_als compatibility flag';
  throw kaosError('ENOTSUP', `runWithKaos needs AsyncLocalStorage: ${alternative}, or call the Kaos's own methods`);
}

/** Sets the default for the process or page; `undefined` clears it. Throws `ENOTSUP` in Workers. */
export function setCurrentKaos(kaos: Kaos | undefined): void {
  if (slot.setDefault) return slot.setDefault(kaos);
  throw kaosError('ENOTSUP', 'In a Worker a connection belongs to one request: use runWithKaos, not setCurrentKaos');
}

/** `pathClass` on the current Kaos. */
export const pathClass: Kaos['pathClass'] = (...args) => getCurrentKaos().pathClass(...args);
/** `normpath` on the current Kaos. */
export const normpath: Kaos['normpath'] = (...args) => getCurrentKaos().normpath(...args);
/** `gethome` on the current Kaos. */
export const gethome: Kaos['gethome'] = (...args) => getCurrentKaos().gethome(...args);
/** `getcwd` on the current Kaos. */
export const getcwd: Kaos['getcwd'] = (...args) => getCurrentKaos().getcwd(...args);
/** `chdir` on the current Kaos. */
export const chdir: Kaos['chdir'] = (...args) => getCurrentKaos().chdir(...args);
/** `iterdir` on the current Kaos. */
export const iterdir: Kaos['iterdir'] = (...args) => getCurrentKaos().iterdir(...args);
/** `glob` on the current Kaos. */
export const glob: Kaos['glob'] = (...args) => getCurrentKaos().glob(...args);
/** `mkdir` on the current Kaos. */
export const mkdir: Kaos['mkdir'] = (...args) => getCurrentKaos().mkdir(...args);
/** `stat` on the current Kaos. */
export const stat: Kaos['stat'] = (...args) => getCurrentKaos().stat(...args);
/** `readBytes` on the current Kaos. */
export const readBytes: Kaos['readBytes'] = (...args) => getCurrentKaos().readBytes(...args);
/** `readText` on the current Kaos. */
export const readText: Kaos['readText'] = (...args) => getCurrentKaos().readText(...args);
/** `readLines` on the current Kaos. */
export const readLines: Kaos['readLines'] = (...args) => getCurrentKaos().readLines(...args);
/** `writeBytes` on the current Kaos. */
export const writeBytes: Kaos['writeBytes'] = (...args) => getCurrentKaos().writeBytes(...args);
/** `writeText` on the current Kaos. */
export const writeText: Kaos['writeText'] = (...args) => getCurrentKaos().writeText(...args);
/** `exec` on the current Kaos. */
export const exec: Kaos['exec'] = (...args) => getCurrentKaos().exec(...args);
/** `execWithEnv` on the current Kaos. */
export const execWithEnv: Kaos['execWithEnv'] = (...args) => getCurrentKaos().execWithEnv(...args);
