import { type OpenCall, type TurnEntry, TurnState } from '../../../agent/loop/state.ts';
import { emptySpend } from '../../../kosong/usage.ts';
import type { Entry, EntryOf } from '../../entries.ts';
import { spendAfter } from '../../overview.ts';

/** A turn's state, with all else that a host must know to go on with it from the log alone. */
export class TurnProgress extends TurnState {
  readonly started: EntryOf<'turn.started'>;
  /** A stop ends the named processes whose names start with this. */
  readonly processPrefix: string;
  /** Of the open calls. Each is unique on the machine, though a `toolCallId` can come again after a compaction. */
  readonly processNames = new Map<string, string>();
  /** The one that the runner works through. It acts all through the turn, and a stop ends it. */
  process: string | undefined;
  spend = emptySpend();
  /** Those of all the calls that may have started a process. */
  readonly startedNames: string[] = [];
  readonly notices = new Set<string>();
  /** A call has started that may change something, or leave a process. */
  hasActed = false;
  /** A call has been let out of the sandbox. */
  mayHaveLeftSandbox = false;
  /** The model for which the turn's prompt was fixed. */
  promptModel: string | undefined;
  /** Messages that were queued up to this `seq` begin no further turn. */
  stoppedThrough = 0;
  /** The conversation is deleted once the turn `isClosed`. */
  isDeleted = false;
  isClosed = false;
  offlineSince: number | undefined;
  crashesInStep = 0;
  crashesInTurn = 0;
  /** The machine is recording the turn's changes. */
  isTracked = false;
  /** It has a record of them, unlike for a turn that began under the first format. */
  hasRecord = false;
  /** The names of the jobs that it has started. */
  readonly jobs = new Set<string>();
  hasCheckpointFailed = false;
  #isPaused = false;

  constructor(started: EntryOf<'turn.started'>) {
    super();
    this.started = started;
    this.processPrefix = `turn-${started.id}-`;
  }

  get setupName(): string {
    return `${this.processPrefix}setup`;
  }

  get hasStartedCalls(): boolean {
    return [...this.openCalls.values()].some(({ isStarted }) => isStarted);
  }

  /** Something of the turn may be running on the machine. */
  get isAtWork(): boolean {
    return !!this.process || this.hasStartedCalls;
  }

  advance(entry: Entry): void {
    this.apply(entry as TurnEntry);
    switch (entry.type) {
      case 'message':
        this.processNames.delete(entry.message.toolCallId!);
        if (entry.message.role === 'assistant') this.crashesInStep = 0;
        return entry.message.toolCalls.forEach(({ id }, index) => {
          this.processNames.set(id, `${this.processPrefix}${entry.seq}-${index}`);
        });
      case 'step.done':
        this.spend = spendAfter(this.spend, entry);
        return;
      case 'prompt':
        this.promptModel = entry.model;
        return;
      case 'runner':
        [this.process, this.hasActed] = [entry.process, true];
        return;
      case 'notice':
        this.notices.add(entry.text);
        return;
      case 'call.started':
        this.hasActed ||= !entry.readOnly;
        if (!entry.readOnly) this.startedNames.push(this.processNames.get(entry.toolCallId) ?? this.processPrefix);
        for (const name of jobsOf(this.openCalls.get(entry.toolCallId))) this.jobs.add(name);
        this.mayHaveLeftSandbox ||= !!this.openCalls.get(entry.toolCallId)?.asked?.alwaysAsks;
        return;
      case 'setup.started':
        this.hasActed = true;
        this.startedNames.push(this.setupName);
        return;
      case 'checkpoint.before':
        [this.isTracked, this.hasRecord] = [true, entry.id === this.started.id];
        return;
      case 'checkpoint.failed':
        [this.isTracked, this.hasCheckpointFailed] = [false, true];
        return;
      case 'box.offline':
        this.offlineSince ??= Date.parse(entry.at);
        return;
      // A turn that waits for its user looks for the box afresh after the answer.
      case 'approval.asked':
      case 'box.online':
        this.offlineSince = undefined;
        return;
      case 'turn.stopping':
        this.stoppedThrough = Math.max(this.stoppedThrough, entry.seq);
        this.isDeleted ||= !!entry.thenDelete;
        return;
      case 'turn.paused':
        this.#isPaused = true;
        return;
      case 'turn.resumed':
        if (!this.#isPaused) {
          this.crashesInStep++;
          this.crashesInTurn++;
        }
        this.#isPaused = false;
    }
  }
}

function jobsOf(call: OpenCall | undefined): string[] {
  try {
    const { background } = JSON.parse(call!.arguments!) as { background?: unknown };
    return call!.name === 'bash' && typeof background === 'string' ? [background] : [];
  } catch {
    return [];
  }
}
