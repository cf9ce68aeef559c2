import { describeError } from '../kosong/calls/retry.ts';
import { APIEmptyResponseError, emptyUsage } from '../kosong/index.ts';
import type { AgentEvent, EventOf } from './events.ts';
import { type AgentOptions, checkOptions } from './options.ts';
import { isOverflow, Turn } from './turn.ts';
import { onAbort } from './waiting.ts';

type Ending = Pick<EventOf<'done'>, 'reason' | 'error'>;

/**
 * Runs one turn: asks the model, runs the calls that it makes, and asks again until it answers. It never throws: the
 * last event is `done`, with the reason and a history that can be sent again. Leaving the loop early aborts the turn,
 * and waits for its tools to stop.
 */
export function runAgent(options: AgentOptions): AsyncGenerator<AgentEvent, void> {
  const controller = new AbortController();
  let isOver = false;

  async function* events(): AsyncGenerator<AgentEvent, void> {
    let turn: Turn | undefined;
    let ending: Ending;
    let stopListening: (() => void) | undefined;
    try {
      stopListening = onAbort(options.signal, () => controller.abort(options.signal!.reason));
      checkOptions(options);
      turn = new Turn(options, controller.signal);
      ending = { reason: yield* turn.run() };
    } catch (error) {
      ending = controller.signal.aborted ? { reason: 'aborted' } : endingOf(error);
    } finally {
      stopListening?.();
    }
    isOver = true;
    yield {
      type: 'done',
      ...ending,
      history: turn?.history ?? (Array.isArray(options?.history) ? options.history.slice() : []),
      usage: turn?.usage ?? emptyUsage(),
    };
  }

  // A generator sees `return` only at its next `yield`, which a silent command could put off for an hour.
  const generator = events();
  const leave = generator.return.bind(generator);
  generator.return = (value) => {
    if (!isOver) controller.abort();
    return leave(value);
  };
  generator.throw = (error: unknown) => generator.return().then(() => Promise.reject(error));
  return generator;
}

function endingOf(thrown: unknown): Ending {
  const error = describeError(thrown);
  const finishReason = thrown instanceof APIEmptyResponseError && thrown.finishReason;
  if (finishReason === 'filtered' || finishReason === 'truncated') return { reason: finishReason, error };
  return { reason: isOverflow(thrown) ? 'context_overflow' : 'error', error };
}
