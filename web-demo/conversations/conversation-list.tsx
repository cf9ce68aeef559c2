import { useSignal } from '@preact/signals';
import { Download, Trash2 } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { askChoice } from '../ui/ask.tsx';
import { chooseFiles } from '../ui/choose-files.ts';
import { closeDialog, Dialog, showDialog } from '../ui/dialog.tsx';
import { IconButton } from '../ui/icon-button.tsx';
import { attempt } from '../ui/toasts.tsx';
import { exportConversation, importConversation, openConversation, removeConversation } from './current.ts';
import type { Header } from './format.ts';
import { listConversations } from './store.ts';

const dateFormat = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });

function open({ id }: Header): void {
  closeDialog();
  attempt('open the conversation', openConversation(id));
}

async function remove({ id, title }: Header): Promise<void> {
  if (await askChoice('Delete this conversation?', title, 'Delete')) await removeConversation(id);
  showConversations();
}

async function importFiles(): Promise<void> {
  const files = await chooseFiles();
  closeDialog();
  for (const file of files) attempt(`import ${file.name}`, importConversation(file));
}

function ConversationList(): VNode {
  const headers = useSignal<Header[]>();
  useEffect(() => {
    attempt(
      'list the conversations',
      listConversations().then((found) => (headers.value = found)),
    );
  }, []);
  return (
    <Dialog label="Conversations">
      <div class="form">
        <h2>Conversations</h2>
        {headers.value?.length === 0 && <p class="muted">None yet. They are kept in this browser as you talk.</p>}
        <ul class="conversations">
          {headers.value?.map((header) => (
            <li key={header.id}>
              <button class="open" onClick={() => open(header)}>
                <span class="clip">{header.title}</span>
                <span class="muted">{dateFormat.format(new Date(header.updatedAt))}</span>
              </button>
              <IconButton
                icon={Download}
                label={`Export ${header.title}`}
                onClick={() => attempt('export the conversation', exportConversation(header.id))}
              />
              <IconButton
                icon={Trash2}
                label={`Delete ${header.title}`}
                onClick={() => attempt('delete the conversation', remove(header))}
              />
            </li>
          ))}
        </ul>
        <div class="actions">
          <button class="button" onClick={closeDialog}>
            Close
          </button>
          <button class="button" onClick={() => void importFiles()}>
            Import
          </button>
        </div>
      </div>
    </Dialog>
  );
}

export function showConversations(): void {
  showDialog(<ConversationList />);
}
