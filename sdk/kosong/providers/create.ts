import { invalidRequest } from '../errors.ts';
import type { ChatProvider, ProviderType } from '../provider.ts';
import { AnthropicChatProvider, type AnthropicOptions } from './anthropic.ts';
import { DEFAULT_BASE_URLS } from './base-urls.ts';
import { GoogleGenAIChatProvider, type GoogleGenAIOptions } from './google-genai.ts';
import { KimiChatProvider, type KimiOptions } from './kimi.ts';
import { OpenAILegacyChatProvider, type OpenAILegacyOptions } from './openai-legacy.ts';
import { OpenAIResponsesChatProvider } from './openai-responses.ts';

/** A `type` and its options. Options of other types are ignored, so that `type` alone can change. */
export interface ProviderConfig extends KimiOptions, OpenAILegacyOptions, Omit<GoogleGenAIOptions, 'vertexai'> {
  type: ProviderType;
}

/** A provider for one model. It sends nothing yet. Options that cannot work throw a `ChatProviderError`. */
export function createProvider(config: ProviderConfig): ChatProvider {
  const { type, vendor } = config;
  const named: AnthropicOptions = { ...config, vendor: typeof vendor === 'string' ? vendor : undefined };
  switch (type) {
    case 'kimi':
      return new KimiChatProvider(config);
    case 'anthropic':
      return new AnthropicChatProvider(named);
    case 'openai':
      return new OpenAILegacyChatProvider(config);
    case 'openai_responses':
      return new OpenAIResponsesChatProvider(named);
    case 'google-genai':
    case 'vertexai':
      return new GoogleGenAIChatProvider({ ...config, vertexai: type === 'vertexai' });
    default:
      throw invalidRequest(`Unknown type "${String(type)}". Use one of: ${Object.keys(DEFAULT_BASE_URLS).join(', ')}.`);
  }
}
