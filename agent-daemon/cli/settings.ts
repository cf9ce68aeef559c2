import { readFile } from 'node:fs/promises';
import { isUtf8 } from 'node:buffer';
import { PRIVATE_VARIABLES } from '../server/private-variables.ts';

/** Variables by name. None is blank. */
export type Settings = Record<string, string | undefined>;

/** The environment, over the env file. The file's values stay out of `process.env`, so that no child inherits them. */
export async function loadSettings(envFile: string | undefined): Promise<Settings> {
  const fromFile = envFile === undefined ? {} : await readEnvFile(envFile);
  const variables = [...Object.entries(fromFile), ...Object.entries(process.env)];
  return Object.fromEntries(variables.map(([name, value]) => [name, value?.trim()]).filter(([, value]) => value));
}

/** Reads the file that a flag names. */
export function readFlagFile(flag: string, path: string): Promise<Buffer> {
  return readFile(path).catch((error: Error) => {
    throw new Error(`Cannot read ${flag} ${path}: ${error.message}. Check the path and its permissions.`);
  });
}

async function readEnvFile(path: string): Promise<Settings> {
  const bytes = await readFlagFile('--env-file', path);
  if (!isUtf8(bytes)) throw new Error(`--env-file ${path} is not UTF-8 text. Save it as UTF-8.`);
  // Node 20's own parser misreads indented lines, and those after one with no equals sign.
  const { parse } = await import('dotenv');
  const variables = parse(new TextDecoder().decode(bytes));
  if (!PRIVATE_VARIABLES.some((name) => name in variables)) {
    console.error(`Warning: ${path} sets no secret or key that the daemon reads. Write NAME=value lines: see --help.`);
  }
  return variables;
}
