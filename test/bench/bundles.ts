import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';

const withClass = (name, ceilingBytes) => ({
  path: 'kaos-sdk/kosong',
  names: ['generate', name],
  targetBytes: 12_000,
  ceilingBytes,
});

/** What users bundle, and its target. One that misses the target has a ceiling just above its true size. */
export const BUNDLES: { path: string; names: string[]; targetBytes: number; ceilingBytes?: number }[] = [
  withClass('KimiChatProvider', 18_900),
  withClass('AnthropicChatProvider', 13_500),
  withClass('OpenAILegacyChatProvider', 14_000),
  withClass('OpenAIResponsesChatProvider', 13_200),
  withClass('GoogleGenAIChatProvider', 14_100),
  { path: 'kaos-sdk/kosong', names: ['generate', 'createProvider'], targetBytes: 25_000 },
  { path: 'kaos-sdk/kaos', names: ['RemoteKaos'], targetBytes: 12_000 },
];

export const reexport = ({ path, names }) => `export { ${names.join(', ')} } from '${path}';`;

/** Bundles a module for the browser, and gives its minified code, the size of that gzipped, and the files that it reaches. */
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
  const code = outputFiles[0]!.text;
  return { code, bytes: gzipSync(code).length, files: Object.keys(metafile.inputs) };
}
