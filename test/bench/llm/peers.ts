// Each peer streams one reply through the given `fetch`, and gives its text. The vendors' SDKs take their fastest
// route, the bare events, and so assemble no message.
import Anthropic from '@anthropic-ai/sdk';
import { GoogleGenAI } from '@google/genai';
import OpenAI from 'openai';
import { AI_PACKAGES, importPeer, installPeers } from '../peers.ts';

installPeers(...AI_PACKAGES, '@earendil-works/pi-ai');
const [ai, { createOpenAI }, { createAnthropic }, { createGoogleGenerativeAI }] = await Promise.all(
  AI_PACKAGES.map(importPeer),
);

const baseURL = 'http://127.0.0.1:1';
const apiKey = 'unused';
const messages = [{ role: 'user', content: 'x' }] as any;

async function joined(events, textOf) {
  let text = '';
  for await (const event of await events) text += textOf(event) ?? '';
  return text;
}

export async function peersOn(wire: string, fetch, deltaOf) {
  const options = { apiKey, baseURL, fetch };
  const { sdk, aiModel, piApi } = {
    chat: {
      sdk: () => new OpenAI(options).chat.completions.create({ model: 'm', messages, stream: true }),
      aiModel: createOpenAI(options).chat('m'),
      piApi: 'openai-completions',
    },
    messages: {
      sdk: () => new Anthropic(options).messages.create({ model: 'm', messages, max_tokens: 1, stream: true }),
      aiModel: createAnthropic(options)('claude-haiku-4-5'),
      piApi: 'anthropic-messages',
    },
    responses: {
      sdk: () => new OpenAI(options).responses.create({ model: 'm', input: 'x', stream: true }),
      aiModel: createOpenAI(options).responses('m'),
      piApi: 'openai-responses',
    },
    genai: {
      sdk: () =>
        new GoogleGenAI({
          apiKey,
          vertexai: false,
          httpOptions: { baseUrl: baseURL, fetch },
        }).models.generateContentStream({
          model: 'm',
          contents: 'x',
        }),
      aiModel: createGoogleGenerativeAI(options)('m'),
      piApi: 'google-generative-ai',
    },
  }[wire]!;

  const pi = await importPeer(`@earendil-works/pi-ai/api/${piApi}`);
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const piModel = {
    id: 'm',
    name: 'm',
    api: piApi,
    provider: 'bench',
    baseUrl: baseURL,
    input: ['text'],
    cost,
    maxTokens: 100,
  };
  return {
    "vendor's SDK": () => joined(sdk(), deltaOf),
    'pi-ai': () =>
      joined(pi.stream(piModel, { messages }, { apiKey, fetch }), (event) => {
        if (event.type === 'error') throw new Error(event.error.errorMessage);
        return event.delta;
      }),
    ai: () => joined(ai.streamText({ model: aiModel, prompt: 'x' }).textStream, (text) => text),
  };
}
