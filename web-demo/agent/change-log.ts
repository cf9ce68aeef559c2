import type { ToolFileChange } from 'kaos-sdk/agent';
import { kaos } from '../connection/connection.ts';
import type { Conversation } from '../conversations/conversation.ts';
import type { Changes, FileEdit } from '../conversations/format.ts';
import { workspacePath } from '../files/paths.ts';
import { keptText } from './undo.ts';

const MAX_OTHER_PATHS = 200;
const MAX_WATCH_DELAY_MS = 500;
const NOISE = /(^|\/)(\.git|node_modules)(\/|$)/;

/** Notes in a conversation's header which files the running turn changes. */
export class ChangeLog {
  readonly #conversation: Conversation;
  readonly #ended = new AbortController();
  #watching: Promise<void> | undefined;

  constructor(conversation: Conversation) {
    this.#conversation = conversation;
  }

  addEdit(change: ToolFileChange): void {
    const [before, after] = [change.before && keptText(change.before), keptText(change.after)];
    const edit: FileEdit = { path: workspacePath(change.path) };
    if (before !== undefined && after !== undefined) edit.text = { before, after };

    // Edits of a file count as one, unless someone else's change lies between them: undo must not take that away.
    const { edits } = this.#changes;
    const last = edits.findLast(({ path }) => path === edit.path);
    if (!edit.text || !last?.text || last.text.after !== before) return this.#update({ edits: [...edits, edit] });
    edit.text.before = last.text.before;
    this.#update({ edits: edits.with(edits.indexOf(last), edit) });
  }

  /** Commands do not say what they change, so from the first one on the whole workspace is watched. */
  watchWorkspace(): Promise<void> {
    return (this.#watching ??= new Promise((onReady) => {
      // Neither a workspace that is slow to watch nor one that is too large holds up the command.
      setTimeout(onReady, MAX_WATCH_DELAY_MS);
      this.#watch(onReady).catch(() => onReady());
    }));
  }

  end(): void {
    this.#ended.abort();
  }

  async #watch(onReady: () => void): Promise<void> {
    for await (const batch of kaos.watch('.', { onReady, signal: this.#ended.signal })) {
      const others = new Set(this.#changes.others);
      for (const change of batch) {
        const path = workspacePath(change.path);
        if (!NOISE.test(path) && others.size < MAX_OTHER_PATHS) others.add(path);
      }
      if (others.size > this.#changes.others.length) this.#update({ others: [...others] });
    }
  }

  get #changes(): Changes {
    return this.#conversation.header.value.turn!;
  }

  #update(changes: Partial<Changes>): void {
    this.#conversation.update({ turn: { ...this.#changes, ...changes } });
  }
}
