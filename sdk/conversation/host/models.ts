// How a hosted turn gets its model: conversations and the Worker's turn route share this.
import type { Hono } from 'hono';
import { type AgentOptions, type AgentTool, type CodingToolsOptions, createVideoUploader } from '../../agent/index.ts';
import { isLocalUrl } from '../../agent/request/local-server.ts';
import { builtInTools } from '../../agent/tools/index.ts';
import type { WaysOut } from '../../agent/tools/shell/ways-out.ts';
import { VERIFIED_CLAIMS } from '../../gateway/authenticate.ts';
import type { Upstream } from '../../gateway/index.ts';
import { findBuiltInModel, priceOf } from '../../gateway/prices.ts';
import { upstreamUrl } from '../../gateway/routes.ts';
import { vendorOf } from '../../gateway/vendor.ts';
import type { TokenClaims } from '../../kaos/tokens.ts';
import { retryDelayMs, type RetryPolicy } from '../../kosong/calls/retry.ts';
import { createProvider, type Fallback, getModelCapability, type ModelCost } from '../../kosong/index.ts';

/** The provider is there, and has no room now. */
const BUSY_STATUSES = [429, 503, 529];
const UNREACHED_STATUSES = [502, 504];
/** The longest wait between tries, once the usual quick ones have failed. */
const PATIENT_DELAY_MS = 20_000;

interface ModelChoice {
  upstream: string;
  model: string;
  effort?: string;
}

export interface Gateway {
  app: Hono;
  upstreams: Record<string, Upstream>;
}

export interface Models {
  /** What a conversation may name as its `upstream`. */
  readonly upstreams: readonly string[];
  /** Where the models are behind one. */
  readonly gateway?: Gateway;
  open(choice: ModelChoice, claims: TokenClaims): Fallback | Promise<Fallback>;
  /** Without it, a price is the catalog's for the model's provider. */
  priceOf?: (choice: ModelChoice) => Promise<ModelCost | undefined>;
}

/** Reaches models through a gateway, in memory, so that all its rules hold for a turn as for any other client. */
export function gatewayModels(gateway: Hono, upstreams: Record<string, Upstream>): Models {
  return {
    upstreams: Object.keys(upstreams),
    gateway: { app: gateway, upstreams },
    priceOf: async ({ upstream: name, model }) =>
      Object.hasOwn(upstreams, name) ? priceOf(name, upstreams[name]!, model) : undefined,
    async open({ upstream: name, model }, claims) {
      if (!Object.hasOwn(upstreams, name)) throw new Error(`The host no longer has the upstream "${name}".`);
      const upstream = upstreams[name]!;
      const vendor = vendorOf(name, upstream);
      const provider = createProvider({
        type: upstream.type,
        vendor,
        model,
        // Nothing is sent there. The host tells the agent whether to watch for a cut prompt.
        baseUrl: `https://gateway.${isLocalUrl(upstreamUrl(upstream, '')) ? 'local' : 'invalid'}/${name}`,
        apiKey: 'claims-are-passed-in-memory',
        fetch: async (url, init) => gateway.request(url, init, { [VERIFIED_CLAIMS]: claims }),
      });
      return { provider, capability: vendor ? (await findBuiltInModel({ vendor, model }))?.capability : undefined };
    },
  };
}

/** The chosen model, and the coding tools fitted to it. */
export async function equip(
  models: Models,
  choice: ModelChoice,
  claims: TokenClaims,
  { waysOut, ...toolOptions }: CodingToolsOptions & { waysOut?: WaysOut },
): Promise<Pick<AgentOptions, 'provider' | 'auth' | 'capability'> & { tools: AgentTool[] }> {
  const model = await models.open(choice, claims);
  const { auth, capability = getModelCapability(model.provider.name, model.provider.modelName) } = model;
  const provider = choice.effort ? model.provider.withThinking(choice.effort) : model.provider;
  const tools = builtInTools({ ...toolOptions, capability, uploadVideo: createVideoUploader(provider, auth) }, waysOut);
  return { provider, auth, capability, tools };
}

/**
 * Nobody is there to try again, so a turn waits up to `maxWaitMs` for a busy provider. It waits for one that cannot be
 * reached only once that `hasAnswered`: before, the address is more likely wrong.
 */
export function patientRetry(maxWaitMs: number, hasAnswered: () => boolean = () => false): RetryPolicy {
  let deadline = 0;
  return (error, attempt) => {
    if (attempt === 1) deadline = Date.now() + maxWaitMs;
    const isUnreached = error.kind === 'connection' || UNREACHED_STATUSES.includes(error.statusCode!);
    const isPatient = BUSY_STATUSES.includes(error.statusCode!) || (isUnreached && hasAnswered());
    let delayMs = retryDelayMs(error, attempt, Math.random());
    if (delayMs === undefined && error.retryable && isPatient) {
      delayMs = Math.round(Math.max(error.retryAfterMs ?? 0, PATIENT_DELAY_MS * (1 - Math.random() / 2)));
    }
    return delayMs !== undefined && Date.now() + delayMs <= deadline ? delayMs : undefined;
  };
}
