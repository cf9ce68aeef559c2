// node-pty opens a terminal without close-on-exec, and Node cannot set that. A child that inherited our end would keep
// the terminal open for as long as it runs, so it gets /dev/null under that number.
import type { IOType } from 'node:child_process';
import { openSync } from 'node:fs';
import type { ReadStream } from 'node:tty';

/** Our ends, with their descriptors. A number may be in use again before its stream says that it has closed. */
export const openTerminals = new Map<ReadStream, number>();
let devNull: number | undefined;

/** The `stdio` of a child that has these three streams and none of our terminals. */
export function withoutTerminals(...streams: [IOType, IOType, IOType]): (IOType | number)[] {
  const stdio: (IOType | number | undefined)[] = streams;
  for (const fd of openTerminals.values()) stdio[fd] = devNull ??= openSync('/dev/null', 'r');
  return Array.from(stdio, (entry) => entry ?? 'ignore');
}
