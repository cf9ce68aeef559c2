import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';

const withClass = (name) => ({ path: 'kaos-sdk/kosong', names: ['generate', name], maxBytes: 12_000 });

/** What users bundle, and the most that each may weigh. */
export const BUNDLES = [
  withClass('KimiChatProvider'),
  withClass('AnthropicChatProvider'),
  withClass('OpenAILegacyChatProvider'),
  withClass('OpenAIResponsesChatProvider'),
  withClass('GoogleGenAIChatProvider'),
  { path: 'kaos-sdk/kosong', names: ['generate', 'createProvider'], maxBytes: 25_000 },
  { path: 'kaos-sdk/kaos', names: ['RemoteKaos'], maxBytes: 12_000 },
];

export const reexport = ({ path, names }) => `export { ${names.join(', ')} } from '${path}';`;

/** Bundles a module for the browser, and gives its size, minified and gzipped, and the files that it reaches. */
export async function bundle(
  contents: string,
  { resolveDir = join(import.meta.dirname, '../..'), conditions = [] as string[] } = {},
) {
  const { outputFiles, metafile } = await build({
    stdin: { contents, resolveDir },
    conditions,
    bundle: true,
    minify: true,
    format: 'esm',
    write: false,
    metafile: true,
  });
  return { bytes: gzipSync(outputFiles[0]!.contents).length, files: Object.keys(metafile.inputs) };
}
