import { ask } from '../../../agent/checkpoints/ask.ts';
import { aroundFileCalls, type FileCall } from '../../../agent/checkpoints/file-calls.ts';
import type { RequestOf } from '../../../agent/checkpoints/requests.ts';
import type { ToolFileChange } from '../../../agent/index.ts';
import { displayPath } from '../../../agent/tools/files.ts';
import { sharedBackendOf, withBackend } from '../../../kaos/create-kaos.ts';
import type { Kaos } from '../../../kaos/index.ts';
import { isWithin } from '../../../kaos/paths.ts';
import { messageOf } from '../../../kosong/errors.ts';
import { abortable } from '../../../shared/abort.ts';
import type { Changes, FileEdit } from '../../entries.ts';
import type { Journal, NewEntry } from '../journal.ts';
import { isOffline } from '../refusals.ts';
import { keptText } from '../undo.ts';
import { hasLiveProcess } from './processes.ts';
import type { TurnProgress } from './progress.ts';

const MAX_LISTED_FILES = 10_000;
/** Of all the diffs in one `changes` entry. */
const MAX_PATCH_CHARS = 1024 * 1024;
/** Of all the texts in one. */
const MAX_TEXT_CHARS = 8 * 1024 * 1024;
/** These change files only through the turn's Kaos. Any other tool may have a process do it. */
const FILE_TOOLS = ['write', 'edit'];

type Activity = RequestOf<'mark'>['next'];

/**
 * Tells the machine when a turn acts, so that it knows which changes are the turn's. Where that cannot be done, it records
 * the tools' own edits.
 */
export class ChangeTracker {
  /** For the turn's tools: what they write through it is the turn's. */
  readonly kaos: Kaos;
  readonly #kaos: Kaos;
  readonly #turn: TurnProgress;
  readonly #signal: AbortSignal;
  readonly #store: (entries: NewEntry[]) => Promise<void>;
  #activity: Activity = 'nothing';
  /** The machine may have been told for too long that the turn acts. */
  #isUnsure = false;
  #isPrepared = false;

