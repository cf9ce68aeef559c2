const IS_APPLE = /Mac|iPhone|iPad/.test(navigator.userAgent);

/** The name of the key that shortcuts start with. */
export const MOD = IS_APPLE ? '⌘' : 'Ctrl';

/** Whether a key belongs to an input method. Safari ends the composition first, and leaves only the code 229. */
export function isComposing(event: KeyboardEvent): boolean {
  return event.isComposing || event.keyCode === 229;
}

/** Where a key moves in a list of `count` rows, or undefined if it does not. */
export function stepIndex(key: string, index: number, count: number, page = 10): number | undefined {
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: count, Home: -count }[key];
  return step === undefined || count === 0 ? undefined : Math.max(0, Math.min(count - 1, index + step));
}
