import { extractText, type Message } from 'kaos-sdk/kosong';
import { LoaderCircle } from 'lucide-preact';
import type { VNode } from 'preact';
import type { Conversation } from '../../conversations/conversation.ts';
import { Turn } from '../turn.ts';
import { Fold } from './fold.tsx';
import { Images } from './images.tsx';
import { Markdown } from './markdown.tsx';
import { ToolCard } from './tool-card.tsx';

function Thinking({ text, isLive }: { text: string; isLive: boolean }): VNode | null {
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

function Progress({ turn }: { turn: Turn }): VNode {
  return (
    <>
      {turn.reply.value.calls.value.map((call) => (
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
    </>
  );
}

function wordsOf(source: Message | Turn): { think: string; text: string } {
  if (source instanceof Turn) {
    const { think, text } = source.reply.value;
    return { think: think.shown.value, text: text.shown.value };
  }
  const thoughts = source.content.flatMap((part) => (part.type === 'think' ? part.think : []));
  return { think: thoughts.join('\n\n'), text: extractText(source) };
}

/**
 * A reply, or the one that a turn is streaming. It is one component so that a reply that ends keeps its elements, and the
 * user's selection. No other reads the streaming text, so a delta redraws no other.
 */
export function AgentMessage({ conversation, source }: { conversation: Conversation; source: Message | Turn }): VNode {
  const isLive = source instanceof Turn;
  const { think, text } = wordsOf(source);
  return (
    <article class={isLive ? 'message live' : 'message'} aria-label="Agent" aria-busy={isLive}>
      <Thinking text={think} isLive={isLive} />
      {text && <Markdown text={text} />}
      {isLive ? (
        <Progress turn={source} />
      ) : (
        <>
          <Images message={source} />
          {source.toolCalls.map((call) => (
            <ToolCard call={call} state={conversation.stateOf(call)} />
          ))}
        </>
      )}
    </article>
  );
}
