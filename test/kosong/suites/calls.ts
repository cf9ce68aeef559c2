import {
  APIProviderQuotaExhaustedError,
  APIStatusError,
  createUserMessage,
  emptyUsage,
  extractText,
  generate,
  generateObject,
  getModelCapability,
  mergeInPlace,
  streamGenerate,
} from 'kaos-sdk/kosong';
import { createScriptedProvider } from 'kaos-sdk/testing';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { call, calling, collect, deepFreeze, HI, KEY, mock, PNG, STAT, text } from '../support.ts';

describe('generate', () => {
  test('routes interleaved arguments, and shows callers the final ids', async () => {
    const delta = (index, argumentsPart) => ({ type: 'tool_call_part', index, argumentsPart });
    const parts = [
      text('a'),
      text('b'),
      { ...call('c', 'x', null), index: 0 },
      { ...call('c', 'y', ''), index: 1 },
      delta(1, '{}'),
      delta(0, '[]'),
    ];
    const seen: any[] = [];
    const callbacks = {
      onMessagePart: (part) => seen.push(part.toolCallId ?? part.text),
      onToolCall: ({ name }) => seen.push(name),
    };
    const { message } = await generate(
      createScriptedProvider([deepFreeze(parts)]),
      '',
      [],
      [calling(call('c'))],
      callbacks,
    );
    expect(message).toMatchObject({
      content: [text('ab')],
      toolCalls: [call('c_2', 'x', '[]'), call('c_3', 'y', '{}')],
    });
    expect(seen).toEqual(['a', 'b', 'c_2', 'c_3', 'c_3', 'c_2', 'x', 'y']);
  });

  test("rejects with the signal's reason, and calls back no more", async () => {
    const controller = new AbortController();
    const onMessagePart = vi.fn(() => controller.abort('stop'));
    await expect(
      generate(mock('openai').provider, '', [], HI, { onMessagePart }, { signal: controller.signal }),
    ).rejects.toBe('stop');
    expect(onMessagePart).toHaveBeenCalledOnce();
  });

  test("a provider's own stream gives parts one by one, even to calls that overlap", async () => {
    const stream = await mock('openai').provider.generate('', [], HI);
    const parts = stream[Symbol.asyncIterator]();
    const steps = await Promise.all([parts.next(), parts.next(), parts.next()]);
    expect(steps.map(({ value }) => value.think ?? value.text)).toEqual(['Hmm é', 'Voilà ', '🎉']);
    expect(await collect(parts)).toHaveLength(4);
    expect(stream).toMatchObject({ id: 'r1', finishReason: 'tool_calls' });
  });

  test('auth holds for one request', async () => {
    const { provider, requests } = mock('anthropic');
    for (const auth of [{ apiKey: 'other' }, { headers: { Authorization: 'Bearer t' } }, undefined])
      await generate(provider, '', [], HI, {}, { auth });
    expect(requests.map(({ headers }) => [headers['x-api-key'], headers.authorization])).toEqual([
      ['other', undefined],
      [undefined, 'Bearer t'],
      [KEY, undefined],
    ]);
  });

  test('mergeInPlace joins neighbours, but nothing after a signature', () => {
    const think: any = { type: 'think', think: 'a' };
    const merges = [{ think: 'b' }, { think: '', encrypted: 's' }, { think: 'c' }].map((part) =>
      mergeInPlace(think, { type: 'think', ...part }),
    );
    expect([merges, think]).toEqual([[true, true, false], { type: 'think', think: 'ab', encrypted: 's' }]);
  });
});

