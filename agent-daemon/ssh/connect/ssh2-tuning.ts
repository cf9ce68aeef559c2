// Two savings on each packet, for ssh2 without its optional native binding. Both look for its private fields, and where
// those are missing only speed is lost.
import { createSecretKey } from 'node:crypto';
import type { OnReadOpts } from 'node:net';
import type { Client } from 'ssh2';

/** The keys of AES-GCM in each direction, and of the other ciphers' MACs. */
const KEY_FIELDS = ['_encKey', '_decipherKey', '_macKey'];
const READ_BYTES = 512 * 1024;

type Ciphers = Partial<Record<'_cipher' | '_decipher', Record<string, unknown>>>;

const ciphersOf = (client: Client): Ciphers => (client as { _protocol?: Ciphers })._protocol ?? {};

/**
 * Turns the keys of a finished key exchange into `KeyObject`s. ssh2 makes a cipher for each packet, and Node 24 throws
 * and catches two errors to tell that a key is a Buffer, which takes as long as the decryption.
 */
export function prepareSessionKeys(client: Client): void {
  const { _cipher, _decipher } = ciphersOf(client);
  for (const cipher of [_cipher, _decipher]) {
    for (const field of KEY_FIELDS) {
      const key = cipher?.[field];
      if (Buffer.isBuffer(key)) cipher![field] = createSecretKey(key);
    }
  }
}

/**
 * Reads a socket into one buffer, as a new one for each read keeps the garbage collector busy. It is lent only to
 * AES-GCM through Node, which decrypts into a copy. The binding and the first key exchange keep what they are given.
 */
export function sharedReadBuffer(client: Client, deliver: (data: Buffer) => void): OnReadOpts {
  const buffer = Buffer.allocUnsafeSlow(READ_BYTES);
  return {
    buffer,
    callback(size) {
      const data = buffer.subarray(0, size);
      deliver(ciphersOf(client)._decipher?._decipherKey ? data : Buffer.from(data));
      return true;
    },
  };
}
