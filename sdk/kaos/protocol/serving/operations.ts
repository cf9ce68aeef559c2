// How the daemon serves each operation. The client takes its types from here, and none of the code.
import { isRecord } from '../../../shared/options.ts';
import { groupsOf } from '../../../shared/pool.ts';
import { COUNT, ENV, FLAG, integer, oneOf, PATH, PORT, type Rule, type Rules, STRING } from '../../arguments.ts';
import type { OpenFile, PacedRead } from '../../backend.ts';
import { kaosError, unsupported } from '../../errors.ts';
import type { Abortable, Env, KaosProcess, SpawnOptions } from '../../kaos.ts';
import { MAX_BULK_FILE_BYTES, VERSIONS_PER_CALL } from '../../limits.ts';
import { extended, listOf, OPERATIONS, PATHS, primitive, type Signature, SIZE } from '../../operations.ts';
import { joinContents, lengthsOf, receiveContents, totalOf } from '../bulk.ts';
import { jsonLines } from './json-lines.ts';
import { ItemsMeter } from './output-meter.ts';
import { PREVIEW_TTL, type VisitReply } from './services.ts';
import { serveDial } from './serve-dial.ts';
import { serveRun } from './serve-run.ts';
import type { ServedCall } from './served-call.ts';

const ENTRIES_PER_BATCH = 1000;
/** An estimate of the memory behind one entry of a listing. */
const ENTRY_BYTES = 100;

type Values<Table> = { [Name in keyof Table]: Table[Name] extends Rule<infer Value> ? Value : never };
type Args<Takes extends Signature> = Values<Takes['args']> & Partial<Values<Takes['options']>>;

export interface ServedOperation<Given = Record<string, unknown>, Result = unknown> {
  /** On the wire, arguments and options are one object. */
  rules: Rules;
  required: Rules;
  /** It counts toward the cap on streams. */
  streams?: boolean;
  /** The streams that it gives with `call.output` are the lanes of the reply, in order. */
  run(args: Given, call: ServedCall): Promise<Result> | Result;
}

function operation<Takes extends Signature, Result>(
  { args, options }: Takes,
  run: (args: Args<Takes>, call: ServedCall) => Promise<Result> | Result,
): ServedOperation<Args<Takes>, Result> {
  return { rules: { ...options, ...args }, required: args, run };
}

const streaming: typeof operation = (takes, run) => ({ ...operation(takes, run), streams: true });

/** JSON has no undefined, so null unsets. */
const toEnv = (sent: Record<string, unknown> = {}): Env =>
  Object.fromEntries(Object.entries(sent).map(([name, value]) => [name, (value as string | null) ?? undefined]));

const env: Rule<Record<string, string | null>> = [ENV[0], (value) => isRecord(value) && ENV[1](toEnv(value))];
const paths: Rule<string[]> = [
  `${PATHS[0]}, and at most ${VERSIONS_PER_CALL}`,
  (value) => PATHS[1](value) && (value as string[]).length <= VERSIONS_PER_CALL,
];
const FILE_SIZE = integer(0, MAX_BULK_FILE_BYTES);
const sizes = listOf<number | null>([`null or ${FILE_SIZE[0]}`, (value) => value === null || FILE_SIZE[1](value)]);
const headers: Rule<Record<string, string>> = [
  'a record of strings',
  (value) => isRecord(value) && Object.values(value).every(STRING[1]),
];
const origin: Rule<string> = ['a URL', (value) => typeof value === 'string' && URL.canParse(value)];
/** The number of the `spawn` or `attach` call that gave the process. */
const handle = COUNT;

async function sendFile(
  open: (options: Abortable & PacedRead) => Promise<OpenFile>,
  call: ServedCall,
  versioned = false,
): Promise<{ size: number; offset: number }> {
  const meter = call.fileMeter();
  const { size, offset, bytes, version } = await open({ signal: call.signal, wantedBytes: meter.wantedBytes });
  meter.sizeBytes = size;
  const sent = call.output(bytes, meter);
  if (versioned) sendLater(sent, version!, call);
  return { size, offset };
}

function sendBatches(batches: AsyncIterable<unknown[]> | Iterable<unknown[]>, call: ServedCall): void {
  void call.output(jsonLines(batches), new ItemsMeter(call.budget));
}

function sendList(items: unknown[], call: ServedCall): void {
  sendBatches(groupsOf(items, ENTRIES_PER_BATCH), call);
}

/** A stream of one value, which is asked for once `before` has settled. */
function sendLater(before: Promise<unknown>, value: () => unknown, call: ServedCall): void {
  sendBatches(
    (async function* () {
      await before;
      yield [await value()];
    })(),
    call,
  );
}

