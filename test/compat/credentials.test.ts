// A secret file, tokens and a box's secret as 0.1.0 made them. They guard nothing, and are never made again.
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { deriveBoxSecret, verifyToken } from 'kaos-sdk/kaos';
import { expect, test } from 'vitest';
import { codeOf, connect, daemonForTest, scratch } from '../daemon/support.ts';
import stored from './fixtures/credentials-v1.json' with { type: 'json' };

const secret = stored.secretFile.text.trim();

test('a stored token grants what it granted', async () => {
  expect(await verifyToken(secret, stored.narrow.token)).toEqual(stored.narrow.claims);
});

test('an expired one stays expired', async () => {
  await expect(verifyToken(secret, stored.expiredToken)).rejects.toThrow(/has expired/);
});

test('a box keeps its secret', async () => {
  expect(await deriveBoxSecret(secret, stored.box.name)).toBe(stored.box.secret);
});

test('a daemon finds the stored secret file, leaves it as it is, and honours what it signed', async () => {
  const { path, text } = stored.secretFile;
  const HOME = scratch({ [path]: text });
  chmodSync(join(HOME, path), 0o600);
  const files = { [`${stored.narrow.claims.root}/inside`]: 'seen', outside: 'unseen' };
  const { ws } = await daemonForTest({ token: null, env: { HOME }, files });

  expect(await (await connect({ ws, token: secret })).readText('outside')).toBe('unseen');
  const narrow = await connect({ ws, token: stored.narrow.token });
  expect(await narrow.readText('inside')).toBe('seen');
  expect(await codeOf(narrow.readText('../../outside'))).toBe('EACCES');
  expect(await codeOf(narrow.writeText('inside', ''))).toBe('EACCES');
  expect(readFileSync(join(HOME, path), 'utf8')).toBe(text);
});
