import { createVideoUploader, KosongLLM } from 'kaos-sdk/agent';
import { APIStatusError, createUserMessage, UNKNOWN_CAPABILITY } from 'kaos-sdk/kosong';
import { createScriptedProvider } from 'kaos-sdk/testing';
import { expect, test } from 'vitest';
import { call, providerAt } from './support.ts';

const known = (facts) => ({ ...UNKNOWN_CAPABILITY, tool_use: true, ...facts });
const history = [createUserMessage('Go.')];

test('chat reports each delta, and gives the whole reply', async () => {
  const provider = createScriptedProvider([
    { think: 'Hm.', text: ['A', 'B'], toolCalls: [{ ...call('ls'), id: 'c1' }] },
  ]);
  const seen = [];
  const note = (kind) => (delta) => seen.push([kind, delta]);
  const callbacks = { onTextDelta: note('text'), onThinkDelta: note('think'), onToolCallDelta: note('call') };
  const result = await new KosongLLM({ provider }).chat({ history, ...callbacks });
  expect(seen).toEqual([
    ['think', 'Hm.'],
    ['text', 'A'],
    ['text', 'B'],
    ['call', { toolCallId: 'c1', name: 'ls', argumentsPart: '{}' }],
  ]);
  expect(result).toMatchObject({ finishReason: 'tool_calls', message: { toolCalls: [{ id: 'c1' }] } });
});

test("chat sends once, and rejects with the provider's error or the signal's reason", async () => {
  const busy = new APIStatusError(503, 'Busy.');
  const llm = new KosongLLM({ provider: createScriptedProvider([busy, 'Never.']) });
  await expect(llm.chat({ history })).rejects.toBe(busy);
  await expect(llm.chat({ history, signal: AbortSignal.abort('enough') })).rejects.toBe('enough');
});

test.each([
  ["the model's limit", 50_000, 10, (budget) => budget === 8000],
  ["the caller's own", 500, 10, (budget) => budget === 500],
  ['the room that is left', 50_000, 9000, (budget) => budget > 400 && budget < 1000],
  ['the limit, and not one token, when there seems to be no room', 50_000, 12_000, (budget) => budget === 8000],
])('the completion budget is %s', async (_, own, tokens, isRight) => {
  const provider = createScriptedProvider(['Done.']).withMaxCompletionTokens(own);
  const capability = known({ max_context_tokens: 10_000, max_output_tokens: 8000 });
  await new KosongLLM({ provider, capability }).chat({ history: [createUserMessage('word'.repeat(tokens))] });
  expect(provider.requests[0].maxCompletionTokens).toSatisfy(isRight);
  expect(provider.maxCompletionTokens).toBe(own);
});

test('the effort and the media are fitted to the model, on copies', async () => {
  const provider = createScriptedProvider(['Done.']).withThinking('max');
  const image = { type: 'image_url', imageUrl: { url: 'data:image/png;base64,AAAA' } };
  const message = createUserMessage([image]);
  await new KosongLLM({ provider, capability: known({ thinking: true, efforts: ['low', 'high'] }) }).chat({
    history: [message],
  });
  expect(provider.requests[0]).toMatchObject({
    thinkingEffort: 'high',
    history: [{ content: [{ type: 'text', text: expect.stringContaining('image omitted') }] }],
  });
  expect([provider.thinkingEffort, message.content]).toEqual(['max', [image]]);
});

test('the capability is looked up unless it is given, and only an API with uploads has an uploader', () => {
  const provider = providerAt('anthropic', 'http://127.0.0.1');
  expect(new KosongLLM({ provider }).capability.image_in).toBe(true);
  expect(createVideoUploader(provider)).toBeUndefined();
});
