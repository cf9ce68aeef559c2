import { useSignal } from '@preact/signals';
import { SquareArrowOutUpRight } from 'lucide-preact';
import type { VNode } from 'preact';
import type { Conversation } from '../../conversations/conversation.ts';
import type { Changes, Entry, FileEdit } from '../../conversations/format.ts';
import { openFile } from '../../editor/tabs.ts';
import { isWithin } from '../../files/paths.ts';
import { counted } from '../../ui/format.ts';
import { IconButton } from '../../ui/icon-button.tsx';
import { attempt } from '../../ui/toasts.tsx';
import { runningTurn } from '../send.ts';
import { undoChanges } from '../undo.ts';
import { Diff } from './diff.ts';
import { Fold } from './fold.tsx';

function ChangedFile({ path, text, note }: Pick<FileEdit, 'path' | 'text'> & { note?: string }): VNode {
  const summary = (
    <>
      <code class="clip">{path}</code> <span class="muted">{note}</span>
    </>
  );
  return (
    <li>
      <Fold summary={summary}>
        {text ? (
          <Diff before={text.before ?? ''} after={text.after} />
        ) : (
          <p class="argument muted">Its earlier content is not known, so this change cannot be undone.</p>
        )}
      </Fold>
      <IconButton icon={SquareArrowOutUpRight} label={`Open ${path}`} onClick={() => openFile(path)} />
    </li>
  );
}

export function ChangesCard({
  conversation,
  entry,
}: {
  conversation: Conversation;
  entry: Entry & Changes;
}): VNode | null {
  const isUndoing = useSignal(false);
  const edited = entry.edits.map(({ path }) => path);
  // The watch also reports the edits themselves, and the folders of what changed.
  const others = entry.others.filter(
    (path) =>
      !edited.includes(path) && ![...edited, ...entry.others].some((each) => each !== path && isWithin(each, path)),
  );
  const count = new Set(edited).size + others.length;
  if (count === 0) return null;

  const entries = conversation.entries.value;
  const isUndone = entries.some(
    (each) => each.type === 'undo' && entries[each.of] === entry && each.skipped.length === 0,
  );
  function undo(): void {
    isUndoing.value = true;
    attempt(
      'undo the edits',
      undoChanges(conversation, entry).finally(() => (isUndoing.value = false)),
    );
  }

  return (
    <div class="card changes" role="group" aria-label="Changed files">
      <div class="card-heading">
        <strong>{counted(count, 'file')} changed</strong>
        {entry.edits.some(({ text }) => text) && (
          <button class="link" disabled={isUndone || isUndoing.value || runningTurn.value !== undefined} onClick={undo}>
            {isUndone ? 'Undone' : 'Undo edits'}
          </button>
        )}
      </div>
      <ul>
        {entry.edits.map(({ path, text }) => (
          <ChangedFile path={path} text={text} note={text?.before === null ? 'new' : undefined} />
        ))}
        {others.map((path) => (
          <ChangedFile path={path} note="not by an edit" />
        ))}
      </ul>
    </div>
  );
}
