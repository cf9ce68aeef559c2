// Commands as a user runs them: outside the checkout, with one Node and none of our tools on PATH.
import { execFile } from 'node:child_process';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';

export const ROOT = join(import.meta.dirname, '../..');

/** What `npm run` adds, to PATH and beside it. */
const ADDED_FOLDER = /node_modules[\\/]\.bin$|node-gyp-bin$/;
const ADDED_VARIABLE =
  /^(npm_(package_.*|lifecycle_.*|command|execpath|node_execpath|config_(.*prefix|allow_scripts)))$/;

export const USER_PATH = process.env.PATH!.split(delimiter).filter((folder) => !ADDED_FOLDER.test(folder));

/** A user with the Node that is in `nodeFolder`, whose files all go under `scratch`. */
export function userOf({ scratch, nodeFolder }) {
  const PATH = [nodeFolder, ...USER_PATH].join(delimiter);
  const env = { PATH, HOME: join(scratch, 'home'), TMPDIR: join(scratch, 'tmp'), NO_COLOR: '1' };

  // npm alone has the developer's settings and cache, as it must reach their registry.
  const inherited = Object.entries(process.env).filter(([name]) =>
    /^npm_config_|^NODE_EXTRA_CA_CERTS$|_proxy$/i.test(name),
  );
  const npmEnv = {
    ...env,
    npm_config_userconfig: join(homedir(), '.npmrc'),
    npm_config_cache: join(homedir(), '.npm'),
    ...Object.fromEntries(inherited.filter(([name]) => !ADDED_VARIABLE.test(name))),
    npm_config_logs_dir: env.TMPDIR,
    npm_config_prefer_offline: 'true',
    npm_config_audit: 'false',
    npm_config_fund: 'false',
    npm_config_update_notifier: 'false',
  };

  /** Gives `{stdout, stderr}`. A failure rejects with those and `code`. */
  const run = (cwd, [program, ...args]: string[], more = {}) =>
    promisify(execFile)(program!, args, { cwd, env: { ...env, ...more } }).catch((error) => {
      error.message += error.stdout;
      throw error;
    });

  return { env, npmEnv, run, npm: (cwd, ...args) => run(cwd, ['npm', ...args], npmEnv) };
}
