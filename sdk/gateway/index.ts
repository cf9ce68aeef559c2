export { createGateway, type GatewayOptions } from './gateway.ts';
export type { GatewayModel } from './models.ts';
export { PROVIDER_KEY_VARIABLES, type Upstream, upstreamsFromEnv } from './upstreams.ts';
