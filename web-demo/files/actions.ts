// What the user can do to the files in the tree.
import { kaos } from '../connection/connection.ts';
import { closeTabsWithin, moveTabs, openFile } from '../editor/tabs.ts';
import { askChoice, askPath } from '../ui/ask.tsx';
import { download } from '../ui/download.ts';
import { formatBytes, MIB } from '../ui/format.ts';
import { childOf, nameOf, parentOf, workspacePath } from './paths.ts';
import { expanded, reveal, setExpanded, type TreeNode } from './tree.ts';
import { writeIf } from './write-if.ts';

/** A download is gathered in the browser before it is saved. */
const MAX_DOWNLOAD_BYTES = 1024 * MIB;

/** Asks for a path, and makes the folders above it. */
async function askNewPath(title: string, initial: string, action: string): Promise<string | undefined> {
  const typed = await askPath(title, initial, action);
  if (typed === undefined || typed === initial) return undefined;
  const path = workspacePath(typed);
  await kaos.mkdir(parentOf(path), { parents: true, existOk: true });
  return path;
}

export async function createFile(folder: string): Promise<void> {
  const path = await askNewPath('New file', childOf(folder, ''), 'Create');
  if (!path) return;
  if (!(await writeIf(path, '', null))) throw new Error(`${path} already exists.`);
  reveal(path);
  openFile(path);
}

export async function createFolder(folder: string): Promise<void> {
  const path = await askNewPath('New folder', childOf(folder, ''), 'Create');
  if (!path) return;
  await kaos.mkdir(path);
  reveal(path);
}

export async function rename({ path, name }: TreeNode): Promise<void> {
  const target = await askNewPath(`Rename or move ${name}`, path, 'Rename');
  if (!target) return;
  await kaos.rename(path, target);
  moveTabs(path, target);
  setExpanded(target, expanded.value.has(path));
  reveal(target);
}

export async function remove({ path, name, isFolder }: TreeNode): Promise<void> {
  const detail = `${path}${isFolder ? ' and everything in it' : ''} will be deleted for good.`;
  if (!(await askChoice(`Delete ${name}?`, detail, 'Delete'))) return;
  await kaos.remove(path, { recursive: true });
  closeTabsWithin(path);
}

export async function upload(folder: string, files: File[]): Promise<void> {
  for (const file of files) {
    const path = childOf(folder, file.name);
    if (!(await writeIf(path, file.stream(), null))) {
      if (!(await askChoice(`Replace ${file.name}?`, `${path} already exists.`, 'Replace'))) continue;
      await kaos.writeFile(path, file.stream());
    }
    reveal(path);
  }
}

export async function downloadFile(path: string): Promise<void> {
  const { stSize } = await kaos.stat(path);
  if (stSize > MAX_DOWNLOAD_BYTES) {
    throw new Error(`It has ${formatBytes(stSize)}, and the limit is ${formatBytes(MAX_DOWNLOAD_BYTES)}.`);
  }
  // Not `Response.blob()`, which would replace the cause of a failure with "Failed to fetch".
  const parts: Blob[] = [];
  const gather = new WritableStream({ write: (chunk: BlobPart) => void parts.push(new Blob([chunk])) });
  await kaos.readStream(path).pipeTo(gather as WritableStream);
  download(nameOf(path), new Blob(parts));
}