  constructor(kaos: Kaos, turn: TurnProgress, signal: AbortSignal, store: (entries: NewEntry[]) => Promise<void>) {
    this.#signal = signal;
    this.#store = store;
    this.#kaos = kaos;
    this.#turn = turn;
    const backend = sharedBackendOf(kaos);
    this.kaos = backend
      ? withBackend(
          kaos,
          aroundFileCalls(backend, (call, run) => this.#claim(call).then(run)),
        )
      : kaos;
  }

  /** For a turn that an earlier host has left. If its command has ended meanwhile, nobody knows when. */
  async resume(): Promise<void> {
    const { isTracked, hasStartedCalls, openCalls, process } = this.#turn;
    if (!isTracked) return;
    const isLive = await abortable(hasLiveProcess(this.#kaos, this.#turn), this.#signal);
    const waits = [...openCalls.values()].some(({ asked, approval }) => asked && approval === undefined);
    this.#isUnsure = !isLive;
    await this.#markOrDoubt(hasStartedCalls || process || (isLive && !waits) ? 'commands' : 'nothing');
  }

  /** The model has begun to write a call. */
  expect(name: string): void {
    if (this.#isPrepared || this.#turn.isTracked || ![...FILE_TOOLS, 'bash'].includes(name)) return;
    this.#isPrepared = true;
    ask(this.#kaos, { do: 'prepare' }).catch(() => {});
  }

  /** Before calls that may change something. A turn that only reads takes no checkpoint. */
  async beforeCalls(names: string[]): Promise<NewEntry[]> {
    const { isTracked, hasCheckpointFailed, stopping, started } = this.#turn;
    if (hasCheckpointFailed || stopping) return [];
    try {
      const onlyWrites =
        this.kaos !== this.#kaos && this.#activity !== 'commands' && names.every((name) => FILE_TOOLS.includes(name));
      // The first claim will tell the machine.
      if (onlyWrites && isTracked && !this.#isUnsure) this.#activity = 'writes';
      else await this.#mark(onlyWrites ? 'writes' : 'commands');
      return isTracked ? [] : [{ type: 'checkpoint.before', id: started.id }];
    } catch (error) {
      if (isOffline(error) || this.#signal.aborted) throw error;
      this.#activity = 'nothing';
      return [{ type: 'checkpoint.failed', message: messageOf(error) }];
    }
  }

  /** An agent that runs as a process counts as one command, for as long as its turn lasts. */
  async beforeAgent(): Promise<NewEntry[]> {
    return this.#activity === 'commands' ? [] : this.beforeCalls(['agent']);
  }

  /** After a result. Until the next call, only the turn's jobs can change anything. */
  async afterCall(): Promise<void> {
    const { hasStartedCalls, process, stopping } = this.#turn;
    // After a stop, processes may write until they have been ended.
    if (this.#activity === 'nothing' || hasStartedCalls || process || stopping) return;
    const mayBeLive = this.#activity === 'commands' || this.#turn.jobs.size > 0;
    const isLive =
      mayBeLive && (await abortable(hasLiveProcess(this.#kaos, this.#turn), this.#signal).catch(() => false));
    await this.#markOrDoubt(isLive ? 'commands' : 'nothing');
  }

  /** A turn that waits for its user does not run, though its jobs may. */
  async beforeWaiting(): Promise<void> {
    if (this.#activity !== 'nothing') await this.#markOrDoubt('nothing');
  }

  edited(change: ToolFileChange): NewEntry {
    const { toolCallId } = change;
    const edit: FileEdit = { path: displayPath(this.#kaos, change.path) };
    const before = change.before && keptText(change.before);
    const after = this.#turn.isTracked ? undefined : keptText(change.after);
    if (before !== undefined && after !== undefined) edit.text = { before, after };
    // An edit's arguments show both sides of its change, and a write's only one.
    const isWrite = this.#turn.openCalls.get(toolCallId)?.name === 'write';
    return { type: 'file.edited', toolCallId, edit, replaced: isWrite ? before : undefined };
  }

  /** All that the turn has changed, once its `file.edited` entries are stored. */
  async summarise(journal: Journal): Promise<Changes> {
    const recorded = await recordedChanges(journal, this.#turn);
    const { changes, toolPaths, pairs } = recorded;
    if (!changes.tracked) return changes;
    try {
      const limits = { maxFiles: MAX_LISTED_FILES, maxPatchChars: MAX_PATCH_CHARS };
      const listing = ask(this.#kaos, { do: 'list', ...this.#ofTurn, pairs, isUnsure: this.#isUnsure, ...limits });
      const { edits, uncovered, files } = await abortable(listing, this.#signal);
      const outside = [...toolPaths].filter((path) => /^(\/|\w:\/)/.test(path) && !isWithin(path, this.#kaos.getcwd()));
      const listed = edits.length + uncovered.length;
      if (files > listed) changes.unseen = `Only ${listed} of ${files} files are listed.`;
      return { ...changes, edits: [...edits, ...changes.edits], others: [...uncovered, ...outside] };
    } catch (error) {
      if (isOffline(error) || this.#signal.aborted) throw error;
      return unlisted(recorded, messageOf(error));
    }
  }

  get #ofTurn(): Pick<RequestOf<'mark'>, 'turn' | 'hasRecord'> {
    return { turn: this.#turn.started.id, hasRecord: this.#turn.hasRecord };
  }

  async #claim(call: FileCall): Promise<void> {
    if (this.#activity === 'nothing' || this.#turn.hasCheckpointFailed) return;
    const onlyWrites = this.#activity === 'writes';
    try {
      await ask(this.#kaos, { do: 'claim', ...this.#ofTurn, ...call, onlyWrites });
    } catch (error) {
      if (!onlyWrites || isOffline(error) || this.#signal.aborted) throw error;
      await this.#store([{ type: 'checkpoint.failed', message: messageOf(error) }]);
    }
  }

  async #mark(next: Activity): Promise<void> {
    await abortable(ask(this.#kaos, { do: 'mark', ...this.#ofTurn, next, isUnsure: this.#isUnsure }), this.#signal);
    [this.#activity, this.#isUnsure] = [next, false];
  }

  /** After a failure, the next mark makes up for this one. */
  #markOrDoubt(next: Activity): Promise<void> {
    return this.#mark(next).catch(() => void (this.#isUnsure = true));
  }
}

/** What the log alone says of a turn's changes. */
interface RecordedChanges {
  changes: Changes;
  /** What the tools wrote under checkpoints. */
  toolPaths: Set<string>;
  /** Of a turn that began under the last release. */
  pairs: RequestOf<'list'>['pairs'];
}

/** The changes to report where the machine cannot list them. */
export function unlisted({ changes, toolPaths }: RecordedChanges, cause: string): Changes {
  if (changes.tracked) changes.unseen = `The turn's changes could not be listed: ${cause}`;
  return { ...changes, others: [...toolPaths] };
}

export async function recordedChanges(journal: Journal, turn: TurnProgress): Promise<RecordedChanges> {
  const changes: Changes = { edits: [], others: [] };
  const pairs: RequestOf<'list'>['pairs'] = [];
  const toolPaths = new Set<string>();
  const toolEdits = new ToolEdits(changes.edits);
  let isTracked = false;
  for await (const page of journal.entries(turn.started.seq)) {
    for (const entry of page) {
      if (entry.type === 'checkpoint.before') {
        [changes.tracked, isTracked] = [turn.started.id, true];
        if (entry.id !== turn.started.id) pairs.push({ before: entry.id });
      } else if (entry.type === 'checkpoint.after') {
        pairs.at(-1)!.after = entry.id;
      } else if (entry.type === 'checkpoint.failed') {
        isTracked = false;
        changes.unseen = `What commands changed is not known, as there are no checkpoints: ${entry.message}`;
      } else if (entry.type === 'file.edited') {
        if (isTracked) toolPaths.add(entry.edit.path);
        else toolEdits.add(entry.edit);
      }
    }
  }
  return { changes, toolPaths, pairs };
}

/** Edits of a file count as one, unless someone else's change lies between them: an undo must not take that away. */
class ToolEdits {
  readonly #edits: FileEdit[];
  #chars = 0;

  constructor(edits: FileEdit[]) {
    this.#edits = edits;
  }

  add({ path, text }: FileEdit): void {
    const last = this.#edits.findLast((edit) => edit.path === path);
    if (text && last?.text && last.text.after === text.before) {
      last.text.after = text.after;
      return;
    }
    this.#chars += text ? (text.before?.length ?? 0) + text.after.length : 0;
    this.#edits.push(this.#chars <= MAX_TEXT_CHARS ? { path, text } : { path });
  }
}
