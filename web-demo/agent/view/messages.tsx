import { extractText, type Message } from 'kaos-sdk/kosong';
import { LoaderCircle } from 'lucide-preact';
import type { VNode } from 'preact';
import type { Conversation } from '../../conversations/conversation.ts';
import type { Turn } from '../turn.ts';
import { Fold } from './fold.tsx';
import { Images } from './images.tsx';
import { Markdown } from './markdown.tsx';
import { ToolCard } from './tool-card.tsx';

function Thinking({ text, isLive }: { text: string; isLive?: boolean }): VNode | null {
  return text.trim() ? (
    <div class="thinking">
      <Fold summary="Thinking" startsOpen={isLive}>
        <Markdown text={text} />
      </Fold>
    </div>
  ) : null;
}

export function UserMessage({ message, note }: { message: Message; note?: string }): VNode {
  return (
    <article class="message user" aria-label="You">
      <Images message={message} />
      <p class="plain-text">{extractText(message)}</p>
      {note && <p class="muted">{note}</p>}
    </article>
  );
}

export function AssistantMessage({ conversation, message }: { conversation: Conversation; message: Message }): VNode {
  const text = extractText(message);
  return (
    <article class="message" aria-label="Agent">
      <Thinking text={message.content.flatMap((part) => (part.type === 'think' ? part.think : [])).join('\n\n')} />
      {text && <Markdown text={text} />}
      <Images message={message} />
      {message.toolCalls.map((call) => (
        <ToolCard call={call} state={conversation.stateOf(call)} />
      ))}
    </article>
  );
}

/** The only component that reads the streaming text, and so the only one that a delta redraws. */
export function LiveMessage({ turn }: { turn: Turn }): VNode {
  const { think, text, calls } = turn.reply.value;
  return (
    <article class="message live" aria-label="Agent" aria-busy>
      <Thinking text={think.shown.value} isLive />
      {text.shown.value && <Markdown text={text.shown.value} />}
      {calls.value.map((call) => (
        <div class="card" key={call.id}>
          <p class="card-heading">
            <strong>{call.name}</strong>
          </p>
          <pre class="output">{call.arguments.shown}</pre>
        </div>
      ))}
      <p class="working muted">
        <LoaderCircle /> {turn.status.value || 'Working'}
      </p>
    </article>
  );
}
