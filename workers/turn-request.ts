import type { Message } from '../sdk/kosong/index.ts';
import en from 'zod/v4/locales/en.js';
import * as z from 'zod/mini';
import { readBody } from '../sdk/gateway/body.ts';
import { refusal } from '../sdk/gateway/refusal.ts';

const MAX_BODY_MIB = 16;

// Loose, so that what a wire must get back, such as a signature, stays as it is.
const media = z.looseObject({ url: z.string() });
const part = z.discriminatedUnion('type', [
  z.looseObject({ type: z.literal('text'), text: z.string() }),
  z.looseObject({ type: z.literal('think'), think: z.string() }),
  z.looseObject({ type: z.literal('image_url'), imageUrl: media }),
  z.looseObject({ type: z.literal('audio_url'), audioUrl: media }),
  z.looseObject({ type: z.literal('video_url'), videoUrl: media }),
]);
const toolCall = z.looseObject({
  type: z.literal('function'),
  id: z.string(),
  name: z.string(),
  arguments: z.nullable(z.string()),
});
const message = z.looseObject({
  role: z.enum(['system', 'user', 'assistant', 'tool']),
  content: z.array(part),
  toolCalls: z._default(z.array(toolCall), []),
});
const turnRequest = z.object({
  upstream: z.string(),
  model: z.string().check(z.minLength(1)),
  history: z.array(message).check(z.minLength(1)),
});

export interface TurnRequest {
  upstream: string;
  model: string;
  history: Message[];
}

/** Reads the body of a turn, or throws a refusal that names the first fault in it. */
export async function readTurnRequest(request: Request): Promise<TurnRequest> {
  const body = await readBody(request, MAX_BODY_MIB * 1024 * 1024);
  if (!body) throw refusal(413, 'request_too_large', `A turn's request may be at most ${MAX_BODY_MIB} MiB.`);
  const json: unknown = await new Response(body).json().catch(() => {
    throw malformed('It is not JSON.');
  });
  const parsed = turnRequest.safeParse(json, { error: en().localeError });
  if (parsed.success) return parsed.data;
  const fault = parsed.error.issues[0]!;
  throw malformed(`At ${['body', ...fault.path].join('.')}: ${fault.message}.`);
}

function malformed(fault: string): Error {
  return refusal(400, 'invalid_request_error', `The body must be {upstream, model, history}. ${fault}`);
}
