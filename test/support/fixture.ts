import { inject } from 'vitest';

async function ask(...command) {
  const response = await fetch(inject('fixtureServer' as never), { method: 'POST', body: JSON.stringify(command) });
  const { result, error } = await response.json();
  if (error) throw new Error(`The fixture failed: ${error}`);
  return result;
}

/** Starts `fixtures/NAME.ts` in Node, from any runtime. Options, value and the arguments of actions travel as JSON. */
export async function startFixture(name, options = {}) {
  const { id, value } = await ask('start', name, options);
  return { ...value, act: (action, ...args) => ask('act', id, action, ...args), stop: () => ask('stop', id) };
}

/** The page's origin in Chromium, which a daemon must be told to allow. Undefined elsewhere. */
export const pageOrigin = globalThis.document?.location.origin;
