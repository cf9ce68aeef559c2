// Runs wrangler on this machine alone, for `npm run dev:worker` and for the tests.
import { type ChildProcess, spawn, type SpawnOptions } from 'node:child_process';
import { join } from 'node:path';

const WRANGLER = join(import.meta.dirname, '../node_modules/wrangler/bin/wrangler.js');

const SETTINGS = {
  WRANGLER_BUILD_CONDITIONS: 'kaos-source,workerd,worker,browser',
  // With these, wrangler asks no server for anything.
  WRANGLER_SEND_METRICS: 'false',
  WRANGLER_SEND_ERROR_REPORTS: 'false',
  WRANGLER_HIDE_BANNER: 'true',
  WRANGLER_NO_SKILLS_UPDATE_PROMPTS: 'true',
  CLOUDFLARE_CF_FETCH_ENABLED: 'false',
};

export function spawnWrangler(args: string[], options: SpawnOptions): ChildProcess {
  return spawn(process.execPath, [WRANGLER, ...args], { ...options, env: { ...SETTINGS, ...options.env } });
}

/** Starts `wrangler dev` on loopback. `url` rejects if it exits before it listens. */
export function startWranglerDev(
  args: string[],
  output: 'pipe' | 'inherit',
  options: SpawnOptions,
): { child: ChildProcess; url: Promise<string> } {
  const flags = ['--ip', '127.0.0.1', '--inspector-port', '0', '--show-interactive-dev-session=false'];
  const child = spawnWrangler(['dev', ...args, ...flags], { ...options, stdio: ['ignore', output, output, 'ipc'] });
  const url = new Promise<string>((resolve, reject) => {
    child.on('message', (message: string) => {
      const { event, port } = JSON.parse(message) as { event: string; port: number };
      if (event === 'DEV_SERVER_READY') resolve(`http://127.0.0.1:${port}`);
    });
    child.on('close', () => reject(new Error('wrangler dev stopped before it was ready.')));
  });
  return { child, url };
}
