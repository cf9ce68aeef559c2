import * as fc from 'fast-check';
import { APIEmptyResponseError } from 'kaos-sdk/kosong';
import { describe, expect, test } from 'vitest';
import {
  bodyOf,
  call,
  chatCall,
  chatDelta,
  claudeEvents,
  failureOf,
  geminiParts,
  HI,
  MODELS,
  PNG,
  REPLIES,
  replyTo,
  responsesEvents,
  sse,
  text,
  TYPES,
  WIRE_TYPES,
} from '../support.ts';

describe('replies', () => {
  const sendBack = (type, message, request = {}) =>
    bodyOf(type, { history: [...HI, JSON.parse(JSON.stringify(message))], ...request });

  test.for(TYPES)('%s gives thinking, text, parallel calls and usage', async (type) => {
    const { id, message, usage } = await replyTo(type, REPLIES[type]);
    expect(message).toMatchObject({
      content: [{ type: 'think', think: 'Hmm é' }, text('Voilà 🎉')],
      toolCalls: [call('c1', 'stat', '{"p":"a"}'), call('c2', 'stat', '{"p":"b"}')],
      origin: { model: MODELS[type] },
    });
    const inputCacheCreation = message.origin?.wire === 'genai' ? 0 : 10;
    expect([id, usage]).toEqual(['r1', { inputOther: 70, inputCacheRead: 20, inputCacheCreation, output: 9 }]);
  });

  test.for(WIRE_TYPES)('%s gives the same result however its bytes are cut', async (type) => {
    const whole = await replyTo(type, REPLIES[type]);
    const sizes = fc.array(fc.integer({ min: 1, max: 60 }), { minLength: 1 });
    const property = fc.asyncProperty(
      sizes,
      fc.constantFrom('\n', '\r\n', '\r'),
      fc.boolean(),
      async (cuts, eol, isTrimmed) => {
        const stream = `\ufeff: comment${eol}${eol}${sse([{ type: 'future' }, ...REPLIES[type]], eol)}`.replace(
          'data: {',
          `data:{${eol}data: `,
        );
        const bytes = new TextEncoder().encode(isTrimmed ? stream.trimEnd() : stream);
        const body = new ReadableStream({
          start(controller) {
            for (let at = 0, n = 0; at < bytes.length; n++)
              controller.enqueue(bytes.slice(at, (at += cuts[n % cuts.length])));
            controller.close();
          },
        });
        expect(await replyTo(type, () => new Response(body))).toEqual(whole);
      },
    );
    await fc.assert(property, { seed: 7, numRuns: 30 });
  });

  test.for([
    ['openai', [chatDelta({ content: 'x' }, 'model_length')], 'truncated', 'model_length'],
    ['openai', [chatDelta({ content: 'x' }, 'constructor')], 'other', 'constructor'],
    ['openai', [chatDelta({ refusal: 'x' }), '[DONE]'], null, null],
    ['anthropic', claudeEvents([[text('x')]], 'refusal'), 'filtered', 'refusal'],
    ['anthropic', claudeEvents([[text('x')]], 'pause_turn'), 'paused', 'pause_turn'],
    ['openai_responses', REPLIES.openai_responses, 'completed', 'completed'],
    [
      'openai_responses',
      responsesEvents([], {
        status: 'incomplete',
        incomplete_details: { reason: 'max_output_tokens' },
        output: [{ type: 'message', content: [{ text: 'x' }] }],
      }),
      'truncated',
      'max_output_tokens',
    ],
    ['google-genai', [geminiParts([{ text: 'x' }], 'RECITATION')], 'filtered', 'RECITATION'],
  ])('finish reason %#', async ([type, events, finishReason, rawFinishReason]) => {
    expect(await replyTo(type, events)).toMatchObject({ finishReason, rawFinishReason });
  });

  test('an empty reply is an error that carries the finish reason', async () => {
    const blocked = await failureOf('google-genai', [{ promptFeedback: { blockReason: 'OTHER' } }]);
    expect(blocked).toBeInstanceOf(APIEmptyResponseError);
    expect(blocked).toMatchObject({ finishReason: 'filtered', rawFinishReason: 'OTHER' });
    expect((await failureOf('kimi', [chatDelta({ reasoning_content: 'x' }, 'length')])).message).toMatch(
      /only thinking.*budget/,
    );
  });

  test('chat arguments wait for their name, and repeated ids become unique', async () => {
    const events = [
      chatCall(0, undefined, undefined, '{"p"'),
      chatCall(0, 'c', 'stat', ':1}'),
      chatCall(1, 'c', 'stat', ''),
      '[DONE]',
    ];
    expect((await replyTo('openai', events)).message.toolCalls).toEqual([call('c', 'stat', '{"p":1}'), call('c_2')]);
  });

  test.for([
    [
      'whole calls that share an index and have no id',
      [chatCall(0, '', 'stat', '{"p":1}'), chatCall(0, '', 'stat', '{"p":2}')],
      ['{"p":1}', '{"p":2}'],
    ],
    [
      'a name that comes with every piece',
      [chatCall(0, 'c', 'stat', '{"p":{}'), chatCall(0, '', 'stat', ',"q":{}}'), chatCall(0, '', 'stat', '')],
      ['{"p":{},"q":{}}'],
    ],
    [
      'a new id on every piece',
      [
        chatCall(0, 'a', 'stat', '{"p"'),
        chatCall(1, 'b', 'stat', '{}'),
        chatCall(0, 'c', null, ':1'),
        chatCall(0, 'd', null, '}'),
      ],
      ['{"p":1}', '{}'],
    ],
  ] as const)('chat sorts out %s', async ([, events, expected]) => {
    const { message } = await replyTo('openai', [...events, '[DONE]']);
    expect(message.toolCalls.map((one) => one.arguments)).toEqual(expected);
  });

  test.for(WIRE_TYPES)('%s skips keep-alives, whatever they hold', async (type) => {
    const noise = 'event: ping\ndata: alive\n\ndata:  \n\nevent: error\n\nid: 1\nretry: 5\n\n';
    expect(await replyTo(type, noise + sse(REPLIES[type]))).toEqual(await replyTo(type, REPLIES[type]));
  });

  test('an empty read between the halves of a line end changes nothing', async () => {
    const reads = ['data: {"choices":\r', '', '\ndata: [{"delta":{"content":"x"},"finish_reason":"stop"}]}\r\n\r\n'];
    const body = new ReadableStream({
      pull: (c) => (reads.length > 0 ? c.enqueue(new TextEncoder().encode(reads.shift())) : c.close()),
    });
    expect((await replyTo('openai', () => new Response(body))).message.content).toEqual([text('x')]);
  });

  test('response.done ends a Responses stream too', async () => {
    const events = REPLIES.openai_responses.with(-1, { ...REPLIES.openai_responses.at(-1), type: 'response.done' });
    expect(await replyTo('openai_responses', events)).toMatchObject({
      finishReason: 'completed',
      usage: { output: 9 },
    });
  });

  test("nulls in Gemini's parts count as absent", async () => {
    const parts = [
      { text: null, inlineData: { mimeType: 'image/png', data: 'AAAA' } },
      { text: null, functionCall: { id: null, name: 'stat', args: null, partialArgs: null } },
    ];
    const { message } = await replyTo('google-genai', [geminiParts(parts, 'STOP')]);
    expect(message).toMatchObject({ content: [PNG], toolCalls: [call('call_1')] });
  });

  test('a Vertex call stays open while one of its strings goes on', async () => {
    const piece = (stringValue, willContinue?) => [{ jsonPath: '$.p', stringValue, willContinue }];
    const { message } = await replyTo('vertexai', [
      geminiParts([{ functionCall: { name: 'stat', partialArgs: piece('a', true) } }]),
      geminiParts([{ functionCall: { partialArgs: piece('b') } }], 'STOP'),
    ]);
    expect(message.toolCalls[0].arguments).toBe('{"p":"ab"}');
  });

  test("Claude's thinking and server blocks go back unchanged and in order", async () => {
    const blocks = [
      { type: 'thinking', thinking: 'a', signature: 's1' },
      { type: 'redacted_thinking', data: 'r' },
      { type: 'server_tool_use', id: 'srv', name: 'web_search', input: { query: 'q' } },
      { type: 'web_search_tool_result', tool_use_id: 'srv', content: [] },
      { type: 'tool_use', id: 't1', name: 'stat', input: { p: 1 } },
      { type: 'thinking', thinking: 'b', signature: 's2' },
      { type: 'tool_use', id: 't2', name: 'stat', input: {} },
    ];
    const { message } = await replyTo('anthropic', claudeEvents(blocks.map((block) => [block])));
    expect((await sendBack('anthropic', message, { model: 'claude-opus-5' })).messages[1].content).toEqual(blocks);
    expect(JSON.stringify(await sendBack('kimi', message, { model: 'm' }))).not.toMatch(/s1|srv/);
  });

  test("a turn that paused in Claude's own tool is sent back last", async () => {
    const block = { type: 'server_tool_use', id: 'srv', name: 'web_search', input: {} };
    const { message } = await replyTo(
      'anthropic',
      claudeEvents([[block, { type: 'input_json_delta', partial_json: '{"q":1}' }]], 'pause_turn'),
    );
    expect((await sendBack('anthropic', message)).messages.at(-1).content).toMatchObject([
      { ...block, input: { q: 1 } },
    ]);
  });

  test('Responses items that share a position stay apart', async () => {
    const events = REPLIES.openai_responses.map((event) => ({ ...event, output_index: 0 }));
    expect(await replyTo('openai_responses', events)).toEqual(
      await replyTo('openai_responses', REPLIES.openai_responses),
    );
  });

  test('Responses gets back its reasoning, phase and item ids', async () => {
    const { message } = await replyTo('openai_responses', REPLIES.openai_responses);
    expect((await sendBack('openai_responses', message)).input.slice(1, 4)).toMatchObject([
      { type: 'reasoning', id: 'rs_1', summary: [{ text: 'Hmm é' }], encrypted_content: 'signed-by-openai_responses' },
      { type: 'message', id: 'msg_1', phase: 'commentary', content: [{ text: 'Voilà 🎉' }] },
      { type: 'function_call', id: 'fc_1', call_id: 'c1', status: 'completed' },
    ]);
  });

  test('ciphertext that comes only in the final response still leads its turn', async () => {
    const reasoning = { type: 'reasoning', id: 'rs_1', summary: [] };
    const items = [[reasoning], [{ type: 'message', id: 'msg_1' }, ['output_text', 'x']]];
    const { message } = await replyTo(
      'openai_responses',
      responsesEvents(items, { output: [{ ...reasoning, encrypted_content: 'e' }] }),
    );
    expect((await sendBack('openai_responses', message)).input.slice(1)).toMatchObject([
      { encrypted_content: 'e' },
      { id: 'msg_1' },
    ]);
  });

  test("Gemini's signatures go back on the parts that they came on", async () => {
    const parts = [
      { text: 'a' },
      { text: '', thoughtSignature: 's1' },
      { executableCode: { code: '1' }, thoughtSignature: 's2' },
      { inlineData: { mimeType: 'image/png', data: 'AAAA' }, thoughtSignature: 's3' },
      { functionCall: { id: 'a', name: 'stat', args: {} }, thoughtSignature: 's4' },
      { functionCall: { id: 'b', name: 'stat', args: {} } },
    ];
    const { message } = await replyTo('google-genai', [geminiParts(parts, 'STOP')]);
    expect((await sendBack('google-genai', message)).contents[1].parts).toEqual(parts);
    expect((await sendBack('vertexai', message)).contents[1].parts.at(-2).thoughtSignature).toBe(
      'skip_thought_signature_validator',
    );
  });

  test('a paused Gemini reply goes on by its token', async () => {
    const { message } = await replyTo('google-genai', [
      geminiParts([{ text: 'a' }], 'CONTINUATION', { continuationToken: 'tok' }),
    ]);
    expect(await sendBack('google-genai', message)).toMatchObject({
      continuationToken: 'tok',
      contents: [{ role: 'user' }],
    });
  });

  test('arguments that Vertex streams by path are put together', async () => {
    const piece = (...partialArgs) => geminiParts([{ functionCall: { partialArgs, willContinue: true } }]);
    const { message } = await replyTo('vertexai', [
      geminiParts([{ functionCall: { name: 'stat', willContinue: true } }]),
      piece({ jsonPath: '$.a[0].b', stringValue: 'x' }, { jsonPath: '$.__proto__.n', numberValue: 0 }),
      piece({ jsonPath: '$.a[0].b', stringValue: 'y' }),
      geminiParts([{ functionCall: {} }], 'STOP'),
    ]);
    expect(message.toolCalls[0].arguments).toBe('{"a":[{"b":"xy"}],"__proto__":{"n":0}}');
  });

  test.for([
    [[{ reasoning: 'a' }, { reasoning: 'b' }], { reasoning: 'ab' }],
    [[{ reasoning: 'a', reasoning_content: 'a' }], { reasoning_content: 'a' }],
    [[{ content: [{ type: 'thinking', thinking: [{ text: 'a' }] }] }], { reasoning_content: 'a' }],
    [
      [{ text: 'a' }, { text: 'b', signature: 's' }].map((piece) => ({
        reasoning_details: [{ type: 'reasoning.text', index: 0, ...piece }],
      })),
      { reasoning_details: [{ type: 'reasoning.text', index: 0, text: 'ab', signature: 's' }] },
    ],
  ] as any[])('a compatible server gets its reasoning back as it came (%#)', async ([deltas, fields]) => {
    const config = { baseUrl: 'http://127.0.0.1:1/v1', model: 'm' };
    const { message } = await replyTo(
      'openai',
      [...deltas.map((delta) => chatDelta(delta)), chatDelta({ content: 'x' }, 'stop')],
      config,
    );
    expect((await sendBack('openai', message, config)).messages[1]).toEqual({
      role: 'assistant',
      content: 'x',
      ...fields,
    });
  });
});
