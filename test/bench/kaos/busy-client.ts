import assert from 'node:assert/strict';
import { MIB } from '../rounds.ts';
import { randomFile } from './servers.ts';

const { path, data } = randomFile('source', MIB);

/** One round of what an IDE or an agent does. */
export async function work(kaos, name: string) {
  assert.equal((await kaos.stat(path)).stSize, MIB);
  assert.ok(data.equals(await kaos.readBytes(path)));
  await kaos.writeBytes(name, data.subarray(0, MIB / 4));
  assert.ok((await kaos.listDir('.')).some((entry) => entry.name === name));
  assert.equal((await kaos.run(['echo', name])).stdout, `${name}\n`);
}
