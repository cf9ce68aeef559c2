// A daemon's named processes and sandboxes, as backends that reach them in DIR's holder.
import { randomUUID } from 'node:crypto';
import type { Backend } from '../../../sdk/kaos/backend.ts';
import { closedError, hasCode, kaosError } from '../../../sdk/kaos/errors.ts';
import { remoteBackend } from '../../../sdk/kaos/remote/remote-backend.ts';
import { abortable } from '../../../sdk/shared/abort.ts';
import { oneAtATime } from '../../../sdk/shared/pool.ts';
import { childEnvironment } from '../../backends/local/host.ts';
import { type ByteStream, StreamConnection } from '../../backends/stdio/stream-connection.ts';
import type { SandboxSpec } from '../sandbox/plan.ts';
import { answerOf, connectToHolder, type HolderLink, joinHolder, type Member } from './link.ts';
import { holderFolder, type Joining, sendLine, VERSION } from './socket.ts';

/** A heavy build can keep the holder from answering for long. Its death shows at once. */
const PING_WITHIN_MS = 120_000;
const IDLE_MS = 10 * 60_000;

/** What becomes of named processes when the daemon has gone. */
export interface Keeping {
  /** How long they wait for the next daemon. With `Infinity`, the daemon does not serve without a holder. */
  waitMs: number;
  /** Aborted by Ctrl-C, which takes away a wait that is not infinite. */
  interrupted?: AbortSignal;
}

type HolderOptions = Member & Keeping & Pick<Joining, 'onMachine'>;

export class HolderClient {
  readonly #options: HolderOptions;
  readonly #joining: Joining;
  readonly #inTurn = oneAtATime();
  /** One for the machine, and one for each sandbox, by the token that opens it. */
  readonly #connections = new Map<string, { connection: StreamConnection; usedAt: number }>();
  #link: HolderLink | undefined;
  #state: 'open' | 'unusable' | 'closed' = 'open';

  constructor(options: HolderOptions) {
    const { onMachine, waitMs } = options;
    this.#options = options;
    this.#joining = { onMachine, version: VERSION, id: randomUUID(), waitMs: waitMs === Infinity ? null : waitMs };
  }

  /** Takes over what the last daemon has left. A holder that is not required starts only when it is needed. */
  async open(): Promise<void> {
    await this.#join(this.#joining.waitMs === null);
  }

  /** `local` with its named processes in the holder. */
  machine(local: Required<Backend>): Required<Backend> {
    // Without a holder there are no named processes, which the local table answers too.
    const table = async (mayStart: boolean, signal?: AbortSignal): Promise<Required<Backend>> => {
      const connection = await this.connect(null, mayStart, signal);
      return connection ? remoteBackend(connection) : local;
    };
    return {
      ...local,
      spawn: async (args, options) => {
        const backend = options.name === undefined ? local : await table(true, options.signal);
        if (backend === local) return local.spawn(args, options);
        // What the caller unsets stays named, or the holder would put its own default locale back.
        const env = { ...options.env, ...(await childEnvironment(process.env, options)) };
        return backend.spawn(args, { ...options, env });
      },
      processes: async (options) => (await table(false, options.signal)).processes(options),
      attach: async (name, options) => (await table(false, options.signal)).attach(name, options),
      forget: async (name, options) => (await table(false, options.signal)).forget(name, options),
    };
  }

  /** The open connection to a sandbox, or for null to the machine. Undefined without a holder. */
  async connect(
    spec: SandboxSpec | null,
    mayStart: boolean,
    signal?: AbortSignal,
  ): Promise<StreamConnection | undefined> {
    if (!(await this.#join(mayStart, signal))) return undefined;
    if (spec) await abortable(this.#link?.sendPlan(), signal);
    const token = `${this.#joining.id} ${JSON.stringify(spec)}`;
    const options = { token, answerWithinMs: PING_WITHIN_MS };
    const known = this.#connections.get(token)?.connection;
    const connection = known ?? new StreamConnection(() => this.#openStream(), options);
    this.#connections.set(token, { connection, usedAt: performance.now() });
    if (!known) this.#closeIdleConnections();
    await connection.ready(signal);
    return connection;
  }

  /** Resolves once the holder has ended what is not to wait. */
  async close(): Promise<void> {
    this.#state = 'closed';
    const link = await this.#inTurn(() => this.#link);
    for (const { connection } of this.#connections.values()) void connection.close();
    if (!link) return;
    sendLine(link.socket, { isInterrupted: !!this.#options.interrupted?.aborted });
    await answerOf(link).catch((error: Error) => this.#options.log(error.message));
  }

  /** Gives whether there is a holder to use. */
  async #join(mayStart: boolean, signal?: AbortSignal): Promise<boolean> {
    const join = async (): Promise<void> => {
      if (this.#link || this.#state !== 'open') return;
      const link = await joinHolder(this.#options, this.#joining, mayStart).catch((error) => this.#giveUp(error));
      this.#link = link;
      void link?.closed.then(() => {
        this.#link = undefined;
        if (this.#state === 'open') this.#options.log(`Lost the holder (pid ${link.pid}), with its processes.`);
      });
    };
    if (!this.#link) await abortable(this.#inTurn(join), signal);
    if (this.#state === 'closed') throw closedError();
    return !!this.#link;
  }

  async #giveUp(error: Error): Promise<undefined> {
    const advice = hasCode(error, 'EHOSTDOWN') ? '' : ' (XDG_STATE_HOME must be writable, and able to hold sockets.)';
    const problem = `Cannot use a holder in ${await holderFolder(this.#options.realDir)}: ${error.message}${advice}`;
    if (this.#joining.waitMs === null) throw kaosError('EHOSTDOWN', problem);
    if (this.#state === 'open') this.#state = 'unusable';
    this.#options.log(`Warning: named processes will end with this daemon. ${problem}`);
  }

  /** Else each root that was ever served would keep a socket. */
  #closeIdleConnections(): void {
    for (const [token, { connection, usedAt }] of this.#connections) {
      const isIdle = performance.now() - usedAt > IDLE_MS && !connection.caller?.calls.size;
      if (isIdle && this.#connections.delete(token)) void connection.close();
    }
  }

  async #openStream(): Promise<ByteStream> {
    const joined = this.#link;
    const link = joined && (await connectToHolder(this.#options.realDir, joined.pid));
    if (!link) {
      joined?.socket.destroy();
      throw kaosError('ECONNLOST', 'The holder or its socket has gone. The next call starts another.');
    }
    return {
      input: link.socket,
      output: link.socket,
      ended: link.closed.then(() => `the holder (pid ${link.pid}) has exited`),
      dispose: async () => void link.socket.destroy(),
      refusal: (cause) => cause,
    };
  }
}
