import type { MessagesTrait } from '../wires/messages/trait.ts';
import { messagesWire } from '../wires/messages/wire.ts';
import { HttpChatProvider } from './http-provider.ts';
import type { ProviderOptions } from './options.ts';

const ANTHROPIC: MessagesTrait = {
  name: 'anthropic',
  // Without it Anthropic refuses requests from a page.
  headers: { 'anthropic-dangerous-direct-browser-access': 'true' },
};

/** Anthropic's Messages, and any compatible server. */
export class AnthropicChatProvider extends HttpChatProvider<ProviderOptions> {
  constructor(options: ProviderOptions) {
    super('anthropic', options, () => messagesWire(ANTHROPIC));
  }
}
