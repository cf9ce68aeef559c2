// Joins kosong's modules into its index.js in dist/, after `tsc -b`: Node takes far longer to find and link
// dozens of small files than to run them. Nothing is minified, and users' bundlers still drop what they do not use.
import { readFileSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { build, type BuildOptions, type Plugin } from 'esbuild';

const FOLDER = resolve('sdk/kosong');
const INDEX = resolve(FOLDER, 'index.ts');
const { exports } = JSON.parse(readFileSync('package.json', 'utf8')) as {
  exports: Record<string, Record<string, string>>;
};
const ENTRIES = [
  ...Object.values(exports).flatMap((target) => target['kaos-source'] ?? []),
  'agent-daemon/cli/main.ts',
];
const COMMON: BuildOptions = {
  bundle: true,
  format: 'esm',
  target: 'es2022',
  packages: 'external',
  platform: 'node',
  conditions: ['kaos-source'],
};

/** Leaves these modules out, and imports their compiled files. */
function leaveOut(files: string[]): Plugin {
  return {
    name: 'leave-out',
    setup(bundler) {
      bundler.onResolve({ filter: /^\..*\.ts$/ }, ({ path, resolveDir }) => {
        const file = resolve(resolveDir, path);
        if (!files.includes(file)) return undefined;
        return { path: `./${relative(FOLDER, file).replaceAll('\\', '/').replace(/ts$/, 'js')}`, external: true };
      });
    },
  };
}

// What the rest of the package reaches without the index stays in its own file, so that no class exists twice.
const { metafile } = await build({
  ...COMMON,
  entryPoints: ENTRIES.filter((file) => resolve(file) !== INDEX),
  plugins: [leaveOut([INDEX])],
  outdir: 'dist',
  write: false,
  metafile: true,
});
const shared = Object.keys(metafile.inputs).map((file) => resolve(file));

await build({ ...COMMON, entryPoints: [INDEX], plugins: [leaveOut(shared)], outfile: 'dist/sdk/kosong/index.js' });
