import { generate } from 'kaos-sdk/kosong';
import { describe, expect, test } from 'vitest';
import { chatDelta, HI, mock, REPLIES, replyTo, sent, sse } from '../support.ts';

describe('compatible servers', () => {
  const acme = {
    name: 'acme',
    maxTokensField: 'max_completion_tokens',
    thinking: ({ effort }) => ({ ponder: effort !== 'off' }),
  };

  test.for([
    [{ baseUrl: 'https://api.deepseek.com' }, 'deepseek', { max_tokens: 9, thinking: { type: 'disabled' } }],
    [{ baseUrl: 'https://openrouter.ai/api/v1' }, 'openrouter', { reasoning: { effort: 'none' } }],
    [{ baseUrl: 'https://api.groq.com/openai/v1' }, 'groq', { max_completion_tokens: 9 }],
    [{ baseUrl: 'http://localhost:11434/v1' }, 'ollama', { reasoning_effort: 'none' }],
    [{ vendor: 'vllm' }, 'vllm', { chat_template_kwargs: { enable_thinking: false } }],
    [{ vendor: acme }, 'acme', { max_completion_tokens: 9, ponder: false }],
    [{ baseUrl: 'http://127.0.0.1:1' }, 'openai', { max_tokens: 9, messages: [{ role: 'system' }, {}] }],
    [{ model: 'gpt-5' }, 'openai', { max_completion_tokens: 9, messages: [{ role: 'developer' }, {}] }],
  ] as const)('%j is %s', async ([config, vendor, fields]) => {
    const { provider, requests } = mock('openai', undefined, { model: 'm', ...config });
    const { message } = await generate(provider.withThinking('off').withMaxCompletionTokens(9), 's', [], HI);
    expect(message.origin?.vendor).toBe(vendor);
    expect(requests[0].body).toMatchObject(fields);
  });

  test('reasoning that xAI counts beside the output is output', async () => {
    const usage = {
      prompt_tokens: 5,
      completion_tokens: 1,
      completion_tokens_details: { reasoning_tokens: 3 },
      total_tokens: 9,
    };
    expect((await replyTo('openai', [{ ...chatDelta({ content: 'x' }, 'stop'), usage }])).usage?.output).toBe(4);
  });
});

describe('Vertex', () => {
  test.for([
    ['global', 'aiplatform.googleapis.com'],
    ['eu', 'aiplatform.eu.rep.googleapis.com'],
    ['us-east5', 'us-east5-aiplatform.googleapis.com'],
  ])('a project in %s has its host and a bearer token', async ([location, host]) => {
    const { url, headers } = await sent('vertexai', { project: 'p', location, model: 'm', apiKey: 'ya29.token' });
    expect(url).toBe(
      `https://${host}/v1beta1/projects/p/locations/${location}/publishers/google/models/m:streamGenerateContent?alt=sse`,
    );
    expect(headers).toEqual({ 'content-type': 'application/json', authorization: 'Bearer ya29.token' });
  });

  test.for([
    [3600, 3],
    [30, 4],
  ])('a service account signs for a token that lasts %i s', async ([expires_in, requestCount]) => {
    const algorithm = {
      name: 'RSASSA-PKCS1-v1_5',
      hash: 'SHA-256',
      modulusLength: 2048,
      publicExponent: new Uint8Array([1, 0, 1]),
    };
    const keys = await crypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
    const der = btoa(String.fromCharCode(...new Uint8Array(await crypto.subtle.exportKey('pkcs8', keys.privateKey))));
    const account = {
      client_email: 'a@example.test',
      project_id: 'p',
      private_key: `-----BEGIN PRIVATE KEY-----\r\n${der}\r\n-----END PRIVATE KEY-----`,
    };
    const answer = ({ body }) =>
      new Response(
        typeof body === 'string' ? sse(REPLIES.vertexai) : JSON.stringify({ access_token: 'granted', expires_in }),
      );
    const { provider, requests } = mock('vertexai', [answer], {
      apiKey: undefined,
      serviceAccount: `\ufeff${JSON.stringify(account)}`,
    });
    for (const one of [provider, provider.withThinking('low')]) await generate(one, '', [], HI);
    expect([requests.length, requests.at(-1).headers.authorization]).toEqual([requestCount, 'Bearer granted']);

    const decode = (piece) => atob(piece.replaceAll('-', '+').replaceAll('_', '/'));
    const [header, claims, signature] = requests[0].body.get('assertion').split('.');
    const bytes = (chars: string) => Uint8Array.from(chars, (char) => char.charCodeAt(0));
    expect(
      await crypto.subtle.verify(algorithm, keys.publicKey, bytes(decode(signature)), bytes(`${header}.${claims}`)),
    ).toBe(true);
    expect(JSON.parse(decode(claims))).toMatchObject({
      iss: 'a@example.test',
      aud: 'https://oauth2.googleapis.com/token',
    });
  });
});
