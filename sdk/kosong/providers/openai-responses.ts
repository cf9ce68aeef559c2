import { chooseTrait } from '../vendors/choose.ts';
import { KIMI_RESPONSES } from '../vendors/kimi.ts';
import { type ResponsesTrait, responsesWire } from '../wires/responses/wire.ts';
import { HttpChatProvider } from './http-provider.ts';
import type { ProviderOptions } from './options.ts';

const OPENAI: ResponsesTrait = { name: 'openai' };
const VENDORS = [OPENAI, KIMI_RESPONSES, { name: 'xai', hosts: ['api.x.ai'] }];

/** Options for Responses. */
export interface OpenAIResponsesOptions extends ProviderOptions {
  /** `openai`, `kimi` or `xai`. By default the host of `baseUrl` decides. */
  vendor?: string;
}

/** OpenAI's Responses. Nothing is stored on the server: reasoning travels in the history, encrypted. */
export class OpenAIResponsesChatProvider extends HttpChatProvider<OpenAIResponsesOptions> {
  constructor(options: OpenAIResponsesOptions) {
    super('openai_responses', options, (url) => responsesWire(chooseTrait(VENDORS, url, options.vendor) ?? OPENAI));
  }
}
