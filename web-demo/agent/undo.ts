import { ifMissing, kaos } from '../connection/connection.ts';
import type { Conversation } from '../conversations/conversation.ts';
import type { Changes, Entry, FileEdit } from '../conversations/format.ts';
import { writeIf } from '../files/write-if.ts';

/** Puts a file back only if it is still as the edit left it, and says whether it is back. */
async function undoEdit({ path, text, version }: FileEdit): Promise<boolean> {
  if (!text) return false;
  if (text.before !== null) return writeIf(path, text.before, version);
  const created = await kaos.readFile(path).catch(ifMissing);
  if (created?.version === version) await kaos.remove(path);
  return !created || created.version === version;
}

export async function undoChanges(conversation: Conversation, entry: Entry & Changes): Promise<void> {
  const restored = new Set<string>();
  const skipped = new Set<string>();
  for (const edit of entry.edits.toReversed()) ((await undoEdit(edit)) ? restored : skipped).add(edit.path);
  const of = conversation.entries.value.indexOf(entry);
  conversation.add({ type: 'undo', of, restored: [...restored], skipped: [...skipped] });
}
