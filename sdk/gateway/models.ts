import {
  type CatalogProvider,
  catalogModelToCapability,
  getModelCapability,
  loadBuiltInCatalog,
  type ModelCapability,
  type ProviderType,
} from '../kosong/index.ts';
import { isObject } from '../kosong/json.ts';
import { readText } from './body.ts';
import { keyHeaders, upstreamUrl } from './routes.ts';
import type { Upstream } from './upstreams.ts';

const LIST_TIMEOUT_MS = 3000;
const MAX_LIST_BYTES = 8 * 1024 * 1024;

const CATALOG_IDS: Record<ProviderType, string> = {
  anthropic: 'anthropic',
  openai: 'openai',
  openai_responses: 'openai',
  kimi: 'moonshotai',
  'google-genai': 'google',
  vertexai: 'google',
};

/** One entry of `GET /llm/models`. Give `type` and `model` to `createProvider`, with `…/llm/UPSTREAM` as `baseUrl`. */
export interface GatewayModel {
  upstream: string;
  type: ProviderType;
  model: string;
  capability: ModelCapability;
}

type Model = Pick<GatewayModel, 'model' | 'capability'>;

export async function listModels(upstreams: Map<string, Upstream>, send: typeof fetch): Promise<GatewayModel[]> {
  const catalog = await loadBuiltInCatalog();
  const lists = [...upstreams].map(async ([name, upstream]) => {
    const { type, baseUrl } = upstream;
    const isCompatibleServer = type === 'openai' && baseUrl !== undefined;
    const models = isCompatibleServer
      ? await askServer(upstream, send).catch(() => fromCatalog(catalog[name]))
      : fromCatalog(catalog[CATALOG_IDS[type]]);
    return models.map((model) => ({ upstream: name, type, ...model }));
  });
  return (await Promise.all(lists)).flat();
}

function fromCatalog(provider: CatalogProvider | undefined): Model[] {
  return Object.values(provider?.models ?? {}).flatMap((entry) => {
    const capability = catalogModelToCapability(entry);
    return capability ? { model: entry.id, capability } : [];
  });
}

async function askServer(upstream: Upstream, send: typeof fetch): Promise<Model[]> {
  const reply = await send(upstreamUrl(upstream, '/models'), {
    headers: keyHeaders(upstream, 'authorization'),
    redirect: 'manual',
    signal: AbortSignal.timeout(LIST_TIMEOUT_MS),
  });
  const { data } = JSON.parse((await readText(reply, MAX_LIST_BYTES)) ?? '') as { data?: unknown };
  if (!reply.ok || !Array.isArray(data)) throw new Error('The server has no list of models.');
  return data
    .map((entry: unknown) => isObject(entry) && entry.id)
    .filter((id) => typeof id === 'string')
    .map((model) => ({ model, capability: getModelCapability(upstream.type, model) }));
}
