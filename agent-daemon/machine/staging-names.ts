// New content is written beside its target under one of these names, then renamed.
import { randomUUID } from 'node:crypto';

export function stagingName(): string {
  return `.kaos-${randomUUID()}.tmp`;
}

export function isStagingName(name: string): boolean {
  return /^\.kaos-[\da-f-]{36}\.tmp$/.test(name);
}