describe('streamGenerate', () => {
  const busy = () => new APIStatusError(503, 'busy');
  const retry = { maxAttempts: 2, baseDelayMs: 1 };

  test('retries, then falls back in order, each provider with its own auth', async () => {
    const first = createScriptedProvider([busy(), busy()]);
    const second = createScriptedProvider([new APIProviderQuotaExhaustedError(429, 'spent')]);
    const third = createScriptedProvider(['done']);
    const capability = getModelCapability('openai', 'o3-mini');
    let asked = 0;
    const fallbacks = [
      { provider: second, auth: { apiKey: 'second' } },
      { provider: third.withThinking('max'), capability },
    ];
    const auth = () => ({ apiKey: `first${++asked}` });
    const events = await collect(
      streamGenerate({ provider: first, history: [createUserMessage([PNG])], auth, retry, fallbacks }),
    );
    const keys = [first, second, third].flatMap(({ requests }) => requests.map(({ options }) => options.auth?.apiKey));
    expect(keys).toEqual(['first1', 'first2', 'second', undefined]);
    expect(third.requests[0]).toMatchObject({ thinkingEffort: 'high', history: [{ content: [{ type: 'text' }] }] });
    expect(events.filter(({ type }) => type === 'llm.retrying')).toHaveLength(3);
    expect(JSON.parse(JSON.stringify(events))).toEqual(events);
    expect(events.at(-1).type).toBe('llm.done');
  });

  test.for([
    [{ text: 'so far', error: new APIStatusError(400, 'no') }, 'llm.failed.remote', { content: [text('so far')] }],
    [new TypeError('a bug'), 'llm.failed.syntax', null],
  ] as any[])('neither retries nor falls back for a fault of the request (%#)', async ([reply, type, partial]) => {
    const provider = createScriptedProvider([reply]);
    const events = await collect(streamGenerate({ provider, history: HI, fallbacks: [{ provider }] }));
    expect(events.at(-1)).toMatchObject({ type, partial, error: { retryable: false } });
    expect(provider.requests).toHaveLength(1);
  });

  test.for([
    [new APIStatusError(429, 'later', { retryAfterMs: 30_000 }), undefined, 30_000],
    [busy(), () => 45_000, 45_000],
  ] as any[])(
    'an abort ends the wait that the server or the policy asks for (%#)',
    async ([error, policy, delayMs]) => {
      const controller = new AbortController();
      const seen: any[] = [];
      for await (const event of streamGenerate({
        provider: createScriptedProvider([error]),
        history: HI,
        retry: policy,
        signal: controller.signal,
      })) {
        seen.push(event);
        if (event.type === 'llm.retrying') setTimeout(() => controller.abort());
      }
      expect(seen).toMatchObject([{ type: 'llm.sent' }, { delayMs }, { type: 'llm.failed.aborted', partial: null }]);
    },
  );

  test('gives up on a wait of over a minute', async () => {
    const provider = createScriptedProvider([new APIStatusError(429, 'tomorrow', { retryAfterMs: 61_000 })]);
    expect((await collect(streamGenerate({ provider, history: HI }))).at(-1).error).toMatchObject({
      retryAfterMs: 61_000,
    });
  });
});

describe('generateObject', () => {
  const ask = async (reply, schema) => {
    const provider = createScriptedProvider([reply]);
    const result = await generateObject({ provider, history: HI, schema });
    return { ...result, format: (provider.requests[0].options.responseFormat as any).jsonSchema };
  };

  test('gives the checked value and the usage', async () => {
    const reply = { text: '```json\n{"n":1}\n```', usage: emptyUsage() };
    expect(await ask(reply, z.object({ n: z.number() }))).toMatchObject({
      value: { n: 1 },
      usage: emptyUsage(),
      format: { strict: true },
    });
    expect((await ask('{}', z.object({ n: z.number().optional() }))).format.strict).toBe(false);
    expect(await ask('{"value":["a"]}', z.array(z.string()))).toMatchObject({
      value: ['a'],
      format: { schema: { type: 'object' } },
    });
  });

  test.for([
    ['{"n":"x"}', /does not fit the schema. n: /],
    ['Sorry', /is not JSON: Sorry/],
    [{ text: '{"n', finishReason: 'truncated' }, /cut off/],
  ])('names what is wrong with %j', async ([reply, message]) => {
    await expect(ask(reply, z.object({ n: z.number() }))).rejects.toMatchObject({
      kind: 'invalid_output',
      message: expect.stringMatching(message as RegExp),
    });
  });
});

test('a scripted provider plays its replies in order, and says when they run out', async () => {
  const provider = createScriptedProvider([
    { toolCalls: [{ name: 'stat', arguments: { p: 1 } }] },
    ({ system }) => system,
  ]);
  expect(await generate(provider, '', [], HI)).toMatchObject({
    finishReason: 'tool_calls',
    message: { toolCalls: [{ arguments: '{"p":1}' }] },
  });
  expect(extractText((await generate(provider.withThinking('on'), 'echo', [], HI)).message)).toBe('echo');
  await expect(generate(provider, '', [], HI)).rejects.toThrow('no reply for request 3');
});

test('a scripted provider takes tools with functions, and an abort ends its stalled reply', async () => {
  async function* stalls() {
    yield text('a');
    await new Promise(() => {});
  }
  const controller = new AbortController();
  const onMessagePart = () => setTimeout(() => controller.abort('stop'));
  const tools = [{ ...STAT, run() {} }];
  const reply = generate(
    createScriptedProvider([{ parts: stalls() }]),
    '',
    tools,
    HI,
    { onMessagePart },
    { signal: controller.signal },
  );
  await expect(reply).rejects.toBe('stop');
});
