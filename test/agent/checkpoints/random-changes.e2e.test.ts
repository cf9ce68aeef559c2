// Set KAOS_TEST_SEEDS for a longer run.
import * as fs from 'node:fs';
import * as fc from 'fast-check';
import { codingTools } from 'kaos-sdk/agent';
import { expect, test } from 'vitest';
import { COMMIT, project, treeOf, trustingService } from './support.ts';

const SEEDS = Number(process.env.KAOS_TEST_SEEDS ?? 2);

const NAMES = [
  'a',
  'b',
  'c.txt',
  '-',
  '-rf',
  'a b',
  '*',
  ':(top)a',
  'line\nbreak',
  '"q\\',
  "it's",
  'gr\xc3\xb6\xc3\x9fe',
  'l\xe4tin',
];
const TEXTS = [
  '',
  'one\n',
  'two\n',
  'one\r\ntwo\r\n',
  'mixed\r\nends\n\r',
  '\xef\xbb\xbfbom',
  '$Id: x $\n',
  '\0\xff\x80\r\n',
];
const path = fc
  .array(fc.constantFrom(...NAMES, 'a', 'a', 'b', 'b'), { minLength: 1, maxLength: 3 })
  .map((names) => names.join('/'));
const change = fc.record({
  kind: fc.constantFrom('write', 'write', 'rewrite', 'tool', 'remove', 'rename', 'chmod', 'link', 'mkdir', 'replace'),
  path,
  pick: fc.nat(),
  text: fc.constantFrom(...TEXTS),
  mode: fc.constantFrom(0o600, 0o644, 0o755, 0o700, 0o664, 0o744),
});
const changes = (minLength, maxLength) => fc.array(change, { minLength, maxLength });

/** Every setting and attribute by which git would change a file's bytes, or overlook a change. */
const MEDDLING = {
  home: {
    '.gitconfig': `[core]\nautocrlf=true\nfileMode=false\nsymlinks=false\nignoreCase=true\ntrustctime=false\nignoreStat=true
      [filter "upper"]\nclean=tr a-z A-Z\nsmudge=tr A-Z a-z\n[diff]\nnoprefix=true\nexternal=false\n[color]\nui=always\n`,
    '.config/git/attributes': '* ident\n',
  },
  files: { '.gitattributes': '* text eol=crlf filter=upper\nutf16 working-tree-encoding=UTF-16\n' },
};
const REPOSITORY = `git init -q && echo 1 >kept && ${COMMIT}
  echo 2 >kept && git -c user.name=test -c user.email=test@localhost stash -q && echo 3 >kept && git add kept`;
const SETTINGS = {
  'a repository': { setUp: REPOSITORY },
  'a repository with meddling settings': { ...MEDDLING, setUp: REPOSITORY },
  'no repository': MEDDLING,
  'a repository that only commands reach': { setUp: REPOSITORY, byCommands: true },
  'a worktree': { setUp: `${REPOSITORY} && git worktree add -q ../tree`, inside: '../tree' },
  "a repository's subfolder": { setUp: `${REPOSITORY} && mkdir -p 'su b/c'`, inside: 'su b/c' },
};

async function apply({ dir, kaos }, { kind, path, pick, text, mode }) {
  const at = (name) => Buffer.concat([Buffer.from(`${dir}/`), Buffer.from(name, 'latin1')]);
  const tree = treeOf(dir);
  const paths = Object.keys(tree).filter((name) => !name.startsWith('.git'));
  const old = paths[pick % paths.length] ?? path;
  const isFile = /^\d/.test(tree[old]);
  const parent = path.replace(/\/?[^/]*$/, '');
  // Links point at nothing, so no change goes through one.
  const actions = {
    write: () => fs.writeFileSync(at(path), text, { encoding: 'latin1', mode }),
    rewrite: () => isFile && fs.writeFileSync(at(old), text, 'latin1'),
    tool: () =>
      toolNamed('write').run(
        { path: `${dir}/by tool/${pick % 3}`, content: text },
        { kaos, signal: new AbortController().signal },
      ),
    remove: () => fs.rmSync(at(old), { recursive: true }),
    rename: () => fs.renameSync(at(old), at(path)),
    chmod: () => /^(\d|folder)/.test(tree[old]) && fs.chmodSync(at(old), isFile ? mode : mode | 0o700),
    link: () => fs.symlinkSync(`no/where-${pick % 3}`, at(path)),
    mkdir: () => fs.mkdirSync(at(path), { recursive: true }),
    replace() {
      fs.rmSync(at(old), { recursive: true });
      if (isFile) fs.mkdirSync(at(old));
      fs.writeFileSync(at(isFile ? `${old}/in` : old), text, 'latin1');
    },
  };
  try {
    if (kind === 'write') fs.mkdirSync(at(parent), { recursive: true });
    await actions[kind]();
  } catch (error: any) {
    if (!['ENOENT', 'ENOTDIR', 'EISDIR', 'EEXIST', 'ENOTEMPTY', 'EINVAL'].includes(error.code)) throw error;
  }
}

