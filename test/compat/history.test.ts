// fixtures/history-v1.json is a conversation as 0.1.0 stored it, in which each provider took a turn. It is never made
// again. Text that every model must get starts with `said:`, and what only its author may get back is `opaque-NAME-…`.
import { generate } from 'kaos-sdk/kosong';
import { describe, expect, test } from 'vitest';
import { violations } from '../kosong/api-rules.ts';
import { deepFreeze, mock, STAT, TYPES } from '../kosong/support.ts';
import stored from './fixtures/history-v1.json' with { type: 'json' };

const history = deepFreeze(stored);
const TARGETS = {
  kimi: { type: 'kimi', model: 'kimi-k2.6' },
  anthropic: { type: 'anthropic', model: 'claude-opus-4-8' },
  openai: { type: 'openai', model: 'gpt-5.2' },
  openai_responses: { type: 'openai_responses', model: 'gpt-5.2' },
  'google-genai': { type: 'google-genai', model: 'gemini-3.5-flash' },
  vertexai: { type: 'vertexai', model: 'gemini-3.5-flash' },
  openrouter: { type: 'openai', model: 'google/gemini-3.5-flash', vendor: 'openrouter' },
};

const found = (pattern, json) => [...new Set(JSON.stringify(json).match(pattern))];
const saidIn = (json) => found(/said: [^"\\<]+/g, json);
const opaqueIn = (json) => found(/opaque-[\w-]+/g, json).sort();

async function bodyFor({ type, ...config }: any) {
  const { provider, requests } = mock(type, undefined, config);
  await generate(provider.withThinking('on'), 'Be brief.', [STAT], history);
  return requests[0].body;
}

test.each(TYPES)("a stored history keeps the rules of %s's API", async (type) => {
  expect(violations(type, await bodyFor(TARGETS[type]), TARGETS[type])).toEqual([]);
});

describe.each(Object.entries<any>(TARGETS))('a stored history, sent to %s,', (name, target) => {
  test('has all that was said, in order, with its image and its tools', async () => {
    const body = await bodyFor(target);
    expect(saidIn(body)).toEqual(saidIn(history));
    expect(found(/iVBORw0KGgo=|loaded_later/g, body)).toHaveLength(2);
  });

  test("has that model's own signatures, and nobody else's", async () => {
    const own = opaqueIn(history).filter((value) => value.startsWith(`opaque-${name}-`));
    expect(opaqueIn(await bodyFor(target))).toEqual(own);
  });
});

describe('what else was stored keeps its meaning:', () => {
  const holding = (items, text) => items.find((item) => JSON.stringify(item).includes(text));

  test("Claude's blocks go back in their order, and a failure as one", async () => {
    const { messages } = await bodyFor(TARGETS.anthropic);
    expect(holding(messages, 'said: by anthropic').content.map(({ type }) => type)).toEqual(
      'thinking server_tool_use web_search_tool_result text tool_use redacted_thinking tool_use'.split(' '),
    );
    expect(holding(holding(messages, 'no such file').content, 'no such file').is_error).toBe(true);
  });

  test('an item of Responses has its summary, phase and namespace', async () => {
    const { input } = await bodyFor(TARGETS.openai_responses);
    expect(holding(input, 'rs_opaque').summary).toEqual([
      { type: 'summary_text', text: 'thought of openai_responses' },
    ]);
    expect(holding(input, 'msg_opaque').phase).toBe('commentary');
    expect(holding(input, 'fc_opaque').namespace).toBe('files');
  });

  test('Kimi gets its thinking, and it alone its uploaded video', async () => {
    const { messages } = await bodyFor(TARGETS.kimi);
    expect(holding(messages, 'said: by kimi').reasoning_content).toBe('thought of kimi');
    for (const [name, target] of Object.entries(TARGETS)) {
      expect(found(/ms:\/\/file-1/g, await bodyFor(target)), name).toHaveLength(name === 'kimi' ? 1 : 0);
    }
  });

  test('Gemini gets the image, the sound and the video', async () => {
    const { contents } = await bodyFor(TARGETS['google-genai']);
    const types = contents[0].parts.flatMap(({ inlineData }) => inlineData?.mimeType ?? []);
    expect(types).toEqual(['image/png', 'audio/wav', 'video/mp4']);
  });
});
