import { type ContentPart, isMediaPart, type MediaPart, type Message, textPart } from './message.ts';

export type MediaKind = 'image' | 'audio' | 'video';

export interface Media {
  kind: MediaKind;
  url: string;
  /** Set for a base64 `data:` URL. */
  inline?: { mimeType: string; data: string };
}

export function mediaOf(part: MediaPart): Media {
  const kind = part.type.replace('_url', '') as MediaKind;
  const { url } = part.type === 'image_url' ? part.imageUrl : part.type === 'audio_url' ? part.audioUrl : part.videoUrl;
  const header = /^data:([^;,]+)(?:;[^;,]+){0,8};base64,/i.exec(url);
  if (!header?.[1]) return { kind, url };
  const mimeType = header[1].toLowerCase().replace('image/jpg', 'image/jpeg');
  return { kind, url, inline: { mimeType, data: url.slice(header[0].length) } };
}

/** A file in the Gemini API's own store, which nobody else can fetch. */
export function isGeminiFile(url: string): boolean {
  return url.startsWith('https://generativelanguage.googleapis.com/');
}

export function isWebUrl(url: string): boolean {
  return /^https?:\/\//i.test(url) && !isGeminiFile(url);
}

/** An image that every vendor reads: JPEG, PNG, GIF or WebP, or an address to fetch. */
export function isCommonImage({ kind, url, inline }: Media): boolean {
  return kind === 'image' && (inline ? /^image\/(jpeg|png|gif|webp)$/.test(inline.mimeType) : isWebUrl(url));
}

/** A copy of the history in which each piece of media that `accepts` refuses is a note that the model can see. */
export function replaceMedia(
  history: readonly Message[],
  accepts: (media: Media, message: Message) => boolean,
): Message[] {
  return history.map((message) => {
    if (!message.content.some(isMediaPart)) return message;
    const content = message.content.map((part): ContentPart => {
      if (!isMediaPart(part)) return part;
      const media = mediaOf(part);
      return accepts(media, message) ? part : textPart(`[${media.kind} omitted: this model cannot read it]`);
    });
    return { ...message, content };
  });
}
