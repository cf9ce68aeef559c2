// The fix-a-test turn, for any runtime and any wire. Put `FILES` in a folder, give `REPLIES` to the model fixture, and
// send `PROMPT`. The repository needs only `sh`, so it also runs on a bare SSH target.
import { expect } from 'vitest';

export const SOURCE_PATH = 'add.sh';
export const FIXED_SOURCE = 'add() {\n  echo $(($1 + $2))\n}\n';

export const FILES = {
  [SOURCE_PATH]: 'add() {\n  echo $(($1 - $2))\n}\n',
  'test.sh': [
    '. ./add.sh',
    'sum=$(add 2 3)',
    'if [ "$sum" != 5 ]; then echo "FAIL: 2 + 3 gave $sum" >&2; exit 1; fi',
    'echo "PASS: 2 + 3 gave $sum"',
    '',
  ].join('\n'),
};

export const PROMPT = 'The test fails. Fix it.';
export const ANSWER = 'Fixed: add subtracted its arguments. The test passes now.';

const runTest = { name: 'bash', input: { command: 'sh test.sh' } };

export const REPLIES = [
  {
    think: 'The code and its test should show the cause.',
    text: 'I will read both files.',
    calls: [
      { name: 'read', input: { path: SOURCE_PATH } },
      { name: 'read', input: { path: 'test.sh' } },
    ],
  },
  { calls: [runTest] },
  // The test passes only if these two run in order.
  { calls: [{ name: 'edit', input: { path: SOURCE_PATH, oldText: '$1 - $2', newText: '$1 + $2' } }, runTest] },
  { text: ANSWER },
];

/** Checks the file as it is after the turn, and that the model, by the fixture's `requests`, saw each real result. */
export function expectTestFixed({ source, requests }) {
  expect(source).toBe(FIXED_SOURCE);
  const sent = requests.filter(({ wire }) => wire).map(({ body }) => JSON.stringify(body));
  expect(sent).toHaveLength(REPLIES.length);
  expect(sent[1]).toContain('echo $(($1 - $2))');
  expect(sent[1]).toContain('sum=$(add 2 3)');
  expect(sent[2]).toContain(String.raw`FAIL: 2 + 3 gave -1\n[exit code 1]`);
  expect(sent[3]).toContain(String.raw`PASS: 2 + 3 gave 5\n[exit code 0]`);
}

/** Checks what `runAgent` yielded in the turn. */
export function expectTurnEvents(events) {
  const ofType = (type) => events.filter((event) => event.type === type);
  const done = events.at(-1);
  expect(done.error).toBeUndefined();
  expect(done).toMatchObject({ type: 'done', reason: 'completed', usage: { inputOther: 400, output: 40 } });

  const calls = ofType('tool.call');
  expect(calls.map(({ name, input }) => ({ name, input }))).toEqual(REPLIES.flatMap((reply) => reply.calls ?? []));
  const results = calls.map((call) => ofType('tool.result').find((result) => result.toolCallId === call.toolCallId));
  expect(results.map((result) => result.isError)).toEqual([false, false, true, false, false]);
  expect(results[4].content).toEqual([{ type: 'text', text: 'PASS: 2 + 3 gave 5\n[exit code 0]' }]);

  const deltasOf = ({ toolCallId }) => ofType('tool.call.delta').filter((delta) => delta.toolCallId === toolCallId);
  const streamedInput = (call) => JSON.parse(deltasOf(call).reduce((json, delta) => json + delta.argumentsPart, ''));
  expect(calls.map(streamedInput)).toEqual(calls.map((call) => call.input));
  expect(ofType('text.delta').reduce((text, delta) => text + delta.text, '')).toBe(REPLIES[0].text + ANSWER);
  expect(done.history.slice(1)).toEqual(ofType('message').map((event) => event.message));
}
