/** Gives a function that hands all callers the same open thing, and opens another once that one has died. */
export function reopening<Thing extends { readonly isLive: boolean }>(
  open: () => Promise<Thing>,
): () => Promise<Thing> {
  let current: Thing | undefined;
  let opening: Promise<Thing> | undefined;
  return async () => {
    if (current?.isLive) return current;
    return (current = await (opening ??= open().finally(() => (opening = undefined))));
  };
}
