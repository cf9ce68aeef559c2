import { createKaos, getCurrentKaos, getcwd, runWithKaos, setCurrentKaos } from 'kaos-sdk/kaos';
import { expect, test } from 'vitest';

const inWorker = globalThis.navigator?.userAgent === 'Cloudflare-Workers';
const inBrowser = 'document' in globalThis;
const kaosIn = (cwd) => createKaos({ facts: { cwd } } as any);

test('with no current Kaos, the error says how to set one', () => {
  expect(getCurrentKaos).toThrow(/runWithKaos or setCurrentKaos/);
});

test('runWithKaos binds across await, or in a browser names the alternative', async () => {
  const cwdLater = async () => {
    await new Promise((resolve) => setTimeout(resolve));
    return getcwd();
  };
  if (inBrowser) return expect(() => runWithKaos(kaosIn('/a'), cwdLater)).toThrow(/use setCurrentKaos/);
  expect(await Promise.all(['/a', '/b'].map((cwd) => runWithKaos(kaosIn(cwd), cwdLater)))).toEqual(['/a', '/b']);
});

test('setCurrentKaos sets the default, or in a Worker names the alternative', () => {
  if (inWorker) return expect(() => setCurrentKaos(kaosIn('/a'))).toThrow(/use runWithKaos/);
  setCurrentKaos(kaosIn('/a'));
  if (!inBrowser) expect(runWithKaos(kaosIn('/b'), getcwd)).toBe('/b');
  expect(getcwd()).toBe('/a');
  setCurrentKaos(undefined);
  expect(getCurrentKaos).toThrow(/no current Kaos/);
});