function sendReply({ body, ...head }: VisitReply, call: ServedCall): Omit<VisitReply, 'body'> {
  void call.output(body);
  return head;
}

function sendProcess(
  process: KaosProcess,
  options: SpawnOptions,
  call: ServedCall,
): Pick<KaosProcess, 'pid' | 'id' | 'offset' | 'screenBytes'> & { handle: number } {
  call.processes.hold(call, process, options);
  void call.output(process.stdout);
  void call.output(process.stderr);
  // The exit has a lane of its own, so that it never waits for a reader of the output.
  sendLater(process.wait(), () => ({ exitCode: process.exitCode, exitSignal: process.exitSignal }), call);
  const { pid, id, offset, screenBytes } = process;
  return { pid, handle: call.id, id, offset, screenBytes };
}

export const operations = {
  // These three end too soon for a signal to be worth its cost.
  stat: operation(OPERATIONS.stat, ({ path, ...options }, { backend }) => backend.stat(path, options)),
  realpath: operation(OPERATIONS.realpath, ({ path }, { backend }) => backend.realpath(path, {})),
  readlink: operation(OPERATIONS.readlink, ({ path }, { backend }) => backend.readlink(path, {})),
  listDir: streaming(OPERATIONS.listDir, async ({ path, stats }, call) => {
    const entries = await call.backend.listDir(path, { stats, signal: call.signal });
    call.hold(entries.length * ENTRY_BYTES);
    sendList(entries, call);
  }),
  read: streaming(extended(OPERATIONS.read, { versioned: FLAG }), ({ path, ...options }, call) =>
    sendFile((pacing) => call.backend.read(path, { ...options, ...pacing }), call, options.versioned),
  ),
  readLines: streaming(extended(OPERATIONS.readLines, { utf16: FLAG }), ({ path, ...options }, call) =>
    sendFile((pacing) => call.backend.readLines(path, { ...options, ...pacing }), call),
  ),
  versions: operation(extended(OPERATIONS.versions, {}, { paths }), ({ paths }, { backend, signal }) =>
    primitive(backend, 'versions')(paths, { signal }),
  ),

  listDirs: streaming(extended(OPERATIONS.listDirs, {}, { paths }), async ({ paths, versioned }, call) => {
    const listings = await primitive(call.backend, 'listDirs')(paths, { versioned, signal: call.signal });
    const entries = listings.flatMap((listing) => listing ?? []);
    call.hold(entries.length * 2 * ENTRY_BYTES);
    sendList(entries, call);
    return lengthsOf(listings);
  }),
  readFiles: streaming(extended(OPERATIONS.readFiles, {}, { paths }), async ({ paths }, call) => {
    call.hold(paths.length * MAX_BULK_FILE_BYTES);
    const contents = await primitive(call.backend, 'readFiles')(paths, { signal: call.signal });
    void call.output(joinContents(contents));
    return lengthsOf(contents);
  }),
  createEntries: streaming(extended(OPERATIONS.createEntries, {}, { paths, sizes }), async (args, call) => {
    const { paths, modes, sizes } = args;
    if (modes.length !== paths.length || sizes.length !== paths.length) {
      throw kaosError('EINVAL', 'paths, modes and sizes must be equally long');
    }
    call.hold(totalOf(sizes));
    const contents = await receiveContents(call.input(), sizes);
    return primitive(call.backend, 'createEntries')(paths, modes, contents, { signal: call.signal });
  }),

  write: streaming(OPERATIONS.write, ({ path, ...options }, call) =>
    call.backend.write(path, call.input().toStream(), { ...options, signal: call.signal }),
  ),
  mkdir: operation(OPERATIONS.mkdir, ({ path, ...options }, { backend, signal }) =>
    backend.mkdir(path, { ...options, signal }),
  ),
  remove: operation(OPERATIONS.remove, ({ path, recursive }, { backend, signal }) =>
    backend.remove(path, { recursive, signal }),
  ),
  rename: operation(OPERATIONS.rename, ({ from, to, overwrite }, { backend, signal }) =>
    backend.rename(from, to, { overwrite, signal }),
  ),
  chmod: operation(OPERATIONS.chmod, ({ path, mode }, { backend, signal }) => backend.chmod(path, mode, { signal })),
  symlink: operation(OPERATIONS.symlink, ({ target, path }, { backend, signal }) =>
    backend.symlink(target, path, { signal }),
  ),

  glob: streaming(extended(OPERATIONS.glob, { cwd: PATH }), ({ path, pattern, ...options }, call) =>
    sendBatches(call.backend.glob(path, pattern, { ...options, signal: call.signal }), call),
  ),
  grep: streaming(extended(OPERATIONS.grep, { cwd: PATH }), ({ path, pattern, ...options }, call) => {
    call.claim('processes');
    sendBatches(call.backend.grep(path, pattern, { ...options, signal: call.signal }), call);
  }),
  watch: streaming(OPERATIONS.watch, async ({ path, recursive }, call) => {
    call.claim('watches');
    sendBatches(await call.backend.watch(path, { recursive, signal: call.signal }), call);
  }),

  run: streaming(extended(OPERATIONS.run, { env, hasInput: FLAG, readsEarly: FLAG }, { cwd: PATH }), (args, call) =>
    serveRun({ ...args, env: toEnv(args.env) }, call),
  ),
  spawn: streaming(extended(OPERATIONS.spawn, { env }, { cwd: PATH }), async ({ args, ...sent }, call) => {
    call.claim('processes');
    const options = { ...sent, env: toEnv(sent.env) };
    // A named process outlives its client from the first moment. One that is no longer wanted is killed by the client.
    const signal = options.name === undefined ? call.signal : undefined;
    const process = await call.backend.spawn(args, { ...options, signal });
    return sendProcess(process, options, call);
  }),
  attach: streaming(OPERATIONS.attach, async ({ name, ...options }, call) => {
    call.claim('processes');
    return sendProcess(await call.backend.attach(name, { ...options, signal: call.signal }), { name }, call);
  }),
  processes: streaming(OPERATIONS.processes, async (_, call) =>
    sendList(await call.backend.processes({ signal: call.signal }), call),
  ),
  forget: operation(OPERATIONS.forget, ({ name, id }, { backend, signal }) =>
    primitive(backend, 'forget')(name, { id, signal }),
  ),
  kill: operation({ args: { handle }, options: { signal: STRING } }, ({ handle, signal }, { processes }) =>
    processes.control(handle)?.kill(signal),
  ),
  resize: operation({ args: { handle, ...SIZE }, options: {} }, ({ handle, cols, rows }, { processes }) =>
    processes.control(handle)?.resize(cols, rows),
  ),
  dispose: operation({ args: { handle }, options: {} }, ({ handle }, { processes }) => processes.dispose(handle)),

  workspace: operation(OPERATIONS.workspace, ({ action, name, ...options }, { backend }) =>
    primitive(backend, 'workspace')(action, name, options),
  ),

  dial: streaming(OPERATIONS.dial, serveDial),
  ports: streaming(OPERATIONS.ports, async (_, call) => {
    call.claim('processes');
    sendList(await primitive(call.backend, 'ports')({ signal: call.signal }), call);
  }),

  allowNet: operation(OPERATIONS.allowNet, ({ hosts }, { backend, signal }) =>
    primitive(backend, 'allowNet')(hosts, { signal }),
  ),
  checkpoints: streaming(OPERATIONS.checkpoints, ({ path, request }, call) =>
    sendBatches(primitive(call.backend, 'checkpoints')(path, request, { signal: call.signal }), call),
  ),

  reserve: streaming({ args: {}, options: { wait: FLAG } }, async ({ wait }, call) => {
    const news = await call.backend.reserve?.({ wait, signal: call.signal });
    // A stream that never ends keeps the call open until it is cancelled.
    void call.output(new ReadableStream());
    return news;
  }),
  pool: operation({ args: { action: oneOf('list', 'end') }, options: {} }, ({ action }, { backend }) => {
    if (!backend.pool) throw unsupported('pool');
    return backend.pool(action);
  }),

  admin: operation(
    {
      args: { action: oneOf('list', 'revoke', 'check', 'delete') },
      options: { subject: STRING, at: COUNT, root: STRING },
    },
    (order, { services }) => services.admin(order),
  ),
  openPreview: operation({ args: { port: PORT }, options: { ttlSeconds: PREVIEW_TTL } }, (order, { services }) =>
    services.openPreview(order),
  ),
  visit: streaming(
    { args: { origin, method: STRING, path: STRING, headers }, options: { hasBody: FLAG } },
    async ({ hasBody, ...visit }, call) =>
      sendReply(await call.services.visit(visit, hasBody ? call.input() : undefined, call.signal), call),
  ),
  mcp: streaming({ args: { headers }, options: {} }, async ({ headers }, call) =>
    sendReply(await call.services.mcp(headers, call.input(), call.signal), call),
  ),
};

export type OperationName = keyof typeof operations;
export type ArgsOf<Name extends OperationName> = Parameters<(typeof operations)[Name]['run']>[0];
export type ResultOf<Name extends OperationName> = Awaited<ReturnType<(typeof operations)[Name]['run']>>;
