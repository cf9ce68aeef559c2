import type { Kaos } from '../../kaos/kaos.ts';
import { codecOf } from '../../kaos/text.ts';
import type { ContentPart } from '../../kosong/index.ts';
import { textPart } from '../../kosong/message.ts';
import type { VideoUploader } from '../llm.ts';
import { type AgentTool, defineTool } from '../tool.ts';
import { filePath, inputSchema } from './schema.ts';

// An image that a provider refuses would make it refuse the history from then on, so these are the strictest vendor's.
/** Just under 5 MiB in base64. */
const MAX_IMAGE_BYTES = 3_900_000;
const MAX_IMAGE_SIDE = 8000;
const MAX_VIDEO_BYTES = 50_000_000;

/** By their first bytes: a type taken from a wrong file name is refused too. */
const SIGNATURES: [mimeType: string, start: RegExp][] = [
  ['image/png', /^\x89PNG\r\n.{6}IHDR.{8}/s],
  ['image/jpeg', /^\xff\xd8\xff/],
  ['image/gif', /^GIF8[79]a/],
  ['image/webp', /^RIFF.{4}WEBP/s],
  ['video/quicktime', /^.{4}ftypqt/s],
  ['video/mp4', /^.{4}ftyp(iso|mp4|avc|M4V|dash)/s],
  ['video/webm', /^.\x45\xdf\xa3/s],
  ['video/x-msvideo', /^RIFF.{4}AVI /s],
];

export function readMediaTool(takesImages: boolean, uploadVideo: VideoUploader | undefined): AgentTool {
  const kinds = [takesImages && 'an image (PNG, JPEG, GIF, WebP)', uploadVideo && 'a video (MP4, MOV, WebM, AVI)']
    .filter(Boolean)
    .join(' or ');
  return defineTool({
    name: 'read_media',
    description: `Shows you ${kinds}.`,
    input: inputSchema({ path: filePath() }),
    readOnly: true,
    async run({ path }, { kaos, signal }): Promise<ContentPart[]> {
      const head = await kaos.readBytes(path, 32, { signal });
      const [mimeType = ''] = SIGNATURES.find(([, start]) => start.test(toBinary(head))) ?? [];
      const caption = textPart(`${path} (${mimeType}):`);
      if (takesImages && mimeType.startsWith('image/')) {
        if (mimeType === 'image/png') checkPngSides(path, head);
        const data = await readUpTo(kaos, path, MAX_IMAGE_BYTES, signal);
        return [caption, { type: 'image_url', imageUrl: { url: `data:${mimeType};base64,${btoa(toBinary(data))}` } }];
      }
      if (uploadVideo && mimeType.startsWith('video/')) {
        const data = await readUpTo(kaos, path, MAX_VIDEO_BYTES, signal);
        return [caption, await uploadVideo({ data, mimeType, filename: path.split('/').at(-1) }, { signal })];
      }
      throw new Error(`${path} is not ${kinds}.`);
    },
  });
}

async function readUpTo(kaos: Kaos, path: string, maxBytes: number, signal: AbortSignal): Promise<Uint8Array> {
  const { stSize } = await kaos.stat(path, { signal });
  if (stSize > maxBytes)
    throw new Error(`${path} has ${stSize} bytes, and the limit is ${maxBytes}. Make a smaller copy.`);
  return kaos.readBytes(path, maxBytes, { signal });
}

/** Screenshots of whole pages are small files with a very long side. */
function checkPngSides(path: string, head: Uint8Array): void {
  const view = new DataView(head.buffer, head.byteOffset);
  const [width, height] = [view.getUint32(16), view.getUint32(20)];
  if (Math.max(width, height) > MAX_IMAGE_SIDE) {
    throw new Error(
      `${path} is ${width} by ${height} pixels, and the limit is ${MAX_IMAGE_SIDE} a side. Make a smaller copy.`,
    );
  }
}

function toBinary(bytes: Uint8Array): string {
  return codecOf('latin1').decode(bytes);
}
