import { invalidRequest } from '../errors.ts';
import { isObject } from '../json.ts';
import type { Message } from '../message.ts';

const ROLES: readonly unknown[] = ['system', 'user', 'assistant', 'tool'];

function isPart(part: unknown): boolean {
  if (!isObject(part)) return false;
  if (part.type === 'text' || part.type === 'think') return typeof part[part.type] === 'string';
  const kind = /^(image|audio|video)_url$/.exec(String(part.type))?.[1];
  const media = kind && part[`${kind}Url`];
  return isObject(media) && typeof media.url === 'string';
}

function isCall(call: unknown): boolean {
  return isObject(call) && [call.id, call.name, call.arguments ?? ''].every((field) => typeof field === 'string');
}

function faultOf(message: unknown): string | undefined {
  if (!isObject(message) || !ROLES.includes(message.role)) return 'role must be system, user, assistant or tool';
  const { content, toolCalls } = message;
  if (!Array.isArray(content)) return 'content must be a list of parts; createUserMessage makes one from text';
  const badPart = content.findIndex((part) => !isPart(part));
  if (badPart >= 0) return `content[${badPart}] must be a whole text, think, image_url, audio_url or video_url part`;
  if (!Array.isArray(toolCalls) || !toolCalls.every(isCall)) {
    return 'toolCalls must be a list, empty or of calls whose id, name and arguments are text';
  }
  return toolCalls.length > 0 && message.role !== 'assistant' ? 'toolCalls belong to the assistant' : undefined;
}

/** Histories come from storage and from the network, where no compiler has seen them. */
export function validateHistory(history: readonly Message[]): void {
  if (!Array.isArray(history)) throw invalidRequest('The history must be a list of messages.');
  for (const [at, message] of history.entries()) {
    const fault = faultOf(message);
    if (fault) throw invalidRequest(`history[${at}].${fault}.`);
  }
}
