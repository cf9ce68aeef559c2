import type { Kaos } from '../kaos/index.ts';
import { systemClock } from '../kaos/protocol/clock.ts';
import { SCOPES } from '../kaos/tokens.ts';
import type { ChatProvider, Fallback } from '../kosong/index.ts';
import { checkOptions } from '../shared/options.ts';
import { Conversations } from './client/conversations.ts';
import { createRunner } from './runners.ts';
import { ConversationHost } from './host/host.ts';
import { inProcessEndpoint } from './host/in-process.ts';
import type { Models } from './host/models.ts';
import { HOSTING_OPTIONS, type HostingOptions } from './host/options.ts';
import type { ConversationStore } from './stores/store.ts';

type ProviderSource = ChatProvider | ((model: string) => ChatProvider | Fallback | Promise<ChatProvider | Fallback>);

/** Options of `LocalConversations`. */
export interface LocalConversationsOptions extends HostingOptions {
  /** The machine of every turn. It stays open after `close`. */
  kaos: Kaos;
  /**
   * By the name that a conversation gives as `upstream`: a provider, or a function of its `model`. The function may give
   * `{provider, capability, auth}`. The record is read at each use, so providers can be added to it.
   */
  providers: Record<string, ProviderSource>;
  store: ConversationStore;
}

/** Conversations whose turns run in this program. Those that the store holds unfinished go on at once. */
export class LocalConversations extends Conversations {
  readonly #host: ConversationHost;

  constructor(options: LocalConversationsOptions) {
    checkOptions('LocalConversations', options, { ...HOSTING_OPTIONS, kaos: true, providers: true, store: true });
    const { kaos, providers, store, tools, instructions, limits } = options;
    if (!kaos?.osEnv) throw new TypeError('kaos must be a Kaos. Was its connect() or create() awaited?');
    if (!store?.open) throw new TypeError('store must be a ConversationStore, such as createIndexedDbStore() gives.');
    const host = new ConversationHost({
      store,
      // A conversation that stayed in memory would stay locked against other windows.
      limits: { cachedConversations: 0, ...limits },
      clock: systemClock,
      onEvent: options.onEvent,
      runner: createRunner(modelsOf(providers), { tools, instructions }),
      openMachine: async () => ({ kaos, close() {} }),
      secretId: () => '',
      log() {},
    });
    super({ ...inProcessEndpoint(host, async () => ({ scopes: [...SCOPES] })), token: () => '' });
    this.#host = host;
    // The first request tries again, and reports a failure.
    host.resume().catch(() => {});
  }

  /** Also lets go of the running turns. It does not stop them: they go on when the store is next opened. */
  override async close(): Promise<void> {
    await super.close();
    await this.#host.close();
  }
}

function modelsOf(providers: Record<string, ProviderSource>): Models {
  return {
    get upstreams() {
      return Object.keys(providers);
    },
    async open({ upstream, model }) {
      if (!Object.hasOwn(providers, upstream)) throw new Error(`There is no provider "${upstream}".`);
      const source = providers[upstream]!;
      const made = typeof source === 'function' ? await source(model) : source;
      return 'generate' in made ? { provider: made } : made;
    },
  };
}