const toolNamed = (name) => codingTools().find((tool) => tool.name === name)!;
const differing = (a, b) => Object.keys({ ...a, ...b }).filter((path) => a[path] !== b[path]);
const filesOf = (tree) =>
  Object.fromEntries(Object.entries(tree).filter(([, entry]) => !(entry as string).startsWith('folder')));
const asText = (paths) => paths.map((path) => Buffer.from(path, 'latin1').toString()).sort();
const areNested = (a, b) => `${a}/`.startsWith(`${b}/`) || `${b}/`.startsWith(`${a}/`);

const CASES = Object.keys(SETTINGS).flatMap((setting, row) =>
  Array.from({ length: SEEDS }, (_, column) => [setting, 1000 * row + column] as const),
);

test.each(CASES)('undo gives back the tree and keeps later changes, in %s, seed %d', async (setting, seed) => {
  const workspace = await project(SETTINGS[setting]);
  const { dir, checkpoints, sh } = workspace;
  const [[history, turn, later]] = await fc.sample(fc.tuple(changes(15, 25), changes(8, 16), changes(1, 5)), {
    seed,
    numRuns: 1,
  });
  const stateOfGit = () =>
    sh(`git rev-parse 2>/dev/null || exit 0
      git --no-optional-locks status --porcelain -uall; git stash list; git for-each-ref
      cd "$(git rev-parse --git-common-dir)" && find . -type f -exec cksum {} + | sort`);
  async function checkpointAfter(list) {
    for (const step of list) await apply(workspace, step);
    return [await checkpoints.take(), treeOf(dir)] as const;
  }

  const [before, treeBefore] = await checkpointAfter(history);
  const gitBefore = stateOfGit();
  const [after, treeAfter] = await checkpointAfter(turn);
  const changed = differing(filesOf(treeBefore), filesOf(treeAfter));
  expect((await checkpoints.diff(before, after)).map(({ path }) => path).sort()).toEqual(asText(changed));

  expect(await checkpoints.undo(before, after)).toEqual({ restored: expect.any(Array), skipped: [], uncovered: [] });
  expect(treeOf(dir)).toEqual(treeBefore);
  expect(await checkpoints.take()).toBe(before);
  expect(stateOfGit()).toBe(gitBefore);

  // An undo the other way does the turn again. This time the user works on before it is undone.
  await checkpoints.undo(after, before);
  expect(treeOf(dir)).toEqual(treeAfter);
  for (const step of later) await apply(workspace, step);
  const treeOfUser = treeOf(dir);
  const byUser = differing(treeAfter, treeOfUser);
  const { restored, skipped } = await checkpoints.undo(before, after);

  const tree = treeOf(dir);
  const isBack = (path) => filesOf(tree)[path] === filesOf(treeBefore)[path] && tree[path] !== treeOfUser[path];
  const isAsLeft = (path) => filesOf(treeOfUser)[path] === filesOf(treeAfter)[path];
  expect(restored.toSorted()).toEqual(asText(changed.filter(isBack)));
  expect(skipped.toSorted()).toEqual(asText(changed.filter((path) => !isBack(path))));
  const isBlocked = (path) => !isBack(path) && byUser.some((own) => areNested(own, path));
  // A file that cannot get its old name back keeps its new one.
  const isStranded = (path) =>
    !(path in treeBefore) &&
    changed.some((old) => isBlocked(old) && treeBefore[old]?.slice(4) === treeAfter[path].slice(4));
  expect(changed.filter((path) => !isBack(path) && !isBlocked(path) && !isStranded(path))).toEqual([]);
  expect(differing(filesOf(treeOfUser), filesOf(tree)).sort()).toEqual(changed.filter(isBack).filter(isAsLeft).sort());
  expect(byUser.filter((path) => path in treeOfUser && tree[path] !== treeOfUser[path])).toEqual([]);
});

test.each(Array.from({ length: 4 * SEEDS }, (_, seed) => seed))(
  'a turn of many commands lists all that they did, seed %d',
  async (seed) => {
    const workspace = await project();
    const { dir } = workspace;
    const { ask, time } = trustingService(workspace);
    const commands = fc.array(changes(1, 3), { minLength: 20, maxLength: 20 });
    const [[history, turn]] = await fc.sample(fc.tuple(changes(30, 40), commands), { seed, numRuns: 1 });
    for (const step of history) await apply(workspace, step);
    const treeBefore = treeOf(dir);
    for (const command of turn) {
      await ask({ do: 'mark', turn: 't', next: 'commands' });
      for (const step of command) await apply(workspace, step);
      if (command[0].pick % 4 === 0) time.later();
      await ask({ do: 'mark', turn: 't', next: 'nothing' });
    }
    const { edits } = await ask({ do: 'list', turn: 't', pairs: [], maxFiles: 999, maxPatchChars: 0 });
    expect(edits.filter(({ shared }) => shared)).toEqual([]);
    expect(edits.map(({ path }) => path).sort()).toEqual(asText(differing(filesOf(treeBefore), filesOf(treeOf(dir)))));
    await ask({ do: 'revert', of: 't', isRedo: false });
    expect(treeOf(dir)).toEqual(treeBefore);
  },
);
