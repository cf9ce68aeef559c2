import { KaosError } from 'kaos-sdk/kaos';
import { expect, vi } from 'vitest';

export const bytes = (text) => new TextEncoder().encode(text);
export const text = (data) => new TextDecoder().decode(data);
export const until = (condition) => vi.waitFor(condition, { timeout: 30_000, interval: 25 });

export async function all(items) {
  const list: any[] = [];
  for await (const item of items) list.push(item);
  return list;
}

export async function drain(stream) {
  const chunks: any[] = [];
  for (const reader = stream.getReader(); ;) {
    const { done, value } = await reader.read();
    if (done) return new Uint8Array(await new Blob(chunks).arrayBuffer());
    chunks.push(value);
  }
}

export const drainText = async (stream) => text(await drain(stream));

/** Reads until the text so far matches, and leaves the stream unlocked. */
export async function readUntil(stream, pattern) {
  const reader = stream.getReader();
  let seen = '';
  while (!pattern.test(seen)) {
    const { done, value } = await reader.read();
    if (done) throw new Error(`The stream ended without ${pattern}: ${seen}`);
    seen += text(value);
  }
  reader.releaseLock();
  return seen;
}

export async function send(child, input) {
  const writer = child.stdin.getWriter();
  await writer.write(bytes(input));
  writer.releaseLock();
}

export function streamOf(...chunks) {
  return new ReadableStream({
    pull: (controller) => (chunks.length ? controller.enqueue(chunks.shift()) : controller.close()),
  });
}

/** Bytes whose period is no power of two, so that a lost or repeated chunk shows. */
export const pattern = (length) => new Uint8Array(length).map((_, at) => at % 251);

export async function digest(data) {
  return new Uint8Array(await crypto.subtle.digest('SHA-256', data)).join();
}

export async function failure(promise, code, type = KaosError) {
  const error = await promise.then(
    () => expect.unreachable(`expected ${code}`),
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(type);
  expect(error.code, error.message).toBe(code);
  return error;
}

/** Makes files, and the folders that they are in. A name that ends in a slash is a folder. */
export async function plant(kaos, files) {
  const folders = new Set(Object.keys(files).map((path) => path.slice(0, Math.max(0, path.lastIndexOf('/')))));
  for (const folder of folders) if (folder) await kaos.mkdir(folder, { parents: true, existOk: true });
  await Promise.all(
    Object.entries(files).map(([path, content]) => path.endsWith('/') || kaos.writeFile(path, content)),
  );
}

export const sorted = (texts: string[]) => texts.toSorted();
export const relative = (kaos, path) => (path === kaos.getcwd() ? '.' : path.slice(kaos.getcwd().length + 1));
export const names = async (kaos, path = '.') => (await kaos.listDir(path)).map(({ name }) => name).sort();

export async function sh(kaos, script, options = {}) {
  const { exitCode, stdout, stderr } = await kaos.run(['sh', '-c', script], options);
  expect(exitCode, stderr).toBe(0);
  return stdout;
}

/** A zombie counts as gone: in a container there may be nobody to reap it. */
export async function isRunning(kaos, pid) {
  const { stdout } = await kaos.run(['ps', '-o', 'stat=', '-p', `${pid}`]);
  return /^\s*[^Z\s]/.test(stdout);
}

export const untilGone = (kaos, pid) => until(async () => expect(await isRunning(kaos, pid)).toBe(false));
