import { Hono } from 'hono';
import { cors } from 'hono/cors';
import { type TokenClaims, verifyToken } from '../kaos/tokens.ts';
import { isObject, parseJson } from '../kosong/json.ts';
import { readBody } from './body.ts';
import { forward, RESPONSE_HEADERS } from './forward.ts';
import { listModels } from './models.ts';
import { refusal, unknownUpstream } from './refusal.ts';
import { findRoute, type Route } from './routes.ts';
import { checkUpstream, type Upstream } from './upstreams.ts';

const MAX_REQUEST_MIB = 32;
const MAX_UPLOAD_MIB = 64;

/** Options of `createGateway`. */
export interface GatewayOptions {
  /** Clients need this secret, or a token signed with it that has the `llm` scope. */
  secret: string;
  upstreams: Record<string, Upstream>;
  /**
   * Asked for each request, and for each entry of the model list; all is allowed without it.
   * A file upload has no `model`.
   */
  authorize?: (claims: TokenClaims, target: { upstream: string; model?: string }) => boolean | Promise<boolean>;
  /** The origins of other sites' pages that may call the gateway, such as `https://app.example.com`. */
  allowedOrigins?: readonly string[];
  /** Sends the requests to providers. */
  fetch?: typeof fetch;
}

/**
 * A Hono app that holds provider keys. Mount it at `/llm`: a client then uses `…/llm/NAME` as `baseUrl` and a token as
 * `apiKey`, and `GET /llm/models` lists what it may use. Throws if an upstream's name, URL or key is malformed.
 */
export function createGateway(options: GatewayOptions): Hono {
  const { secret, authorize, allowedOrigins = [], fetch: send = fetch } = options;
  const upstreams = new Map(Object.entries(options.upstreams));
  for (const [name, upstream] of upstreams) checkUpstream(name, upstream);

  const app = new Hono();
  app.use(
    cors({ origin: [...allowedOrigins], allowMethods: ['GET', 'POST'], exposeHeaders: RESPONSE_HEADERS, maxAge: 600 }),
  );

  app.get('/models', async (context) => {
    const claims = await authenticate(secret, context.req.raw);
    const models = await listModels(upstreams, send);
    const allowed = await Promise.all(
      models.map(async ({ upstream, model }) => !authorize || authorize(claims, { upstream, model })),
    );
    return context.json(models.filter((_, index) => allowed[index]));
  });

  app.all('/:name/:path{.+}', async (context) => {
    const request = context.req.raw;
    const claims = await authenticate(secret, request);
    const name = context.req.param('name');
    const path = `/${context.req.param('path')}`;

    const upstream = upstreams.get(name);
    if (!upstream) throw unknownUpstream(name, [...upstreams.keys()]);
    const route = findRoute(upstream, request.method, path);
    if (!route) {
      const message = `The gateway does not pass on ${request.method} ${path} to "${name}", whose type is ${upstream.type}.`;
      throw refusal(404, 'not_found_error', message);
    }

    const maxMib = route.isUpload ? MAX_UPLOAD_MIB : MAX_REQUEST_MIB;
    const body = await readBody(request, maxMib * 1024 * 1024);
    if (!body) {
      throw refusal(413, 'request_too_large', `The request exceeds the gateway's maximum size, ${maxMib} MiB.`);
    }

    if (authorize) {
      const model = await requestedModel(route, path, body);
      if (!(await authorize(claims, { upstream: name, model }))) {
        throw refusal(403, 'permission_error', `This token may not use ${model ?? 'uploads'} at "${name}".`);
      }
    }
    return forward({ name, upstream, route, path, request, body }, send);
  });

  // Without this, the app that mounts the gateway would answer, perhaps with its own page.
  app.all('*', () => {
    throw refusal(404, 'not_found_error', 'The gateway serves GET /models, and POST under /UPSTREAM/.');
  });
  return app;
}

/** The token stands where the client's wire puts a key. */
async function authenticate(secret: string, { headers }: Request): Promise<TokenClaims> {
  const token =
    headers.get('authorization')?.replace(/^Bearer /i, '') ?? headers.get('x-api-key') ?? headers.get('x-goog-api-key');
  if (!token) throw refusal(401, 'authentication_error', 'The gateway needs a token as the API key.');
  const claims = await verifyToken(secret, token).catch((error: Error) => {
    throw refusal(401, 'authentication_error', error.message);
  });
  if (!claims.scopes.includes('llm')) {
    const message = 'This token lacks the llm scope. Make one with `kaos-daemon token --scope llm`.';
    throw refusal(403, 'permission_error', message);
  }
  return claims;
}

async function requestedModel(route: Route, path: string, body: Blob): Promise<string | undefined> {
  if (route.isUpload) return undefined;
  const inPath = route.path.exec(path)?.groups?.model;
  if (inPath) return inPath;
  const json = parseJson(await body.text());
  // Servers written in Go match keys in any case, and would take a "MODEL" that `authorize` never saw.
  const isUnambiguous = isObject(json) && Object.keys(json).filter((key) => key.toLowerCase() === 'model').length === 1;
  if (isUnambiguous && typeof json.model === 'string') return json.model;
  throw refusal(400, 'invalid_request_error', 'The body must be JSON that names one "model".');
}
