import { ChatProviderError, createUserMessage, generate, isRetryableGenerateError } from 'kaos-sdk/kosong';
import { describe, expect, test, vi } from 'vitest';
import {
  chatDelta,
  failureOf,
  geminiParts,
  HI,
  KEY,
  mock,
  refusal,
  REPLIES,
  sent,
  sse,
  STAT,
  WIRE_TYPES,
} from '../support.ts';

describe('bad input', () => {
  const encode = (chars) => new TextEncoder().encode(chars);

  describe.for(WIRE_TYPES)('from %s', (type) => {
    const start = sse(REPLIES[type].slice(0, 2));
    const page = '<!DOCTYPE html>\n<html><head><title>Bad Gateway</title></head></html>';
    const stalled = (chars) => () =>
      new Response(new ReadableStream({ start: (controller) => controller.enqueue(encode(chars)) }));

    test.for([
      ['a cut in an event', `${start}data: {"a`, 'connection', /ended before/],
      ['a cut in a field name', `${start}da`, 'connection', /ended before/],
      ['an empty body', '', 'connection', /ended before/],
      [
        'a broken connection',
        () => new Response(new ReadableStream({ pull: (c) => c.error(new TypeError('terminated')) })),
        'connection',
        /terminated/,
      ],
      ['a stall', stalled(start), 'timeout', /nothing for 100 ms/],
      ['no answer', () => new Promise(() => {}), 'timeout', /idleTimeoutMs/],
      ['an error event', start + sse([{ error: { message: 'on fire' } }]), 'status', /after HTTP 200.*on fire/],
      [
        'a flat error event',
        start + sse([{ type: 'error', code: 'insufficient_quota', message: 'pay' }]),
        'quota_exhausted',
        /pay/,
      ],
      ['a bare JSON error', `${start}{\n"error": {"code": 429, "message": "slow"}\n}`, 'rate_limit', /slow/],
      ['an event named error', `${start}event: error\ndata: {"message":"oh"}\n\n`, 'status', /after HTTP 200: oh/],
      ['an HTML error page', refusal(502, page), 'status', /^HTTP 502: an HTML page, "Bad Gateway"$/],
      ['an HTML page with 200', page, 'malformed_response', /in place of an event stream.*HTML page/],
      ['a JSON body', '{"id":"x","choices":[]}', 'malformed_response', /JSON in place of an event stream/],
      ['broken JSON', `${start}data: {oops\n\n`, 'malformed_response', /not valid JSON: \{oops/],
      ['a redirect', refusal(307, '', { location: 'http://127.0.0.1:1' }), 'status', /redirect/],
    ] as const)('%s is a typed error that names the cause', async ([, reply, kind, message]) => {
      const error = await failureOf(type, reply, kind === 'timeout' ? { idleTimeoutMs: 100 } : {});
      expect(error).toBeInstanceOf(ChatProviderError);
      expect(error).toMatchObject({ kind, message: expect.stringMatching(message) });
    });

    test('no error and no provider shows the key', async () => {
      const failures = [
        await failureOf(type, refusal(401, { error: { message: `Wrong key ${KEY}` } })),
        await failureOf(type, `data: ${KEY}\n\n`),
        await failureOf(type, () => Promise.reject(new Error(`no route for ${KEY}`))),
        await failureOf(type, '', { apiKey: `${KEY}\nx` }),
      ];
      expect(failures.map(({ kind }) => kind)).toEqual([
        'status',
        'malformed_response',
        'connection',
        'invalid_request',
      ]);
      expect(
        JSON.stringify([failures.map((error) => [error, error.message, error.stack]), mock(type).provider]),
      ).not.toContain(KEY);
    });
  });

  test.for(['anthropic', 'openai_responses', 'google-genai'])("a proxy's [DONE] hides no cut on %s", async (type) => {
    expect((await failureOf(type, [...REPLIES[type].slice(0, type === 'anthropic' ? -2 : -1), '[DONE]'])).kind).toBe(
      'connection',
    );
  });

  test.for(['$.p.q', '$.list[5]'])("Vertex's argument path %s does not fit, and is a typed error", async (jsonPath) => {
    const partialArgs = [
      { jsonPath: '$.p', stringValue: 'x' },
      { jsonPath, numberValue: 1 },
    ];
    const events = [geminiParts([{ functionCall: { name: 'stat', partialArgs, willContinue: true } }], 'STOP')];
    expect((await failureOf('vertexai', events)).message).toMatch(/path in a tool call/);
  });

  test('an event that never ends is refused at the cap, and the stream is closed', async () => {
    const cancel = vi.fn();
    const piece = encode(`data: ${'x'.repeat(1 << 20)}`);
    const error = await failureOf(
      'openai',
      () => new Response(new ReadableStream({ pull: (c) => c.enqueue(piece), cancel })),
    );
    expect(error).toMatchObject({ kind: 'malformed_response', message: expect.stringContaining('over 32 MiB') });
    expect(cancel).toHaveBeenCalled();
  });

  test('an event of the wrong shape, and a finish reason that is a failure, are typed errors', async () => {
    expect((await failureOf('openai', [chatDelta({ tool_calls: [null] })])).kind).toBe('malformed_response');
    expect((await failureOf('openai', [chatDelta({ content: 'x' }, 'insufficient_system_resource')])).statusCode).toBe(
      500,
    );
  });

  test('a slow reader is not taken for a silent server', async () => {
    const { provider } = mock('openai', [[chatDelta({ content: 'x' })].concat(chatDelta({}, 'stop'))], {
      idleTimeoutMs: 500,
    });
    const onMessagePart = () => new Promise((resolve) => setTimeout(resolve, 600));
    expect((await generate(provider, '', [], HI, { onMessagePart })).finishReason).toBe('completed');
  });

  test.for([
    [400, { error: { message: 'prompt is too long: 9 > 8' } }, 'context_overflow', false],
    [400, { error: { code: 'context_length_exceeded' } }, 'context_overflow', false],
    [413, [{ error: { message: 'The input token count (9) exceeds the maximum' } }], 'context_overflow', false],
    [422, { message: "the model's maximum context length is 8" }, 'context_overflow', false],
    [413, 'Request Entity Too Large', 'request_too_large', false],
    [
      413,
      { error: { message: 'Too large on tokens per minute: reduce the length of the messages' } },
      'rate_limit',
      true,
    ],
    [400, { error: { message: 'Your credit balance is too low' } }, 'quota_exhausted', false],
    [429, { error: { details: { error_code: 'enforced_spend_limit_reached' } } }, 'quota_exhausted', false],
    [402, '', 'quota_exhausted', false],
    [403, { error: { type: 'access_terminated_error' } }, 'status', false],
    [409, '', 'status', true],
    [529, '', 'status', true],
  ] as const)('HTTP %i with %j is %s', async ([status, body, kind, isRetryable]) => {
    const error = await failureOf('openai', refusal(status, body));
    expect([error.kind, error.statusCode, isRetryableGenerateError(error)]).toEqual([kind, status, isRetryable]);
  });

  test('headers give the wait, the ids and the verdict on retrying', async () => {
    const withHeaders = (headers) => failureOf('kimi', refusal(503, '', headers));
    const error = await withHeaders({
      'retry-after': '1.5',
      'x-request-id': 'q',
      'x-trace-id': 't',
      'x-should-retry': 'false',
    });
    expect([error.retryAfterMs, error.requestId, error.traceId, isRetryableGenerateError(error)]).toEqual([
      1500,
      'q',
      't',
      false,
    ]);
    expect((await withHeaders({ 'retry-after-ms': '20', 'retry-after': '9' })).retryAfterMs).toBe(20);
    expect(
      (await withHeaders({ 'retry-after': new Date(Date.now() + 3_600_000).toUTCString() })).retryAfterMs,
    ).toBeGreaterThan(3e6);
    expect((await withHeaders({ 'retry-after': 'soon' })).retryAfterMs).toBeNull();
  });

  const cyclic: any = { type: 'object' };
  cyclic.properties = { self: cyclic };
  test.for([
    ['gemini', {}, /Unknown type "gemini".*google-genai/],
    ['openai', { model: '' }, /model name/],
    ['openai', { baseUrl: 'localhost:11434' }, /baseUrl must be/],
    ['openai', { vendor: 'acme' }, /Unknown vendor "acme"/],
    ['openai', { apiKey: undefined }, /No API key/],
    ['openai', { idleTimeoutMs: 0 }, /idleTimeoutMs/],
    ['kimi', { protocol: 'grpc' }, /Unknown protocol/],
    ['vertexai', { project: 'p', location: 'example.test/' }, /location/],
    ['vertexai', { serviceAccount: '/a/path.json' }, /content of a JSON key file/],
    ['openai', { history: [{ role: 'user', content: 'hi' }] }, /history\[0\]\.content must be a list/],
    ['openai', { history: [createUserMessage([{ type: 'image_url' } as any])] }, /history\[0\]\.content\[0\]/],
    ['kimi', { tools: [{ ...STAT, parameters: cyclic }] }, /contains itself/],
  ] as const)('a request that cannot work is refused before it is sent (%#)', async ([type, request, message]) => {
    await expect(sent(type, { model: 'm', ...request })).rejects.toMatchObject({
      kind: 'invalid_request',
      message: expect.stringMatching(message),
    });
  });
});
