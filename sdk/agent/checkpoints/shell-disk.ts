// A disk for machines on which only commands can run, as over SSH.
import { concatBytes } from '../../kaos/bytes.ts';
import { isLink } from '../../kaos/file-modes.ts';
import { splitRecords, toBytes, toByteString } from './byte-paths.ts';
import type { Disk, Entry, Stat } from './disk.ts';
import type { ScriptOptions } from './script.ts';
import type { Addition } from './store.ts';
import { fileVersion, hashOf, isFile, isFolder, LINK_MODE, modeOf, type Version } from './versions.ts';

/** Only GNU's `stat` can print a NUL, so a record ends in two slashes, which no path has. Then BusyBox's form, and BSD's. */
const CHOOSE_STAT = `
case $(stat -c %.3Y . 2>/dev/null) in
  *[0-9].[0-9]*) export flag=-c format='%f %s %i %.6Y %.6Z %.6W %n//' ;;
  ?*) export flag=-c format='%f %s %i %Y %Z 0 %n//' ;;
  *) export flag=-f format='%Xp %z %i %Fm %Fc %FB %N//' ;;
esac
`;

const STAT = `${CHOOSE_STAT} xargs -0 stat "$flag" "$format" 2>/dev/null || true`;

// A folder that can be read is printed too, as itself.
const LIST = `${CHOOSE_STAT}
xargs -0 sh -c 'for path; do if [ -r "$path" ] && [ -x "$path" ] && [ ! -h "$path" ]; then printf "%s/.\\\\0" "$path"; fi; done' sh |
  xargs -0 sh -c '[ $# = 0 ] || find "$@" -maxdepth 1 -exec stat "$flag" "$format" {} +' sh 2>/dev/null || true
`;

// It prints each path that can be read, and then their hashes. Git gives up at a file that goes meanwhile.
const READ_FILES = `
xargs -0 sh -c 'for path; do [ -r "$path" ] || unreadable=1; done
  [ -z "$unreadable" ] || for path; do shift; if [ -r "$path" ]; then set -- "$@" "$path"; fi; done
  [ $# = 0 ] || { printf "%s\\\\0" "$@"; git hash-object $0 --no-filters -- "$@" && printf "\\\\0"; }' "$1"
`;

const READ_LINKS = `xargs -0 sh -c 'for path; do readlink -n "$path" || true; printf "\\\\0"; done' sh`;

// Its input is the path in printf's escapes, as an argument must be text, and then the content.
const REPLACE = `
from=$1 to=$2 mode=$3 staged=./$4
read -r escaped
path=$(printf "$escaped/") && path=\${path%/}
while [ "$path" != "\${path#*/}" ]; do
  folder=./\${path%%/*} path=\${path#*/}
  [ ! -h "$folder" ]
  [ -d "$folder" ] || { [ -n "$to" ] && mkdir "$folder" || [ -d "$folder" ]; }
  cd -P "$folder"
done
path=./$path
case $from:$to in
  folder:) exec rmdir "$path" ;;
  :folder) exec mkdir -m "$mode" "$path" ;;
  folder:folder) [ ! -h "$path" ]; [ -d "$path" ]; exec chmod "$mode" "$path" ;;
esac
trap 'rm -f "$staged"' EXIT
case $to in
  link) target=$(cat; echo /) && ln -s -- "\${target%/}" "$staged" ;;
  file) (umask 077 && cat >"$staged"); chmod "$mode" "$staged"; sync "$staged" 2>/dev/null || true ;;
esac
if [ -h "$path" ]; then present=$(readlink -n "$path" | git hash-object --stdin)
elif [ -e "$path" ]; then present=$(git hash-object --no-filters -- "$path")
else present=; fi
[ "$present" = "$from" ] || exit 0
# mv would follow a link to a folder.
if [ -z "$to" ] || [ -d "$path" ]; then rm -f "$path"; fi
[ -z "$to" ] || mv -f "$staged" "$path"
`;

type Run = (script: string, options: ScriptOptions) => Promise<Uint8Array>;

const records = (paths: string[]): Uint8Array => toBytes(paths.map((path) => `./${path}\0`).join(''));

const kindOf = (version: Version): string =>
  version && (isFolder(version) ? 'folder' : modeOf(version) === LINK_MODE ? 'link' : 'file');

