import type { ProviderType } from '../provider.ts';

/** Where each type goes without a `baseUrl`. As in the vendors' SDKs, only OpenAI's and Kimi's include the version. */
export const DEFAULT_BASE_URLS: Readonly<Record<ProviderType, string>> = {
  kimi: 'https://api.moonshot.ai/v1',
  anthropic: 'https://api.anthropic.com',
  openai: 'https://api.openai.com/v1',
  openai_responses: 'https://api.openai.com/v1',
  'google-genai': 'https://generativelanguage.googleapis.com',
  vertexai: 'https://aiplatform.googleapis.com',
};
