import { readText } from './body.ts';
import { refusal } from './refusal.ts';
import { keyHeaders, type Route, upstreamUrl } from './routes.ts';
import type { Upstream } from './upstreams.ts';

const REQUEST_HEADERS = ['content-type', 'accept', 'anthropic-version', 'anthropic-beta'];

/** What comes back from a provider: the type of the body, retry hints and the ids that its support asks for. */
export const RESPONSE_HEADERS = [
  'content-type',
  'retry-after',
  'retry-after-ms',
  'x-should-retry',
  'request-id',
  'x-request-id',
  'x-trace-id',
];

const MAX_ERROR_BYTES = 1024 * 1024;
/** A shorter key is a local server's stand-in, such as "x". Blotting that out would garble the error. */
const MIN_SECRET_LENGTH = 8;

/** A request that has passed every check. */
export interface Passage {
  name: string;
  upstream: Upstream;
  route: Route;
  path: string;
  request: Request;
  body: Blob;
}

/** Sends the request on with the provider's key, and gives a reply that does not hold that key. */
export async function forward(passage: Passage, send: typeof fetch): Promise<Response> {
  const { name, upstream, route, path, request, body } = passage;
  const query = new URL(request.url).searchParams.get('alt') === 'sse' ? '?alt=sse' : '';
  const reply = await send(upstreamUrl(upstream, path + query), {
    method: 'POST',
    headers: { ...pick(request.headers, REQUEST_HEADERS), ...keyHeaders(upstream, route.keyHeader) },
    body,
    // Following a redirect would hand the key to another host.
    redirect: 'manual',
    signal: request.signal,
  }).catch(() => {
    const message = `The gateway cannot reach upstream "${name}". Check its base URL, and that it runs.`;
    throw refusal(502, 'api_error', message);
  });

  const { status } = reply;
  const headers = pick(reply.headers, RESPONSE_HEADERS);
  for (const [header, value] of Object.entries(headers)) headers[header] = withoutKey(value, upstream);
  if (reply.ok) return new Response(reply.body, { status, headers: { ...headers, 'cache-control': 'no-cache' } });

  // The status and the retry hint are worth passing on even when the body is lost.
  const text = (await readText(reply, MAX_ERROR_BYTES)) ?? "The provider's error was cut off, or longer than 1 MiB.";
  if (status < 400) {
    const message = `Upstream "${name}" redirects, and the gateway does not follow. Mend its base URL.`;
    throw refusal(502, 'api_error', message);
  }
  // Providers quote a part of the key that they refuse, so no search could clean this body.
  if (status === 401) {
    const message = `Upstream "${name}" refused the gateway's key. Set a valid one on the server.`;
    throw refusal(401, 'authentication_error', message);
  }
  return new Response(withoutKey(text, upstream), { status, headers });
}

function withoutKey(text: string, { apiKey = '' }: Upstream): string {
  return apiKey.length < MIN_SECRET_LENGTH ? text : text.replaceAll(apiKey, '[key]');
}

function pick(headers: Headers, names: string[]): Record<string, string> {
  return Object.fromEntries(names.filter((name) => headers.has(name)).map((name) => [name, headers.get(name)!]));
}
