import { chooseTrait } from '../vendors/choose.ts';
import { KIMI_MESSAGES } from '../vendors/kimi.ts';
import type { MessagesTrait } from '../wires/messages/trait.ts';
import { messagesWire } from '../wires/messages/wire.ts';
import { HttpChatProvider } from './http-provider.ts';
import type { ProviderOptions } from './options.ts';

const ANTHROPIC: MessagesTrait = {
  name: 'anthropic',
  // Without it Anthropic refuses requests from a page.
  headers: { 'anthropic-dangerous-direct-browser-access': 'true' },
};
const VENDORS = [ANTHROPIC, KIMI_MESSAGES];

/** Options for Anthropic's Messages. */
export interface AnthropicOptions extends ProviderOptions {
  /** `anthropic` or `kimi`. By default the host of `baseUrl` decides. */
  vendor?: string;
}

/** Anthropic's Messages, and any compatible server. */
export class AnthropicChatProvider extends HttpChatProvider<AnthropicOptions> {
  constructor(options: AnthropicOptions) {
    super('anthropic', options, (baseUrl) => messagesWire(chooseTrait(VENDORS, baseUrl, options.vendor) ?? ANTHROPIC));
  }
}
