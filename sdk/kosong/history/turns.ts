import { createAssistantMessage, createUserMessage, extractText } from '../message.ts';
import type { ContentPart, Message } from '../message.ts';
import type { Pass } from './rules.ts';

/** Blank text is kept for its extras, unless the reply broke off: then they may be half of a server's tool use. */
function saysSomething(part: ContentPart, message: Message): boolean {
  return part.type !== 'text' || /\S/.test(part.text) || (!part.text && !!part.extras && !message.partial);
}

/** Drops blank text, and turns that have nothing but thinking left. Results stay, as their calls need them. */
export const dropEmptyTurns: Pass = (history, rules) =>
  history.flatMap((message) => {
    if (message.role === 'tool') return message;
    const content = message.content.filter((part) => saysSomething(part, message));
    const loadsTools = rules.takesToolsInHistory && message.tools?.length;
    const stays = message.toolCalls.length > 0 || loadsTools || content.some((part) => part.type !== 'think');
    return stays ? { ...message, content } : [];
  });

export const lowerSystemTurns: Pass = (history, rules) =>
  history.map((message) =>
    message.role === 'system' && !rules.takesSystemTurns
      ? createUserMessage(`<system>${extractText(message, '\n')}</system>`)
      : message,
  );

export const mergeConsecutiveTurns: Pass = (history, rules) => {
  if (!rules.alternates) return history;
  const merged: Message[] = [];
  for (const message of history) {
    const last = merged.at(-1);
    if (last?.role !== message.role || (message.role !== 'user' && message.role !== 'assistant')) {
      merged.push({ ...message, content: [...message.content] });
      continue;
    }
    for (const part of message.content) last.content.push(part);
    // The earlier turn has no calls: results would stand between the two.
    last.toolCalls = message.toolCalls;
    last.partial = message.partial;
  }
  return merged;
};

/** Adds the shortest turn that will do wherever the API wants somebody else to speak. */
export const fillMissingTurns: Pass = (history, rules) => {
  const filled = history.flatMap((message, at) =>
    rules.refusesUserAfterResult && message.role === 'user' && history[at - 1]?.role === 'tool'
      ? [createAssistantMessage('Noted.'), message]
      : message,
  );
  const first = filled.find((message) => message.role !== 'system');
  if (!first) filled.push(createUserMessage('Begin.'));
  else if (rules.alternates && first.role !== 'user') filled.unshift(createUserMessage('Begin.'));
  const last = filled.at(-1);
  if (last?.role === 'assistant' && rules.takesPrefill?.(last) === false) filled.push(createUserMessage('Continue.'));
  return filled;
};
