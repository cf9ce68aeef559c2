import { runOwnTurn } from './host/agent-runner.ts';
import type { Models } from './host/models.ts';
import type { HostingOptions } from './host/options.ts';
import type { Runner } from './host/runner.ts';

/** Gives each turn to our own agent, or to the one that its conversation names. */
export function createRunner(models: Models, options: HostingOptions): Runner {
  return {
    get upstreams() {
      return models.upstreams;
    },
    priceOf: models.priceOf,
    run: async (turn) =>
      turn.log.overview.settings!.agent
        ? (await import('./acp/runner.ts')).runAcpTurn(turn, models.gateway)
        : runOwnTurn(turn, { models, options }),
  };
}
