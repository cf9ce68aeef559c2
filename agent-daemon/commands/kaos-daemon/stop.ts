import { realpath } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { hasCode } from '../../../sdk/kaos/errors.ts';
import { stopHolder } from '../../isolation/holder/link.ts';
import { removeEmptyFolders } from '../../isolation/holder/socket.ts';

/** `--stop`. That there is nothing to stop is no failure, so that scripts may always call it. */
export async function stop(dir = '.'): Promise<void> {
  const realDir = await formerRealPath(resolve(dir));
  const wasRunning = await stopHolder(realDir);
  await removeEmptyFolders(realDir);
  console.log(wasRunning ? `Ended the holder of ${realDir}, and its processes.` : `${realDir} has no holder.`);
}

/** A holder outlives its DIR if that is deleted. */
async function formerRealPath(path: string): Promise<string> {
  try {
    return await realpath(path);
  } catch (error) {
    if (!hasCode(error, 'ENOENT')) throw error;
    return join(await formerRealPath(dirname(path)), basename(path));
  }
}