function statsIn(output: Uint8Array): [path: string, stat: Stat][] {
  return Array.from(toByteString(output).matchAll(/((?:\S+ ){6})\.\/(.*?)\/\/\n/gs), ([, fields, path]) => {
    const [mode, size, ino, ...times] = fields!.split(' ');
    const [mtimeMs, ctimeMs, birthtimeMs] = times.map((seconds) => Math.max(1000 * Number(seconds) || 0, 0)) as [
      number,
      number,
      number,
    ];
    return [path!, { mode: parseInt(mode!, 16), size: Number(size), ino: Number(ino), mtimeMs, ctimeMs, birthtimeMs }];
  });
}

export async function hashBlob(content: Uint8Array): Promise<string> {
  const blob = concatBytes([toBytes(`blob ${content.length}\0`), content]);
  return Array.from(new Uint8Array(await crypto.subtle.digest('SHA-1', blob)), (byte) =>
    byte.toString(16).padStart(2, '0'),
  ).join('');
}

export function shellDisk(root: string, runInStore: Run): Disk {
  const run = (script: string, { args = [], input }: ScriptOptions, runner = runInStore): Promise<Uint8Array> =>
    runner(`cd -P "$1"; shift\n${script}`, { args: [root, ...args], input });

  async function readFiles(paths: string[], addition?: Addition): Promise<[string, string][]> {
    if (paths.length === 0) return [];
    if (addition) await addition.reserve(0);
    const options = { args: [addition ? '-w' : '--no-filters'], input: records(paths) };
    const hashes: [string, string][] = [];
    let named: string[] = [];
    for (const record of splitRecords(await run(READ_FILES, options, addition?.run.bind(addition)))) {
      if (record.startsWith('./')) named.push(record.slice(2));
      else {
        for (const [at, [hash]] of [...record.matchAll(/\w{40}/g)].entries()) hashes.push([named[at]!, hash]);
        named = [];
      }
    }
    return hashes;
  }

  async function readLinks(paths: string[], addition?: Addition): Promise<[string, string][]> {
    const targets = paths.length === 0 ? [] : splitRecords(await run(READ_LINKS, { input: records(paths) }));
    const hashes: [string, string][] = [];
    for (const [at, target] of targets.entries()) {
      if (target) hashes.push([paths[at]!, await (addition?.add(toBytes(target)) ?? hashBlob(toBytes(target)))]);
    }
    return hashes;
  }

  return {
    hash: hashBlob,
    now: async () => 1000 * parseFloat(toByteString(await runInStore('date +%s.%N', {}))),

    async *list(folders) {
      const listings = new Map<string, Entry[]>();
      const input = toBytes(folders.map(({ path }) => `./${path || '.'}\0`).join(''));
      for (const [path, stat] of statsIn(await run(LIST, { input }))) {
        const [, folder, name] = /^(.*)\/\.(?:\/([^/]+))?$/s.exec(path)!;
        if (name === undefined) listings.set(folder!, []);
        else listings.get(folder!)?.push({ name, stat });
      }
      yield* folders.map(({ path }) => listings.get(path || '.'));
    },

    async stat(paths) {
      const stats = new Map(paths.length === 0 ? [] : statsIn(await run(STAT, { input: records(paths) })));
      return paths.map((path) => stats.get(path));
    },

    async read(files, addition) {
      const pathsOf = (links: boolean): string[] =>
        files.filter(({ stat }) => isLink(stat.mode) === links).map(({ path }) => path);
      const hashes = new Map([
        ...(await readFiles(pathsOf(false), addition)),
        ...(await readLinks(pathsOf(true), addition)),
      ]);
      return files.map(({ path, stat }) => (hashes.has(path) ? fileVersion(stat.mode, hashes.get(path)!) : undefined));
    },

    async replace({ path, from = '', to = '', content = new Uint8Array(), isBusy }) {
      if (isBusy()) return;
      const mode = (modeOf(to) & 0o7777).toString(8);
      const escaped = Array.from(toBytes(path), (byte) => `\\${byte.toString(8)}`).join('');
      const input = concatBytes([toBytes(`${escaped}\n`), content]);
      await run(REPLACE, {
        args: [isFile(from) ? hashOf(from) : kindOf(from), kindOf(to), mode, `.kaos-${crypto.randomUUID()}.tmp`],
        input,
      });
    },
  };
}
