import { expect, test } from 'vitest';
import { terminate } from '../../sdk/kaos/terminate.ts';

test.for([
  [false, Infinity, ['SIGTERM', 'SIGKILL']],
  [true, 1, ['SIGHUP', 'SIGKILL']],
  [true, 2, ['SIGHUP', 'SIGHUP', 'SIGKILL']],
] as const)('in a terminal: %s; a leader that exits at signal %d gets %j', async ([inTerminal, exitsAt, expected]) => {
  const signals: unknown[] = [];
  const exited = Promise.withResolvers<number>();
  const kill = async (signal) => {
    if (signals.push(signal) === exitsAt) exited.resolve(-1);
  };
  await terminate({ kill, wait: () => exited.promise }, inTerminal);
  expect(signals).toEqual(expected);
});
