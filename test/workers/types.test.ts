// The published types of kaos-sdk/workers, as a project sees them that has none of our development dependencies.
import { spawnSync } from 'node:child_process';
import {
  appendFileSync,
  cpSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';

let project;

function tsc(config) {
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify(config));
  const { stdout, status } = spawnSync(resolve('node_modules/.bin/tsc'), ['-p', project], { encoding: 'utf8' });
  return { stdout, status };
}

function check(options) {
  const compilerOptions = { strict: true, noEmit: true, module: 'preserve', target: 'es2024', types: [], ...options };
  return tsc({ compilerOptions, files: ['own-worker.ts', 'turn.ts'] });
}

beforeAll(() => {
  project = mkdtempSync(join(tmpdir(), 'kaos-types-'));
  const installed = join(project, 'node_modules/kaos-sdk');
  mkdirSync(installed, { recursive: true });
  cpSync('package.json', join(installed, 'package.json'));
  cpSync('test/workers/own-worker.ts', join(project, 'own-worker.ts'));
  const turn = readFileSync('workers/turn.ts', 'utf8')
    .replace(/'\.\.\/sdk(\/\w+)?\/index\.ts'/g, "'kaos-sdk$1'")
    .replace(/'\.\/[\w-]+\.ts'/g, "'kaos-sdk/workers'");
  writeFileSync(join(project, 'turn.ts'), turn);
  for (const name of ['hono', 'zod']) {
    symlinkSync(resolve('node_modules', name), join(project, 'node_modules', name));
  }
  const emit = { composite: false, declaration: true, emitDeclarationOnly: true, noCheck: true };
  const compilerOptions = { ...emit, outDir: join(installed, 'dist') };
  const files = [resolve('sdk/index.ts'), resolve('workers/index.ts')];
  expect(tsc({ extends: resolve('sdk/tsconfig.json'), compilerOptions, files })).toEqual({ stdout: '', status: 0 });
});
afterAll(() => rmSync(project, { recursive: true, force: true }));

test("a user's Worker, and its copy of the turn route, compile with the web's types alone", () => {
  expect(check({ lib: ['es2024', 'webworker'] })).toEqual({ stdout: '', status: 0 });
});

test("Cloudflare's own types fit the shapes that we declare for them", () => {
  appendFileSync(
    join(project, 'own-worker.ts'),
    `import { RelayObject } from 'kaos-sdk/workers';
    interface Env { KAOS_SECRET: string; RELAY: DurableObjectNamespace; ASSETS: Fetcher }
    export const handler: ExportedHandler<Env> = createWorker<Env>();
    export const relay = (state: DurableObjectState, env: Env): DurableObject => new RelayObject(state, env);`,
  );
  const types = [resolve('node_modules/@cloudflare/workers-types')];
  expect(check({ lib: ['es2024'], types, skipLibCheck: true })).toEqual({ stdout: '', status: 0 });
});
