// The checkpoints of one folder, on the machine's side. It takes one request at a time.
import { hasCode, KaosConnectionError, kaosError } from '../../kaos/errors.ts';
import { isDirectory } from '../../kaos/file-modes.ts';
import { sleep } from '../../shared/abort.ts';
import { oneAtATime } from '../../shared/pool.ts';
import { attribute, hasChangedSince, isSilent, type Span, Writes } from './authors.ts';
import { foldersOf, isAmong, toText } from './byte-paths.ts';
import { KEPT_DAYS } from './limits.ts';
import { bucketsOf, compare, type Manifest, manifestAfter, versionsIn } from './manifest.ts';
import { byInterest, LEFT_OUT, patchesOf } from './patches.ts';
import type { CheckpointChange, RequestOf, TurnChanges, UndoResult } from './requests.ts';
import { changesBetween, rescan, scan, type Scan, type Site } from './scan.ts';
import { Addition, LATEST, type Tag } from './store.ts';
import { type Outcome, reversed, type Step, undo } from './undo.ts';
import {
  asShared,
  byPath,
  type Change,
  followedBy,
  hashOf,
  isFile,
  isOfFile,
  isUncovered,
  isUnheld,
  unheldVersion,
  withoutUnseen,
} from './versions.ts';
import { WatchedTurns } from './watched-turns.ts';

const ATTEMPTS = 3;
/** Each checkpoint adds a pack, and git opens them all. */
const MAX_PACKS = 200;
const DAY_MS = 86_400_000;

/** All that a turn has changed. */
interface TurnRecord {
  changes: Change[];
  /** The turn was acting from this checkpoint on. Only the process that saw it knows who else was. */
  since?: string;
  /** It could change only these paths then. `since` may be out of date at any other. */
  only?: string[];
  /** What undos have taken back, where `changes` does not tell a redo: at a path that is shared, or comes twice. */
  undone?: Change[];
}

/** What `take` knew beside the content. */
interface TakeRecord {
  at: number;
  movedIn: [path: string, at: number][];
}

/** What a root knows of the others on its machine, and of the daemon's clients. */
export interface Surroundings {
  /** The file calls that are under way. */
  runningWrites(): Writes;
  isContested(path: string, sinceMs: number): boolean;
}

export class Timeline {
  readonly site: Site;
  readonly #around: Surroundings;
  readonly #watched: WatchedTurns;
  readonly #inTurn = oneAtATime();
  /** The turns that are acting. */
  readonly #acting = new Map<string, { record: TurnRecord; span: Span }>();
  /** The file calls that have ended since the last scan began. Each scan begins a new list. */
  #writes = [new Writes()];
  readonly #movedIn = new Map<string, number>();
  #last: { scan: Scan; manifest: Manifest; number: number; at: number } | undefined;
  #needs: 'repair' | 'thorough repair' | undefined = 'repair';
  /** The next scan must store every file again, though the last still tells what has changed. */
  #isStoreSuspect = false;
  #scans = 0;
  #requests = 0;
  #commandsRanAt = 0;
  #sweptAt = 0;

