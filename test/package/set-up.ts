// Commits the work tree to a repository outside the checkout. There, on Node 20, it runs `npm ci` and `npm pack`.
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import packageJson from '../../package.json' with { type: 'json' };
import { ROOT, USER_PATH, userOf } from './commands.ts';

/** From the package that our Node 24 comes from. */
const NODE_20 = 'node@20.20.2';

function folderWith(node, folder) {
  mkdirSync(folder);
  symlinkSync(node, join(folder, 'node'));
  return folder;
}

function systemNode20() {
  const isNode20 = (node) => spawnSync(node, ['--version'], { encoding: 'utf8' }).stdout?.startsWith('v20.');
  return USER_PATH.map((folder) => join(folder, 'node')).find(isNode20);
}

async function installNode20(user, folder) {
  mkdirSync(folder);
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ allowScripts: { node: true } }));
  await user.npm(folder, 'install', NODE_20);
  return join(folder, 'node_modules/.bin/node');
}

async function commitWorkTree(user, repository) {
  const listed = execFileSync('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: ROOT });
  for (const path of String(listed).split('\0').filter(Boolean)) {
    if (existsSync(join(ROOT, path))) cpSync(join(ROOT, path), join(repository, path));
  }
  const git = (...args) => user.run(repository, ['git', '-c', 'user.name=test', '-c', 'user.email=', ...args]);
  await git('init');
  await git('add', '--all');
  await git('commit', '--quiet', '--message', 'The work tree');
}

async function prepare(scratch) {
  for (const name of ['home', 'tmp']) mkdirSync(join(scratch, name));
  const node24 = folderWith(process.execPath, join(scratch, 'node-24'));
  const node = systemNode20() ?? (await installNode20(userOf({ scratch, nodeFolder: node24 }), join(scratch, 'node')));
  const node20 = folderWith(node, join(scratch, 'node-20'));

  const user = userOf({ scratch, nodeFolder: node20 });
  const repository = join(scratch, 'repository');
  await commitWorkTree(user, repository);
  await user.npm(repository, 'ci');
  // With no build after `npm ci`, these fail. The files stand for what a module leaves behind when it is renamed.
  await user.run(repository, ['node', packageJson.bin['kaos-daemon'], '--version']);
  for (const folder of ['sdk', 'web']) writeFileSync(join(repository, 'dist', folder, 'stale.js'), '');
  await user.npm(repository, 'pack', '--pack-destination', scratch);

  const tarball = join(scratch, `kaos-sdk-${packageJson.version}.tgz`);
  return { scratch, repository, tarball, nodeFolders: { 20: node20, 24: node24 } };
}

export default async function setup(project) {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'kaos-package-')));
  const remove = () => rm(scratch, { recursive: true, force: true });
  try {
    project.provide('packed', await prepare(scratch));
  } catch (error) {
    await remove();
    throw error;
  }

  return async () => {
    const processes = String(execFileSync('ps', ['-A', '-o', 'pid,args'])).split('\n');
    const left = processes.filter((line) => line.includes(scratch));
    await remove();
    if (left.length === 0) return;
    process.exitCode = 1;
    console.error(`The tests left processes behind:\n${left.join('\n')}`);
  };
}
