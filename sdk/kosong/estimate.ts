import type { ContentPart, Message } from './message.ts';

const ASCII_CHARS_PER_TOKEN = 4;
const TOKENS_PER_MEDIA = 2000;
const TOKENS_PER_MESSAGE = 4;

function textTokens(text: string): number {
  let ascii = 0;
  for (let at = 0; at < text.length; at++) if (text.charCodeAt(at) < 128) ascii++;
  return Math.ceil(ascii / ASCII_CHARS_PER_TOKEN) + text.length - ascii;
}

function partTokens(part: ContentPart): number {
  if (part.type === 'text') return textTokens(part.text);
  return part.type === 'think' ? textTokens(part.think) : TOKENS_PER_MEDIA;
}

function messageTokens({ content, toolCalls, tools }: Message): number {
  let tokens = TOKENS_PER_MESSAGE + (tools ? textTokens(JSON.stringify(tools)) : 0);
  for (const part of content) tokens += partTokens(part);
  for (const call of toolCalls) tokens += textTokens(call.name) + textTokens(call.arguments ?? '');
  return tokens;
}

/**
 * A rough token count of text, a message or a history, with no tokenizer: four ASCII characters or one other character
 * to a token, and 2,000 tokens for each piece of media.
 */
export function estimateTokens(input: string | Message | readonly Message[]): number {
  if (typeof input === 'string') return textTokens(input);
  return [input].flat().reduce((sum, message) => sum + messageTokens(message), 0);
}
