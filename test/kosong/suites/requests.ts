import { createAssistantMessage, createToolMessage, createUserMessage, generate } from 'kaos-sdk/kosong';
import { describe, expect, test } from 'vitest';
import { bodyOf, call, calling, deepFreeze, HI, media, mock, PNG, sent, STAT, text } from '../support.ts';

describe('requests', () => {
  const adaptive = { type: 'adaptive', display: 'summarized' };

  test.for([
    ['kimi', {}, 'https://api.moonshot.ai/v1/chat/completions'],
    ['kimi', { protocol: 'messages' }, 'https://api.moonshot.ai/anthropic/v1/messages'],
    [
      'kimi',
      { protocol: 'messages', baseUrl: 'https://api.kimi.com/coding/v1/' },
      'https://api.kimi.com/coding/v1/messages',
    ],
    ['kimi', { protocol: 'responses' }, 'https://api.moonshot.ai/v1/responses'],
    ['anthropic', {}, 'https://api.anthropic.com/v1/messages'],
    ['openai', { baseUrl: 'http://127.0.0.1:1/x?v=2', apiKey: undefined }, 'http://127.0.0.1:1/x/chat/completions?v=2'],
    ['openai_responses', {}, 'https://api.openai.com/v1/responses'],
    [
      'google-genai',
      { model: 'a?b' },
      'https://generativelanguage.googleapis.com/v1beta/models/a%3Fb:streamGenerateContent?alt=sse',
    ],
    [
      'vertexai',
      { model: 'm' },
      'https://aiplatform.googleapis.com/v1/publishers/google/models/m:streamGenerateContent?alt=sse',
    ],
  ] as const)('%s with %j goes to its endpoint', async ([type, config, url]) => {
    const { provider, requests } = mock(type, [''], config);
    await provider.generate('', [], HI);
    expect(requests[0].url).toBe(url);
  });

  test.for([
    ['claude-haiku-4-5', 'medium', 64_000, { type: 'enabled', budget_tokens: 4096 }, undefined],
    ['claude-opus-4-5-20251101', 'low', 64_000, { type: 'enabled', budget_tokens: 1024 }, 'low'],
    ['claude-opus-4-20250514', 'high', 32_000, { type: 'enabled', budget_tokens: 24_000 }, undefined],
    ['claude-3-5-sonnet-20241022', 'high', 8192, undefined, undefined],
    ['claude-sonnet-4-6', 'max', 128_000, adaptive, 'max'],
    ['claude-opus-5', 'off', 128_000, { type: 'disabled' }, undefined],
    ['claude-opus-5-5', 'off', 128_000, adaptive, 'low'],
    ['claude-mythos-9', 'on', 128_000, adaptive, undefined],
  ] as const)('%s thinks %s in its own mode', async ([model, thinkingEffort, ...expected]) => {
    const body = await bodyOf('anthropic', { model, thinkingEffort });
    expect([body.max_tokens, body.thinking, body.output_config?.effort]).toEqual(expected);
  });

  test.for([
    ['gpt-4o', 'high', undefined, undefined],
    ['gpt-5', 'off', 'minimal', 'minimal'],
    ['gpt-5.1', 'on', 'medium', 'medium'],
    ['gpt-5.2', 'off', 'none', 'none'],
    ['gpt-6-sol', 'max', 'xhigh', 'max'],
  ])('%s with effort %s', async ([model, thinkingEffort, ...expected]) => {
    const [chat, responses] = await Promise.all(
      ['openai', 'openai_responses'].map((type) => bodyOf(type, { model, thinkingEffort })),
    );
    expect([chat.reasoning_effort, responses.reasoning?.effort]).toEqual(expected);
  });

  test('from GPT-5.4, Chat Completions has tools or reasoning', async () => {
    expect((await bodyOf('openai', { model: 'gpt-5.4', thinkingEffort: 'high', tools: [STAT] })).reasoning_effort).toBe(
      'none',
    );
    await expect(bodyOf('openai', { model: 'gpt-6-astra', tools: [STAT] })).rejects.toThrow('openai_responses');
  });

  test.for([
    ['gemini-2.5-pro', 'off', { includeThoughts: false, thinkingBudget: 128 }],
    ['gemini-2.5-flash', 'off', { includeThoughts: false, thinkingBudget: 0 }],
    ['gemini-2.5-flash', 'on', { includeThoughts: true, thinkingBudget: -1 }],
    ['gemini-3.5-flash', 'off', { includeThoughts: false, thinkingLevel: 'MINIMAL' }],
    ['gemini-3.8-flash', 'off', { includeThoughts: false, thinkingLevel: 'LOW' }],
    ['gemini-4-neon', 'xhigh', { includeThoughts: true, thinkingLevel: 'XHIGH' }],
  ])('%s with effort %s', async ([model, thinkingEffort, config]) => {
    expect((await bodyOf('google-genai', { model, thinkingEffort })).generationConfig.thinkingConfig).toEqual(config);
  });

  const schema = deepFreeze({
    type: 'object',
    properties: { n: { type: 'number', const: 1, minimum: 0 } },
    required: ['n'],
  });
  const closed = { additionalProperties: false };
  test.for([
    [
      'openai',
      {
        max_completion_tokens: 10,
        tool_choice: { function: { name: 'stat' } },
        response_format: { json_schema: { strict: true, schema: closed } },
      },
    ],
    [
      'openai_responses',
      {
        max_output_tokens: 16,
        tool_choice: { name: 'stat' },
        tools: [{ strict: false }],
        text: { format: { name: 'r', schema: closed } },
      },
    ],
    [
      'anthropic',
      {
        max_tokens: 10,
        tool_choice: { type: 'tool' },
        output_config: { format: { schema: { ...closed, properties: { n: { description: '(minimum: 0)' } } } } },
      },
    ],
    [
      'google-genai',
      {
        toolConfig: { functionCallingConfig: { mode: 'ANY', allowedFunctionNames: ['stat'] } },
        generationConfig: {
          maxOutputTokens: 10,
          responseMimeType: 'application/json',
          responseJsonSchema: { properties: { n: { enum: [1] } } },
        },
      },
    ],
  ] as const)('%s gets the budget, the tool choice and the output format', async ([type, fields]) => {
    const { provider, requests } = mock(type);
    const capped = provider.withMaxCompletionTokens(500, { usedContextTokens: 990, maxContextTokens: 1000 });
    const responseFormat = { type: 'json_schema', jsonSchema: { name: 'r', schema, strict: true } } as const;
    await generate(capped, '', [STAT], HI, {}, { toolChoice: { name: 'stat' }, responseFormat });
    expect(requests[0].body).toMatchObject(fields);
    expect([capped.constructor, provider.maxCompletionTokens]).toEqual([provider.constructor, undefined]);
  });

  test("the caller's betas join those that the body needs", async () => {
    const defaultHeaders = { 'Anthropic-Beta': 'mine' };
    const { headers } = await sent('anthropic', { model: 'claude-haiku-4-5', thinkingEffort: 'low', defaultHeaders });
    expect(headers['anthropic-beta']).toBe('interleaved-thinking-2025-05-14,mine');
  });

  test.for([
    ['off', [], 'assistant'],
    ['low', [], 'user'],
    ['off', [{ type: 'think', think: 'a', encrypted: 's' }], 'user'],
  ] as const)('Claude gets a prefill only without thinking (%#)', async ([thinkingEffort, thoughts, lastRole]) => {
    const history = [...HI, createAssistantMessage([...thoughts, text('It is')])];
    const { messages } = await bodyOf('anthropic', { model: 'claude-haiku-4-5', thinkingEffort, history });
    expect(messages.at(-1).role).toBe(lastRole);
  });

  test('a forced tool turns budget thinking off, and is auto where a model cannot be forced', async () => {
    const request = { thinkingEffort: 'high', tools: [STAT], options: { toolChoice: 'required' } };
    expect(await bodyOf('anthropic', { ...request, model: 'claude-haiku-4-5' })).toMatchObject({
      thinking: { type: 'disabled' },
      tool_choice: { type: 'any' },
    });
    expect((await bodyOf('anthropic', { ...request, model: 'claude-opus-5-5' })).tool_choice).toEqual({ type: 'auto' });
    expect((await bodyOf('kimi', request)).tool_choice).toBe('auto');
  });

  test.for(['openai', 'openai_responses', 'anthropic'])('JSON mode on %s has the word in the prompt', async (type) => {
    expect(JSON.stringify(await bodyOf(type, { options: { responseFormat: { type: 'json_object' } } }))).toContain(
      'one JSON object',
    );
  });

  test('prompt caching is on unless it is turned off', async () => {
    const marks = async (type, request) =>
      JSON.stringify(await bodyOf(type, { system: 's', tools: [STAT], ...request })).split('cache_control').length - 1;
    const viaRouter = { vendor: 'openrouter', model: 'anthropic/claude-opus-5' };
    const off = { options: { cache: false } };
    const counts = [
      marks('anthropic', {}),
      marks('anthropic', off),
      marks('openai', viaRouter),
      marks('openai', { ...viaRouter, ...off }),
    ];
    expect(await Promise.all(counts)).toEqual([3, 0, 2, 0]);
    expect((await bodyOf('openai_responses', { model: 'gpt-6-sol', ...off })).prompt_cache_options).toEqual({
      mode: 'explicit',
    });
  });

  test.for([
    ['openai', 'gpt-4o', 0.2],
    ['openai', 'gpt-5', undefined],
    ['anthropic', 'claude-sonnet-4-6', 0.2],
    ['anthropic', 'claude-opus-5', undefined],
    ['kimi', 'kimi-k3', undefined],
    ['google-genai', 'gemini-3.5-flash', 0.2],
  ])('%s %s gets a temperature of %s', async ([type, model, temperature]) => {
    const body = await bodyOf(type, { model, generationKwargs: { temperature: 0.2 } });
    expect((body.generationConfig ?? body).temperature).toBe(temperature);
  });

  test('media goes in each form that the API has', async () => {
    const history = [
      createUserMessage([PNG, media('audio', 'data:audio/mpeg;base64,BBBB'), media('video', 'gs://b/v.webm')]),
    ];
    expect((await bodyOf('openai', { history })).messages[0].content[1].input_audio).toEqual({
      data: 'BBBB',
      format: 'mp3',
    });
    expect((await bodyOf('anthropic', { history })).messages[0].content[0].source).toEqual({
      type: 'base64',
      media_type: 'image/png',
      data: 'AAAA',
    });
    expect((await bodyOf('vertexai', { history })).contents[0].parts.slice(1)).toEqual([
      { inlineData: { mimeType: 'audio/mpeg', data: 'BBBB' } },
      { fileData: { fileUri: 'gs://b/v.webm', mimeType: 'video/webm' } },
    ]);
  });

  test('an image stays in its result where the API allows', async () => {
    const history = [...HI, calling(call('c1')), createToolMessage('c1', [PNG])];
    expect((await bodyOf('anthropic', { history })).messages[2].content[0].content[0].type).toBe('image');
    expect((await bodyOf('openai_responses', { history })).input[2].output[0].type).toBe('input_image');
    expect((await bodyOf('google-genai', { history })).contents[2].parts[0].functionResponse.parts).toHaveLength(1);
    expect(
      (await bodyOf('google-genai', { history, model: 'gemini-2.5-pro' })).contents[3].parts[1].inlineData.data,
    ).toBe('AAAA');
  });

  test("a union at the root of a tool's parameters becomes one object", async () => {
    const branch = (kind, more) => ({ properties: { kind: { const: kind }, [more]: {} }, required: ['kind', more] });
    const { tools } = await bodyOf('anthropic', {
      tools: [{ ...STAT, parameters: { oneOf: [branch('a', 'x'), branch('b', 'y')] } }],
    });
    expect(tools[0].input_schema).toEqual({
      type: 'object',
      properties: { kind: { anyOf: [{ const: 'a' }, { const: 'b' }] }, x: {}, y: {} },
      required: ['kind'],
    });
  });
});
