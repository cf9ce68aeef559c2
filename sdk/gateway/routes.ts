import type { ProviderType } from '../kosong/index.ts';
import { DEFAULT_BASE_URLS } from '../kosong/providers/base-urls.ts';
import type { Upstream } from './upstreams.ts';

/** A POST that may go on to a provider. Nothing else does: a key can also list, read and delete what others stored. */
export interface Route {
  /** Matches the whole path under the base URL. Its `model` group is the model, where the body does not name it. */
  path: RegExp;
  keyHeader: 'authorization' | 'x-api-key' | 'x-goog-api-key';
  /** The body is a file, not JSON, and names no model. */
  isUpload?: true;
}

const CHAT: Route = { path: /^\/chat\/completions$/, keyHeader: 'authorization' };
const RESPONSES: Route = { path: /^\/responses$/, keyHeader: 'authorization' };
const MESSAGES: Route = { path: /^\/v1\/messages$/, keyHeader: 'x-api-key' };
const FILES: Route = { path: /^\/files$/, keyHeader: 'authorization', isUpload: true };
const GEMINI: Route = {
  path: /^\/v1(beta)?\/models\/(?<model>[\w.-]+):(streamG|g)enerateContent$/,
  keyHeader: 'x-goog-api-key',
};
const VERTEX: Route = {
  path: /^\/v1(beta1)?\/publishers\/google\/models\/(?<model>[\w.-]+):(streamG|g)enerateContent$/,
  keyHeader: 'x-goog-api-key',
};

const ROUTES: Record<ProviderType, Route[]> = {
  anthropic: [MESSAGES],
  openai: [CHAT, RESPONSES],
  openai_responses: [CHAT, RESPONSES],
  kimi: [CHAT, RESPONSES, FILES],
  'google-genai': [GEMINI],
  vertexai: [VERTEX],
};

export function findRoute({ type }: Upstream, method: string, path: string): Route | undefined {
  return method === 'POST' ? ROUTES[type].find((route) => route.path.test(path)) : undefined;
}

export function upstreamUrl({ type, baseUrl = DEFAULT_BASE_URLS[type] }: Upstream, path: string): string {
  return baseUrl.replace(/\/$/, '') + path;
}

export function keyHeaders({ apiKey }: Upstream, header: Route['keyHeader']): Record<string, string> {
  return apiKey ? { [header]: header === 'authorization' ? `Bearer ${apiKey}` : apiKey } : {};
}
