// `npm start`: the built daemon, as if the user had run it where they stood.
import { delimiter } from 'node:path';

const SET_BY_NPM_RUN =
  /^(INIT_CWD|NODE|npm_(package_.*|lifecycle_.*|command|execpath|node_execpath|config_(local_|global_)?prefix))$/;

process.chdir(process.env.INIT_CWD ?? '.');

// The user's commands must find their own Node, tools and project, not ours. npm puts its folders first, node-gyp's last.
const folders = (process.env.PATH ?? '').split(delimiter);
process.env.PATH = folders.slice(folders.findIndex((folder) => folder.endsWith('node-gyp-bin')) + 1).join(delimiter);
for (const name of Object.keys(process.env)) if (SET_BY_NPM_RUN.test(name)) delete process.env[name];

await import(new URL('../dist/agent-daemon/cli/main.js', import.meta.url).href);