  constructor(site: Site, around: Surroundings) {
    this.site = site;
    this.#around = around;
    this.#watched = new WatchedTurns(site.disk, () => {
      this.#request(() => this.#catchUp().finally(() => this.#watched.close())).catch(() => {});
    });
  }

  get isInUse(): boolean {
    return this.#requests > 0 || [...this.#acting.values()].some(({ span }) => !isSilent(span));
  }

  /** When a turn's command last ran here. */
  get commandsRanAt(): number {
    return this.#running.length > 0 ? Date.now() : this.#commandsRanAt;
  }

  get #running(): Span[] {
    return Array.from(this.#acting.values(), ({ span }) => span).filter((span) => span.runsCommands && !isSilent(span));
  }

  /** The first checkpoint is the slow one, so it is taken ahead of need. */
  prepare(): Promise<void> {
    return this.#request(async (scans) => {
      if (!this.#last) await this.#checkpoint(scans, () => []);
    });
  }

  take(): Promise<string> {
    this.#watched.distrust();
    return this.#request(async (scans) => {
      const id = await this.#checkpoint(scans, (checkpoint) => {
        const record: TakeRecord = { at: Date.now(), movedIn: [...this.#movedIn] };
        return [{ name: `taken/${checkpoint}`, checkpoint, record }];
      });
      this.#tidy();
      return id;
    });
  }

  diff({ before, after }: RequestOf<'diff'>): Promise<CheckpointChange[]> {
    return this.#request(async () => {
      const changes = await compare(this.site.store, before, after);
      const patches = await patchesOf(this.site.store, byInterest(changes.filter(isOfFile)));
      return changes.flatMap((change): CheckpointChange | [] => {
        const path = toText(change.path);
        if (isUncovered(change)) return { path, status: 'uncovered', patch: '' };
        return isOfFile(change) ? { path, status: statusOf(change), patch: patches.get(change) ?? LEFT_OUT } : [];
      });
    });
  }

  undo({ before, after }: RequestOf<'undo'>): Promise<UndoResult> {
    return this.#request(async () => {
      const { store } = this.site;
      const changes = await compare(store, before, after);
      const [from, to] = (await store.tags([`taken/${before}`, `taken/${after}`])).map(
        ({ record }) => record as TakeRecord,
      );
      const movedIn = new Set(to?.movedIn.filter(([, at]) => at > from!.at).map(([path]) => path));
      const { written, back, left } = await this.#undo(changes, ({ path }) => !movedIn.has(path));
      const restored = new Set(written);
      return resultOf(changes, written, [...left, ...back.filter((path) => !restored.has(path))].sort());
    });
  }

  mark({ turn, next, ...known }: RequestOf<'mark'>): Promise<void> {
    if (next === 'commands') this.#watched.add(turn);
    return this.#request(async (scans) => {
      await this.#mark(scans, turn, next, known);
    });
  }

  /** A turn is about to write there. If it runs no commands, this is when the paths' content before it is stored. */
  async claim({ turn, paths, isTree, onlyWrites, hasRecord }: RequestOf<'claim'>): Promise<void> {
    if (this.#acting.get(turn)?.span.runsCommands ?? !onlyWrites) return this.#addClaim(turn, paths, isTree);
    await this.#request(async (scans) => {
      if (onlyWrites && !this.#acting.has(turn)) {
        const record = await this.#recordOf(turn, hasRecord);
        if (record.since) await this.#mark(scans, turn, 'writes');
        else this.#begin(turn, record, false);
      }
      const acting = this.#acting.get(turn);
      const tagsFor = (since: string): Tag[] => {
        if (!acting || acting.span.runsCommands) return [];
        const changes = followedBy(acting.record.changes, acting.span.changes);
        const record: TurnRecord = { changes, since, only: [...acting.span.wrote.paths, ...paths] };
        return [{ name: `turns/${turn}`, checkpoint: since, record }];
      };
      await this.#checkpoint(scans, tagsFor, isTree ? undefined : this.#claimedPaths(paths));
      this.#addClaim(turn, paths, isTree);
    });
  }

  /** With `more`, all that the acting turns may have changed. Undefined if that can be anything. */
  #claimedPaths(more: string[] = []): string[] | undefined {
    const spans = Array.from(this.#acting.values(), ({ span }) => span);
    if (spans.some(({ runsCommands, wrote }) => runsCommands || wrote.hasTrees)) return undefined;
    return [...more, ...spans.flatMap(({ wrote }) => wrote.paths)];
  }

  #addClaim(turn: string, paths: string[], isTree: boolean): void {
    for (const path of paths) this.#acting.get(turn)?.span.wrote.add(path, isTree);
  }

  /** Before a file call, which would hide that a command has changed the same file. */
  async expectWrites(paths: string[]): Promise<void> {
    if (this.#running.length === 0) return;
    const stats = await this.site.disk.stat(paths);
    paths.forEach((path, at) => {
      const ctime = stats[at]?.ctimeMs;
      const times = this.#writes.flatMap((writes) => writes.find({ path }) ?? []);
      const hasChanged =
        times.length > 0
          ? hasChangedSince(Math.max(...times), ctime)
          : ctime !== this.#last?.scan.seen.get(path)?.stat.ctimeMs;
      if (hasChanged && !isDirectory(stats[at]?.mode ?? 0)) this.#writes.at(-1)!.mixed.add(path);
    });
  }

  /**
   * Another client's command starts or has ended, and a checkpoint at each bounds what it may have changed. One that
   * outlasts a turn's command, as a server does, is no rival of the next.
   */
  async noteCommand(command: object, hasEnded: boolean): Promise<void> {
    if (!hasEnded && this.#running.length === 0) return;
    const add = (): void => this.#running.forEach(({ rivals }) => rivals.add(command));
    // Now for a mark that waits in line, and again for the span that it begins.
    if (hasEnded) add();
    await this.#request(async () => {
      if (this.#running.length === 0) return;
      if (hasEnded) add();
      await this.#checkpoint(Infinity, () => []).finally(add);
      if (hasEnded) for (const { rivals } of this.#running) rivals.delete(command);
    });
  }

  noteWrite(path: string, isTree: boolean, ctimeMs?: number): void {
    this.#writes.at(-1)!.add(path, isTree, ctimeMs);
  }

  list({ turn, pairs, maxFiles, maxPatchChars, ...known }: RequestOf<'list'>): Promise<TurnChanges> {
    this.#watched.distrust();
    return this.#request(async (scans) => {
      const { store } = this.site;
      await this.#catchUp();
      if (pairs.length > 0) await this.#adopt(turn, pairs);
      const { changes } = await this.#mark(scans, turn, 'nothing', known).finally(() => this.#watched.remove(turn));
      const files = byInterest(changes.filter(isOfFile));
      const listed = new Set(files.slice(0, maxFiles));
      const patches = await patchesOf(store, [...listed]).catch(unlessOffline);
      for (const change of listed) {
        const chars = patches?.get(change)?.length ?? 0;
        if (chars > maxPatchChars) patches!.delete(change);
        else maxPatchChars -= chars;
      }
      const uncovered = uncoveredIn(changes);
      this.#tidy();
      return {
        edits: changes
          .filter((change) => listed.has(change))
          .sort(byPath)
          .map((change) => ({
            path: toText(change.path),
            status: statusOf(change),
            patch: patches?.get(change),
            shared: change.shared,
          })),
        uncovered: uncovered.slice(0, maxFiles),
        files: files.length + uncovered.length,
      };
    });
  }

  revert({ of, isRedo, paths }: RequestOf<'revert'>): Promise<UndoResult & { written?: string[] }> {
    return this.#request(async () => {
      const [tag] = typeof of === 'string' ? await this.site.store.tags([`turns/${of}`]) : [];
      if (typeof of === 'string' && !tag) {
        throw kaosError(
          'ENOENT',
          `The turn's checkpoints are gone. They are of another folder or machine, damaged, or over ${KEPT_DAYS} days old.`,
        );
      }
      const record = (tag?.record as TurnRecord | undefined) ?? {
        changes: await this.#changesOf(of as Exclude<typeof of, string>),
      };
      let { changes } = record;
      if (paths) {
        const [wanted, above] = [new Set(paths), new Set(paths.flatMap(foldersOf))];
        changes = changes.filter(
          (change) =>
            isAmong(toText(change.path), wanted) ||
            (!isOfFile(change) && !isUncovered(change) && above.has(toText(change.path))),
        );
      }
      const { undone = [] } = record;
      const [seen, unclear] = [new Set<string>(), new Set<string>()];
      for (const { path, shared } of changes) (tag && (shared || seen.has(path)) ? unclear : seen).add(path);
      if (isRedo) {
        const taken = [
          ...changes.filter(({ path }) => !unclear.has(path)),
          ...undone.filter(({ path }) => unclear.has(path)),
        ];
        const { back, left, written } = await this.#undo(reversed(taken), () => true);
        return { ...resultOf([], back, left), written: written.map(toText) };
      }

      // Before any file changes, so that a redo can bring back whatever a crash leaves undone.
      const remember = async (steps: Step[]): Promise<void> => {
        const added = steps
          .filter(({ path }) => unclear.has(path))
          .map(({ path, from, to }) => ({ path, before: to, after: from }));
        const befores = new Map(added.map(({ path, before }) => [path, before]));
        const kept = undone.filter(({ path, before }) => !befores.has(path) || befores.get(path) !== before);
        if (added.length > 0)
          await new Addition(this.site.store).commit([{ ...tag!, record: { ...record, undone: [...added, ...kept] } }]);
      };
      const { back, left } = await this.#undo(
        changes,
        ({ shared, wasMovedIn }) => !!paths || !(shared ?? wasMovedIn),
        remember,
      );
      return resultOf(changes, back, left);
    });
  }

  forget(turns: string[]): Promise<void> {
    return this.#request(async (scans) => {
      for (const turn of turns) {
        this.#acting.delete(turn);
        this.#watched.remove(turn);
      }
      // Else the latest checkpoint would keep what the turns wrote.
      if (this.#acting.size > 0) await this.#checkpoint(scans, () => []);
      else this.#last = undefined;
      await this.#collect([...turns.map((turn) => `turns/${turn}`), ...(this.#last ? [] : [LATEST])]);
    });
  }

  /** `work` is told how many scans had begun when it was asked for. */
  #request<Result>(work: (scans: number) => Promise<Result>): Promise<Result> {
    const scans = this.#scans;
    this.#requests++;
    return this.#inTurn(async () => {
      await this.#repair();
      return work(scans);
    }).finally(() => this.#requests--);
  }

  async #repair(): Promise<void> {
    if (this.#needs) await this.site.store.repair(this.site.root, this.#needs === 'thorough repair');
    this.#needs = undefined;
  }

  /**
   * Stores the root as it is, with tags, and gives its id. A scan that began after the request serves it too. With `only`,
   * other paths may stay as they were last seen.
   */
  async #checkpoint(scans: number, tagsFor: (id: string) => Tag[], only?: string[]): Promise<string> {
    for (let attempt = 1; ; attempt++) {
      const addition = new Addition(this.site.store);
      try {
        return await this.#checkpointOnce(attempt === 1 ? scans : Infinity, tagsFor, addition, only);
      } catch (error) {
        await addition.abandon();
        // Either the store is damaged, or git has given up at a file that went while it was read.
        if (attempt === ATTEMPTS || !hasCode(error, 'EIO')) throw error;
        await this.#distrustStore();
      }
    }
  }

  /** Stores what the watch may have missed. */
  async #catchUp(): Promise<void> {
    if (this.#watched.distrust()) await this.#checkpoint(Infinity, () => []);
  }

  async #distrustStore(): Promise<void> {
    this.#needs = 'thorough repair';
    await this.#repair();
    this.#isStoreSuspect = true;
  }

  async #checkpointOnce(
    scans: number,
    tagsFor: (id: string) => Tag[],
    addition: Addition,
    only?: string[],
  ): Promise<string> {
    const last = this.#last;
    const base = this.#isStoreSuspect ? undefined : last;
    if (base && (base.number > scans || only?.length === 0)) {
      await addition.commit(tagsFor(base.manifest.id), base.manifest.id);
      return base.manifest.id;
    }

    const spans = Array.from(this.#acting.values(), ({ span }) => span);
    const pending = spans.map(({ changes }) => changes);
    this.#writes.push(new Writes());
    try {
      const partial = base && only && (await rescan(this.site, base.scan, addition, only));
      const { number, at } = partial ? base : { number: ++this.#scans, at: Date.now() };
      const now = partial ?? (await scan(this.site, base?.scan, addition, { watch: await this.#watched.beforeScan() }));
      const changes = changesBetween(last?.scan, now);
      const manifest =
        base && changes.length === 0
          ? base.manifest
          : await manifestAfter(base?.manifest, base === last ? changes : changesBetween(undefined, now), addition);
      if (last)
        this.#share(
          withoutUnseen(changes).filter((change) => !this.#watched.isMissed(change)),
          spans,
          now,
          last.at,
        );
      const latest = manifest === base?.manifest ? [] : [{ name: LATEST, checkpoint: manifest.id, record: {} }];
      await addition.commit([...latest, ...tagsFor(manifest.id)], base?.manifest.id);
      this.#last = { scan: now, manifest, number, at };
      this.#watched.afterScan(last ? changes : []);
      this.#isStoreSuspect = false;
      this.#writes = this.#writes.slice(-1);
      return manifest.id;
    } catch (error) {
      // The next scan sees these changes again.
      spans.forEach((span, index) => (span.changes = pending[index]!));
      throw error;
    }
  }

  #share(changes: Change[], spans: Span[], now: Scan, sinceMs: number): void {
    for (const { path, after, wasMovedIn } of changes) {
      if (wasMovedIn) this.#movedIn.set(path, Date.now());
      else if (!after) this.#movedIn.delete(path);
    }
    const shares = attribute(changes, spans, {
      writes: [...this.#writes, this.#around.runningWrites()],
      ctimeOf: (path) => now.seen.get(path)?.stat.ctimeMs,
      isContested: (path) => this.#around.isContested(path, sinceMs),
    });
    for (const [span, own] of shares) span.changes = followedBy(span.changes, own);
  }

  async #mark(
    scans: number,
    turn: string,
    next: RequestOf<'mark'>['next'],
    { isUnsure, hasRecord }: Pick<RequestOf<'mark'>, 'isUnsure' | 'hasRecord'> = {},
  ): Promise<TurnRecord> {
    const acting = this.#acting.get(turn);
    let record = acting?.record ?? (await this.#recordOf(turn, hasRecord));
    const missed = this.#watched.takeMissed(turn);
    if (!acting && !record.since && next === 'nothing' && missed.length === 0) return record;
    if (!acting && record.since) {
      const unseen = await compare(this.site.store, record.since, await this.#checkpoint(scans, () => []));
      const claimed = new Writes();
      for (const path of record.only ?? []) claimed.add(path, true);
      const own = record.only ? unseen.filter((change) => claimed.find(change) !== undefined) : unseen;
      record = { changes: followedBy(record.changes, own.map(asShared)) };
    }
    // A scan looks only a little way into an ignored folder.
    const isUnseen = (path: string): boolean =>
      foldersOf(path).some((folder) => isUnheld(this.#last?.scan.seen.get(folder)?.version));
    const unseen = acting?.span.wrote.paths.filter(isUnseen).map((path) => ({ path, after: unheldVersion(0) }));
    const changes = followedBy(record.changes, [...missed, ...(unseen ?? [])]);
    // A turn that only writes needs no look at the rest.
    const only = next === 'commands' ? undefined : acting ? this.#claimedPaths() : [];
    const tagsFor = (checkpoint: string): Tag[] => {
      const { changes: own = [], wrote } = acting?.span ?? {};
      const later = own.map((change) => (isUnsure && wrote!.find(change) === undefined ? asShared(change) : change));
      record = { changes: followedBy(changes, later), since: next === 'nothing' ? undefined : checkpoint };
      if (next === 'writes') record.only = [];
      return [{ name: `turns/${turn}`, checkpoint: record.since, record }];
    };
    try {
      await this.#checkpoint(scans, tagsFor, only);
      // Else what was saved during all that reading would count as the command's.
      if (next === 'commands' && this.#last!.scan.hasReadMany) await this.#checkpoint(Infinity, tagsFor);
    } finally {
      if (acting?.span.runsCommands) this.#commandsRanAt = Date.now();
      this.#acting.delete(turn);
    }
    if (next !== 'nothing') this.#begin(turn, record, next === 'commands');
    return record;
  }

  #begin(turn: string, record: TurnRecord, runsCommands: boolean): void {
    const span: Span = { runsCommands, startedAt: Date.now(), wrote: new Writes(), changes: [], rivals: new Set() };
    this.#acting.set(turn, { record, span });
  }

  async #recordOf(turn: string, mustExist = false): Promise<TurnRecord> {
    const record = (await this.site.store.recordOf(`turns/${turn}`)) as TurnRecord | undefined;
    if (!record && mustExist) throw kaosError('ENOENT', "The turn's earlier checkpoints are gone from their store.");
    return record ?? { changes: [] };
  }

  /** Takes over a turn that began under the first format. Who made the changes of a pair that was left open is not known. */
  async #adopt(turn: string, pairs: RequestOf<'list'>['pairs']): Promise<void> {
    const own = await this.#mark(Infinity, turn, 'nothing');
    const now = await this.#checkpoint(Infinity, () => []);
    const closed = await this.#changesOf(pairs.flatMap(({ before, after }) => (after ? { before, after } : [])));
    const open = pairs.find(({ after }) => !after);
    const later = open ? (await compare(this.site.store, open.before, now)).map(asShared) : own.changes;
    await new Addition(this.site.store).commit([
      { name: `turns/${turn}`, record: { changes: followedBy(closed, later) } },
    ]);
  }

  async #changesOf(pairs: { before: string; after: string }[]): Promise<Change[]> {
    let changes: Change[] = [];
    for (const { before, after } of pairs) changes = followedBy(changes, await compare(this.site.store, before, after));
    return changes;
  }

  async #undo(
    changes: Change[],
    mayUndo: (change: Change) => boolean,
    onPlan?: (steps: Step[]) => Promise<void>,
  ): Promise<Outcome> {
    // Commands may be running, and what the undo writes is not theirs.
    if (this.#acting.size > 0) await this.#checkpoint(Infinity, () => []).catch(unlessOffline);
    const outcome = await undo(
      {
        ...this.site,
        heal: async () => {
          await this.#distrustStore();
          await this.#checkpoint(Infinity, () => []).catch(unlessOffline);
        },
        isBusy: (path) => this.#around.runningWrites().find({ path }) !== undefined,
        onStep: ({ path }) => this.#acting.size > 0 && this.noteWrite(path, false),
      },
      changes,
      mayUndo,
      onPlan,
    );
    if (this.#acting.size > 0) await this.#checkpoint(Infinity, () => []).catch(unlessOffline);
    return outcome;
  }

  /** After the reply, since nobody waits for it and a failure loses nothing. */
  #tidy(): void {
    const { store } = this.site;
    this.#inTurn(async () => {
      const isDue = Date.now() - this.#sweptAt > DAY_MS;
      if (!isDue && store.packs <= MAX_PACKS) return;
      // A start of git holds the event loop, and with it the reply.
      await sleep(1, undefined);
      if (isDue) this.#sweptAt = Date.now();
      if ((isDue && (await store.sweep())) || store.packs > MAX_PACKS) await this.#collect([]);
    }).catch(() => {});
  }

  #collect(names: string[]): Promise<void> {
    const { store } = this.site;
    return store.collect(names, async (tags) => {
      const turns = tags.filter(({ name }) => name.startsWith('turns/')).map(({ record }) => record as TurnRecord);
      const ids = new Set(tags.map(({ checkpoint }) => checkpoint!));
      const buckets = new Set<string>();
      for (const id of ids) for (const hash of (await bucketsOf(store, id)) ?? []) buckets.add(hash);
      const changes = [...turns, ...Array.from(this.#acting.values(), ({ span }) => span)].flatMap(
        (each) => each.changes,
      );
      const versions = [
        ...(await versionsIn(store, [...buckets])).entries.map(([, version]) => version),
        ...changes.flatMap(({ before, after }) => [before, after]),
      ];
      return [...ids, ...buckets, ...versions.filter(isFile).map(hashOf)];
    });
  }
}

function unlessOffline(error: unknown): undefined {
  if (error instanceof KaosConnectionError) throw error;
}

function statusOf({ before, after }: Change): 'added' | 'changed' | 'deleted' {
  return !isFile(before) ? 'added' : isFile(after) ? 'changed' : 'deleted';
}

function uncoveredIn(changes: Change[]): string[] {
  return [...new Set(changes.filter(isUncovered).map(({ path }) => path))].sort().map(toText);
}

function resultOf(changes: Change[], restored: string[], skipped: string[]): UndoResult {
  return { restored: restored.map(toText), skipped: skipped.map(toText), uncovered: uncoveredIn(changes) };
}
