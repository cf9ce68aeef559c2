import { createRequire } from 'node:module';

// An `import` of node:http runs all its getters, which load Node's fetch: megabytes that an idle daemon can do without.
export const http = createRequire(import.meta.url)('node:http') as typeof import('node:http');
