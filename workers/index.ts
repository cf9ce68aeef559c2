export { connectBox } from './connect-box.ts';
export type { WorkerEnv } from './platform.ts';
export { RelayObject } from './relay.ts';
export { createWorker, type WorkerOptions } from './worker.ts';
