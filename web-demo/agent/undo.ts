import { ifMissing, kaos } from '../connection/connection.ts';
import type { Conversation } from '../conversations/conversation.ts';
import type { Changes, Entry, FileEdit } from '../conversations/format.ts';
import { decodeUtf8 } from '../editor/text-format.ts';
import { writeIf } from '../files/write-if.ts';
import { MIB } from '../ui/format.ts';

const MAX_UNDO_BYTES = 2 * MIB;

/** A file's content as a conversation keeps it, if it can. */
export function keptText(data: Uint8Array): string | undefined {
  if (data.length > MAX_UNDO_BYTES) return undefined;
  const decoded = decodeUtf8(data);
  return 'text' in decoded ? decoded.text : undefined;
}

/** Puts a file back only if it is still as the edit left it, and says whether it is back. */
async function undoEdit({ path, text }: FileEdit): Promise<boolean> {
  if (!text) return false;
  const file = await kaos.readFile(path).catch(ifMissing);
  if (!file) return text.before === null;
  const current = keptText(file.data);
  if (current !== text.after) return current === text.before;
  if (text.before !== null) return writeIf(path, text.before, file.version);
  await kaos.remove(path);
  return true;
}

export async function undoChanges(conversation: Conversation, entry: Entry & Changes): Promise<void> {
  const restored = new Set<string>();
  const skipped = new Set<string>();
  for (const edit of entry.edits.toReversed()) ((await undoEdit(edit)) ? restored : skipped).add(edit.path);
  const of = conversation.entries.value.indexOf(entry);
  conversation.add({ type: 'undo', of, restored: [...restored], skipped: [...skipped] });
}
