export { createGateway, type GatewayOptions } from './gateway.ts';
export type { GatewayModel } from './models.ts';
export { type Upstream, upstreamsFromEnv } from './upstreams.ts';
