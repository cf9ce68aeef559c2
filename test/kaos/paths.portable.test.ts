import { createKaos, KaosValueError } from 'kaos-sdk/kaos';
import { expect, test } from 'vitest';
import { backendOf } from '../../sdk/kaos/create-kaos.ts';

/** A machine that answers with what it was asked. */
function echoing(pathClass, cwd) {
  return createKaos({ facts: { pathClass, cwd }, realpath: async (path) => path } as any);
}

test.each([
  ['a/../b', '/home/me/b'],
  ['/../..//x/', '/x'],
  ['../../..', '/'],
  ['/a/./b/', '/a/b'],
  ['/a//b', '/a/b'],
  ['/a/.b/..', '/a'],
  ['/a/.b', '/a/.b'],
  ['~/x', '/home/me/~/x'],
  ['C:\\x', '/home/me/C:\\x'],
])('on POSIX, %s is %s', async (path, resolved) => {
  expect(await echoing('posix', '/home/me').realpath(path)).toBe(resolved);
});

test.each([
  ['C:/Users/me', 'src\\a.ts', 'C:/Users/me/src/a.ts'],
  ['C:/Users/me', 'd:\\x\\..\\..\\y', 'D:/y'],
  ['C:/Users/me', '\\Windows', 'C:/Windows'],
  ['C:/Users/me', '..\\..\\..', 'C:/'],
  ['C:/Users/me', '\\\\server\\share\\a\\..\\..\\b', '//server/share/b'],
  ['C:/Users/me', '\\\\?\\C:\\long', '//?/C:/long'],
  ['//server/share/a', '/b', '//server/share/b'],
])('on Windows in %s, %s is %s', async (cwd, path, resolved) => {
  expect(await echoing('win32', cwd).realpath(path)).toBe(resolved);
});

test('normpath leaves a relative path relative', () => {
  expect(['', 'a/..', '../../a', 'a\\..\\..\\b'].map((path) => echoing('win32', 'C:/').normpath(path))).toEqual([
    '.',
    '.',
    '../../a',
    '../b',
  ]);
});

test('only what createKaos made has a backend', () => {
  expect(() => backendOf({} as any)).toThrow(KaosValueError);
});
