// Two turns, a client, an editor, undos, redos, crashes and full disks, in a seeded order. Set KAOS_TEST_SEEDS for more.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { localDisk } from '../../../agent-daemon/backends/local/disk/disk.ts';
import { CheckpointService } from '../../../sdk/agent/checkpoints/service.ts';
import { kaosError } from '../../../sdk/kaos/errors.ts';
import { fillableDisk, onStaging, project, treeOf } from './support.ts';

const SEEDS = Number(process.env.KAOS_TEST_SEEDS ?? 4);
/** Only those in a folder are watched. */
const PATHS = ['a', 'b', 'in/c', 'in/d', 'in/e'];
const step = fc.record({
  kind: fc.constantFrom(...'call call call call call end end tool client editor undo undo undo redo crash'.split(' ')),
  turn: fc.nat(1),
  path: fc.constantFrom(...PATHS),
  deletes: fc.constantFrom(false, false, false, false, true),
  pick: fc.nat(),
  fault: fc.constantFrom('none', 'none', 'none', 'crash', 'full', 'save', 'full store'),
});

test.each(Array.from({ length: SEEDS }, (_, seed) => seed))(
  'no version is lost, and reports are true, seed %d',
  async (seed) => {
    const storeDisk = fillableDisk();
    const { dir, kaos } = await project({ env: storeDisk.env, files: { in: null } });
    const read = (path) => treeOf(dir)[path]?.slice('644 '.length);
    /** Who wrote each content that there has been. */
    const versions = new Map<string, { by: string }>();
    /** Who last changed each path. */
    const lastBy = new Map<string, string>();
    function write(path, by, deletes = false) {
      const content = `${versions.size} by ${by}\n`.repeat(300);
      versions.set(content, { by });
      if (!deletes || read(path) !== undefined) lastBy.set(path, by);
      if (deletes) rmSync(join(dir, path), { force: true });
      else writeFileSync(join(dir, path), content, { mode: 0o644 });
    }
    for (const path of PATHS.slice(1)) write(path, 'the user');

    let replacementsLeft = Infinity;
    let service;
    const restart = () => {
      const disk = localDisk(dir);
      const replace = (replacement) =>
        replacementsLeft-- > 0 ? disk.replace(replacement) : Promise.reject(kaosError('ECONNLOST', 'crash'));
      service = new CheckpointService(kaos, { openDisk: async () => ({ ...disk, replace }) });
    };
    restart();
    const ask = (request) => service.serve(dir, JSON.stringify(request));

    let count = 0;
    const newTurn = () => ({ id: `turn${count++}`, runs: false, isUnsure: false, hasActed: false });
    const turns = [newTurn(), newTurn()];
    const ended: any[] = [];
    async function mark(turn, next) {
      await ask({ do: 'mark', turn: turn.id, next, isUnsure: turn.isUnsure });
      Object.assign(turn, { runs: next === 'commands', isUnsure: false, hasActed: true });
    }
    async function end(at) {
      const { id, isUnsure, hasActed } = turns[at]!;
      if (!hasActed) return;
      ended.push({
        id,
        ...(await ask({ do: 'list', turn: id, pairs: [], isUnsure, maxFiles: 99, maxPatchChars: 1e6 })),
      });
      turns[at] = newTurn();
    }

    /** What each undo took off the disk, and what it left there. */
    const displaced: any[] = [];
    async function revert({ path, pick, fault }, isRedo) {
      const turn = ended.at(-1 - (pick % Math.min(ended.length, 3)));
      const paths = !isRedo && pick % 4 === 0 ? [path] : undefined;
      const [before, authors] = [treeOf(dir), new Map(lastBy)];
      let isSaved = false;
      const stop = onStaging(async () => {
        if (fault === 'full') return 'ENOSPC';
        if (fault !== 'save' || isSaved) return undefined;
        isSaved = true;
        write(path, 'the user');
        before[path] = treeOf(dir)[path];
        authors.set(path, 'the user');
        await service.noteCall({ paths: [join(dir, path)], isTree: false });
      });
      if (fault === 'crash') replacementsLeft = pick % 2;
      if (fault === 'full store') storeDisk.fill(0);
      const report = await ask({ do: 'revert', of: turn.id, isRedo, paths }).catch((error) => {
        if (fault !== 'crash' && fault !== 'full store') throw error;
      });
      stop();
      storeDisk.free();
      replacementsLeft = Infinity;
      if (fault === 'crash') restart();

      const after = treeOf(dir);
      const changed = PATHS.filter((each) => before[each] !== after[each]);
      for (const each of changed) {
        lastBy.set(each, 'an undo');
        if (isRedo) continue;
        displaced.push({ turn: turn.id, path: each, gone: before[each], left: after[each] });
        // Unnamed, an undo takes away only its turn's work.
        const author = before[each] ? versions.get(before[each].slice(4))!.by : authors.get(each);
        if (!paths && author !== 'an undo' && before[each]) expect(author).toBe(turn.id);
      }
      if (!report) return;
      expect(report.restored).toEqual(expect.arrayContaining(changed));
      if (isRedo) return;
      const edits = turn.edits.filter((edit) => !paths || edit.path === path);
      // A patch shows the first line of each side.
      const isAtStart = ({ path: each, status, patch }) =>
        status === 'added' ? !(each in after) : patch.includes(`\n-${read(each)?.split('\n')[0]}\n`);
      const names = [...new Set<string>(edits.map((edit) => edit.path))];
      expect(report.restored).toEqual(
        names.filter((name) => edits.some((edit) => edit.path === name && isAtStart(edit))),
      );
      expect(report.skipped).toEqual(names.filter((name) => !isAtStart(edits.find((edit) => edit.path === name))));
    }

    for (const action of await fc.sample(step, { seed, numRuns: 45 })) {
      const { kind, path, deletes, fault, pick } = action;
      const turn = turns[action.turn]!;
      if (kind === 'call') {
        if (fault === 'full store') storeDisk.fill(0);
        const hasBegun = await mark(turn, 'commands').then(
          () => true,
          () => false,
        );
        storeDisk.free();
        if (!hasBegun) {
          Object.assign(turn, { isUnsure: true, runs: false });
          continue;
        }
        write(path, turn.id, deletes);
        write(PATHS[pick % PATHS.length], turn.id);
        if (pick % 3 > 0) await mark(turn, 'nothing');
      } else if (kind === 'tool') {
        if (!turn.hasActed || turn.isUnsure || turn.runs) await mark(turn, 'writes');
        const call = { paths: [join(dir, path)], isTree: false };
        await ask({ do: 'claim', turn: turn.id, ...call, onlyWrites: true });
        write(path, turn.id);
        await service.noteCall(call);
        await mark(turn, 'nothing');
      } else if (kind === 'client') {
        write(path, 'the user', deletes);
        await service.noteCall({ paths: [join(dir, path)], isTree: deletes });
      } else if (kind === 'editor') {
        // Nothing can tell an editor from a command that runs.
        write(path, turns.find(({ runs }) => runs)?.id ?? 'the user', deletes);
      } else if (kind === 'end') await end(action.turn);
      else if (kind === 'crash') restart();
      else if (ended.length > 0) await revert(action, kind === 'redo');

      for (const [name, entry] of Object.entries<string>(treeOf(dir)).filter(([each]) => each !== 'in')) {
        expect([PATHS.includes(name), versions.has(entry.slice(4))]).toEqual([true, true]);
      }
    }

    await end(0);
    await end(1);
    await revert({ path: 'a', pick: 1, fault: 'none' }, false);
    await ask({ do: 'forget', turns: [] });
    restart();
    for (const { turn, path, gone, left } of displaced) {
      rmSync(join(dir, path), { force: true });
      if (left) writeFileSync(join(dir, path), left.slice(4), { mode: 0o644 });
      await ask({ do: 'revert', of: turn, isRedo: true, paths: [path] });
      expect(treeOf(dir)[path]).toBe(gone);
    }
    expect(displaced.length).toBeGreaterThan(0);
  },
);
