import { invalidRequest } from '../errors.ts';
import type { ChatProvider, ProviderType } from '../provider.ts';
import { KIMI_HOSTS } from '../vendors/kimi.ts';
import { AnthropicChatProvider } from './anthropic.ts';
import { DEFAULT_BASE_URLS } from './base-urls.ts';
import { GoogleGenAIChatProvider, type GoogleGenAIOptions } from './google-genai.ts';
import { KimiChatProvider, type KimiOptions } from './kimi.ts';
import { OpenAILegacyChatProvider, type OpenAILegacyOptions } from './openai-legacy.ts';
import { OpenAIResponsesChatProvider } from './openai-responses.ts';

/** A `type` and its options. Options of other types are ignored, so that `type` alone can change. */
export interface ProviderConfig extends KimiOptions, OpenAILegacyOptions, Omit<GoogleGenAIOptions, 'vertexai'> {
  type: ProviderType;
}

/** Kimi speaks these types' APIs too. Its own class serves them, which keeps its traits out of their bundles. */
const KIMI_PROTOCOLS: Partial<Record<ProviderType, KimiOptions['protocol']>> = {
  openai: 'chat',
  anthropic: 'messages',
  openai_responses: 'responses',
};

function isKimi({ vendor, baseUrl = '' }: ProviderConfig): boolean {
  return vendor ? vendor === 'kimi' : URL.canParse(baseUrl) && KIMI_HOSTS.includes(new URL(baseUrl).host);
}

/** A provider for one model. It sends nothing yet. Options that cannot work throw a `ChatProviderError`. */
export function createProvider(config: ProviderConfig): ChatProvider {
  const { type } = config;
  const protocol = KIMI_PROTOCOLS[type];
  if (protocol && isKimi(config)) return new KimiChatProvider({ ...config, protocol });
  switch (type) {
    case 'kimi':
      return new KimiChatProvider(config);
    case 'anthropic':
      return new AnthropicChatProvider(config);
    case 'openai':
      return new OpenAILegacyChatProvider(config);
    case 'openai_responses':
      return new OpenAIResponsesChatProvider(config);
    case 'google-genai':
    case 'vertexai':
      return new GoogleGenAIChatProvider({ ...config, vertexai: type === 'vertexai' });
    default:
      throw invalidRequest(`Unknown type "${String(type)}". Use one of: ${Object.keys(DEFAULT_BASE_URLS).join(', ')}.`);
  }
}
