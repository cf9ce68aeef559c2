import { useSignal } from '@preact/signals';
import { ArrowDown } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Conversation } from '../../conversations/conversation.ts';
import type { Entry } from '../../conversations/format.ts';
import { chosenModel } from '../../models/models.ts';
import { IconButton } from '../../ui/icon-button.tsx';
import { runningTurn, send } from '../send.ts';
import { ChangesCard } from './changes-card.tsx';
import { useFollowEnd } from './follow-end.ts';
import { AgentMessage, UserMessage } from './messages.tsx';

/** A stored conversation opens with this many of its last entries, and shows as many more at each request. */
const PAGE_ENTRIES = 50;

function describeUndo({ restored, skipped }: Entry & { type: 'undo' }): string {
  const back = restored.length > 0 ? `Put back: ${restored.join(', ')}. ` : '';
  return back + (skipped.length > 0 ? `Left alone, as changed since or not kept: ${skipped.join(', ')}.` : '');
}

/** `index` is the key: entries are only added, so a reply that streams knows the one that it will have. */
function viewOf(conversation: Conversation, entry: Entry, index: number): VNode | null {
  switch (entry.type) {
    case 'message':
      if (entry.message.role === 'user') return <UserMessage key={index} message={entry.message} />;
      // A tool's result is shown on the card of its call.
      return entry.message.role === 'assistant' ? (
        <AgentMessage key={index} conversation={conversation} source={entry.message} />
      ) : null;
    case 'changes':
      return <ChangesCard key={index} conversation={conversation} entry={entry} />;
    case 'compaction':
      return (
        <p key={index} class="notice">
          To make room, the model now gets a summary of the older messages.
        </p>
      );
    case 'undo':
      return (
        <p key={index} class="notice">
          {describeUndo(entry)}
        </p>
      );
    case 'notice':
      return (
        <p key={index} class={entry.isError ? 'notice error' : 'notice'}>
          {entry.text}
        </p>
      );
  }
}

/** `children` stand after the last message while no turn runs. */
export function Transcript({
  conversation,
  children,
}: {
  conversation: Conversation;
  children: ComponentChildren;
}): VNode {
  const entries = conversation.entries.value;
  const first = useSignal(Math.max(0, entries.length - PAGE_ENTRIES));
  const { scroller, isFollowing, follow } = useFollowEnd();
  const turn = runningTurn.value;
  const queued = turn?.queued.value ?? [];
  useEffect(() => {
    if (turn) follow();
  }, [turn]);

  const views = entries.slice(first.value).map((entry, offset) => viewOf(conversation, entry, first.value + offset));
  if (turn) views.push(<AgentMessage key={entries.length} conversation={conversation} source={turn} />);
  const last = entries.findLast(({ type }) => type !== 'changes');
  const model = chosenModel.value;
  return (
    <div class="transcript-frame">
      <div ref={scroller} class="transcript" role="log" aria-label="Conversation" tabIndex={0}>
        <div class="entries">
          {first.value > 0 && (
            <button class="button" onClick={() => (first.value = Math.max(0, first.value - PAGE_ENTRIES))}>
              Show earlier messages
            </button>
          )}
          {views}
          {queued.map((message) => (
            <UserMessage key={message} message={message} note="The agent gets this after its current step." />
          ))}
          {!turn && model && last?.type === 'notice' && last.isError && (
            <button class="button" onClick={() => send(model)}>
              Try again
            </button>
          )}
          {!turn && children}
        </div>
      </div>
      {!isFollowing.value && <IconButton icon={ArrowDown} label="Go to the latest message" onClick={follow} />}
    </div>
  );
}
