// `npm run test:live`: one conversation that passes through every provider that has a key, two requests each.
// It calls the real APIs and costs money, so no other script runs it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createProvider, createToolMessage, createUserMessage, extractText, generate } from 'kaos-sdk/kosong';

const PROVIDERS = [
  ['anthropic', 'ANTHROPIC', 'claude-haiku-4-5'],
  ['openai', 'OPENAI', 'gpt-5-mini'],
  ['openai_responses', 'OPENAI', 'gpt-5-mini'],
  ['google-genai', 'GEMINI', 'gemini-3.5-flash'],
  ['vertexai', 'VERTEX', 'gemini-3.5-flash'],
  ['kimi', 'MOONSHOT', 'kimi-k2.6'],
] as const;

const parameters = { type: 'object', properties: { path: { type: 'string' } }, required: ['path'] };
const tools = [{ name: 'size', description: "Gives a file's size in bytes.", parameters }];
const system = 'Always use the tool. Answer in plain digits.';
const { env } = process;

if (!PROVIDERS.some(([, prefix]) => env[`${prefix}_API_KEY`])) {
  console.error(`Set at least one of: ${[...new Set(PROVIDERS.map(([, prefix]) => `${prefix}_API_KEY`))].join(', ')}.`);
  process.exit(1);
}

let conversation = [];
for (const [at, [type, prefix, model]] of PROVIDERS.entries()) {
  const apiKey = env[`${prefix}_API_KEY`];
  await test(`${type} takes over the conversation`, { skip: !apiKey && `no ${prefix}_API_KEY` }, async () => {
    const config = { type, apiKey, model: env[`${prefix}_MODEL`] ?? model, baseUrl: env[`${prefix}_BASE_URL`] };
    const provider = createProvider(config).withThinking('low').withMaxCompletionTokens(4000);
    const size = String(731 + at);
    const history = [...conversation, createUserMessage(`How large is file${at}.txt?`)];

    const { message } = await generate(provider, system, tools, history);
    assert.equal(message.toolCalls[0]?.name, 'size');
    history.push(message, ...message.toolCalls.map(({ id }) => createToolMessage(id, size)));

    const answer = await generate(provider, system, tools, history);
    assert.match(extractText(answer.message), new RegExp(size));
    assert.ok(answer.usage?.output);
    conversation = [...history, answer.message];
  });
}
