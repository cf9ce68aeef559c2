import type { ModelCapability, ProviderType } from '../kosong/index.ts';
import type { Upstream } from './upstreams.ts';

/** One entry of `GET /llm/models`. Give `type` and `model` to `createProvider`, with `…/llm/UPSTREAM` as `baseUrl`. */
export interface GatewayModel {
  upstream: string;
  type: ProviderType;
  model: string;
  capability: ModelCapability;
}

export async function listModels(_u: Map<string, Upstream>, _send: typeof fetch): Promise<GatewayModel[]> {
  return [];
}
