// Session storage lasts through a reload and ends with the tab. One origin can serve many boxes, hence the path.
const KEY = `kaos-token:${location.pathname}`;

export function token(): string {
  return sessionStorage.getItem(KEY) ?? '';
}

export function setToken(value: string): void {
  sessionStorage.setItem(KEY, value);
}

/** The token in a link, or in just its fragment. */
export function tokenInLink(link: string): string | null {
  // A token may hold a plus sign, which URLSearchParams would read as a space.
  return new URLSearchParams(link.split('#')[1]?.replaceAll('+', '%2B')).get('token');
}

/** Moves a token from the address bar into storage, and says whether there was one. */
export function takeTokenFromAddress(): boolean {
  const found = tokenInLink(location.hash);
  if (found === null) return false;
  setToken(found);
  history.replaceState(null, '', location.pathname + location.search);
  return true;
}
