// The IDE names a file by its path from the workspace, which is itself '.'. Kaos takes such paths as they are.
import { kaos } from '../connection/connection.ts';

export const ROOT = '.';

export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

export function parentOf(path: string): string {
  return path.includes('/') ? path.slice(0, path.lastIndexOf('/')) || '/' : ROOT;
}

export function childOf(folder: string, name: string): string {
  return folder === ROOT ? name : `${folder}/${name}`;
}

/** Whether `path` is `folder` or lies under it. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(`${folder}/`);
}

/** The IDE's name for a path from Kaos, a user or a model. One outside the workspace stays as it is. */
export function workspacePath(path: string): string {
  const prefix = kaos.getcwd().replace(/\/?$/, '/');
  const normal = kaos.normpath(path);
  return `${normal}/` === prefix ? ROOT : normal.startsWith(prefix) ? normal.slice(prefix.length) : normal;
}
