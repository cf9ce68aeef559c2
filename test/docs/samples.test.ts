// Each sample is a module of its own: it imports what it uses, and declares what it leaves to the reader.
import { resolve } from 'node:path';
import { createFileSystemLayer } from 'typescript/fs';
import { API, formatDiagnostics } from 'typescript/sync';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { PAGES, parsePage } from './pages.ts';

function samplesOf(page) {
  const fences = parsePage(page).filter(({ type, info }) => type === 'fence' && /^(ts|typescript)\b/.test(info));
  // With the blank lines, an error has the line number that it has in the page.
  return fences.map(({ map, content }) => ({
    file: resolve(`${page}.${map![0] + 1}.ts`),
    text: `${'\n'.repeat(map![0] + 1)}${content}export {};`,
  }));
}

const WRONG = { file: resolve('wrong.ts'), text: "import { generate } from 'kaos-sdk';\nawait generate('a model');" };
const SAMPLES = [...PAGES.flatMap(samplesOf), WRONG];

let api;
let program;

beforeAll(() => {
  api = new API({ cwd: process.cwd() });
  const { options } = api.parseConfigFile('test/tsconfig.json');
  const snapshot = api.createSnapshot({
    fileSystem: createFileSystemLayer(SAMPLES.map(({ file, text }) => [file, text])),
    createPrograms: [{ rootFiles: SAMPLES.map(({ file }) => file), compilerOptions: options }],
  });
  program = snapshot.getProjects()[0].program;
});
afterAll(() => api?.close());

const errorsIn = ({ file }) =>
  formatDiagnostics([...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)], program);

test.each(PAGES.filter((page) => samplesOf(page).length > 0))('the samples of %s compile', (page) => {
  expect(samplesOf(page).map(errorsIn).join('')).toBe('');
});

test('a wrong sample does not', () => {
  expect(errorsIn(WRONG)).toMatch(/Expected 4-6 arguments, but got 1/);
});
