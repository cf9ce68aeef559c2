import { spawn } from 'node:child_process';
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, mkdtempSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, inject, onTestFinished } from 'vitest';
import { plant } from '../daemon/support.ts';
import { expectTestFixed, expectTurnEvents, FILES, REPLIES, SOURCE_PATH } from '../support/fix-a-test.ts';
import startModel from '../support/fixtures/model.ts';
import { ROOT, userOf } from './commands.ts';

export const { scratch, repository, tarball, nodeFolders } = inject('packed' as never) as any;
export const SECRET = 'a-secret-that-is-long-enough';

export const onNode = (major) => userOf({ scratch, nodeFolder: nodeFolders[major] });
export const newFolder = (tree = {}) => plant(mkdtempSync(join(scratch, 'folder-')), tree);

/** Runs one of our development tools, on Node 24, in a folder where only that folder's packages can be found. */
export const runTool = (cwd, name, ...args) => onNode(24).run(cwd, [join(ROOT, 'node_modules/.bin', name), ...args]);

/** A copy of `consumers/NAME`, after `npm install ...args`. Files that ask alike share one, which the first installs. */
export async function installConsumer(name, user, ...args) {
  const project = join(scratch, `${name}-${hash('sha256', JSON.stringify([user.env.PATH, args])).slice(0, 8)}`);
  const outcome = `${project}.outcome`;
  if (
    await mkdir(project).then(
      () => true,
      () => false,
    )
  ) {
    cpSync(join(import.meta.dirname, 'consumers', name), project, { recursive: true });
    writeFileSync(join(project, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
    writeFileSync(outcome, await user.npm(project, 'install', ...args).then(() => 'installed', String));
  }
  while (!statSync(outcome, { throwIfNoEntry: false })?.size) await sleep(100);
  expect(readFileSync(outcome, 'utf8')).toBe('installed');
  return project;
}

export const installOnNode = (major, ...args) =>
  installConsumer('node', onNode(major), ...args, `@types/node@${major}`);

export const binOf = (project) => join(project, 'node_modules/.bin/kaos-daemon');

/** Starts a command that ends in the daemon's flags, in a folder of its own. `stop` waits for the daemon to end. */
export async function serve([program, ...args]: string[], env, dir = newFolder(FILES)) {
  const child = spawn(program!, [...args, '--json', '--port', '0'], { cwd: dir, env: { KAOS_TOKEN: SECRET, ...env } });
  let log = '';
  child.stderr.setEncoding('utf8').on('data', (text) => (log += text));
  const closed = once(child, 'close');
  for await (const line of createInterface(child.stdout)) {
    const { url, ws } = JSON.parse(line);
    // Only SIGINT also ends the holder and its sandboxes, but one sent to npm alone does not end its script.
    const stop = async (signal: NodeJS.Signals = program === 'npm' ? 'SIGTERM' : 'SIGINT') => {
      child.kill(signal);
      await closed;
    };
    return { url, ws, http: new URL(url).origin, dir, log: () => log, stop };
  }
  await closed;
  throw new Error(`The daemon did not start: ${log}`);
}

export async function serveForTest(...args: Parameters<typeof serve>) {
  const daemon = await serve(...args);
  onTestFinished(() => daemon.stop());
  return daemon;
}

/** A model that fixes the test in `FILES`, and the check that a turn with it did so in `dir`. */
export async function modelForTest() {
  const model = await startModel({ replies: REPLIES });
  onTestFinished(() => model.stop());
  return {
    url: model.value.url,
    expectFixed(dir, events) {
      expectTurnEvents(events);
      expectTestFixed({ source: readFileSync(join(dir, SOURCE_PATH), 'utf8'), requests: model.actions.requests() });
    },
  };
}
