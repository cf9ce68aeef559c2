// Before the tests: installs Chromium and sshd where it can, and otherwise stops with the command to run.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { findChromium, findSshd } from './programs.ts';

interface Program {
  name: string;
  setting: string;
  find: () => string | undefined;
  aptPackage: string;
  /** Installs it without root. */
  download?: string;
}

const PROGRAMS: Program[] = [
  {
    name: 'Chromium',
    setting: 'KAOS_TEST_CHROMIUM',
    find: findChromium,
    aptPackage: 'chromium',
    download: 'npx playwright install --no-shell chromium',
  },
  { name: 'sshd', setting: 'KAOS_TEST_SSHD', find: findSshd, aptPackage: 'openssh-server' },
];

const hasApt = spawnSync('apt-get', ['--version']).status === 0;
const isRoot = process.getuid?.() === 0;

/** Gives what the user must do, if the program cannot be had. */
function provide({ name, setting, find, aptPackage, download }: Program): string | undefined {
  const found = find();
  if (found !== undefined) {
    return existsSync(found) ? undefined : `${setting} names "${found}", which does not exist. Mend it, or unset it.`;
  }

  const apt = `apt-get install -y --no-install-recommends ${aptPackage}`;
  const attempts = [hasApt && isRoot && `apt-get update; DEBIAN_FRONTEND=noninteractive ${apt}`, download];
  for (const command of attempts) {
    if (!command) continue;
    console.error(`The tests need ${name}. Installing it: ${command}`);
    spawnSync(command, { shell: true, stdio: 'inherit' });
    if (find()) return undefined;
  }

  const command = hasApt ? `${isRoot ? '' : 'sudo '}${apt}` : download;
  const fix = command ? `run:\n\n  ${command}\n` : `install your system's ${aptPackage} package.`;
  return `The tests need ${name}, which is not on PATH. Set ${setting} to its path, or ${fix}`;
}

for (const program of PROGRAMS) {
  const problem = provide(program);
  if (problem === undefined) continue;
  console.error(problem);
  process.exitCode = 1;
}
