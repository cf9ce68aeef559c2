/** Stops waiting when the signal aborts. A request that has been sent cannot be called back, so `undo` gets its result. */
export function abortable<Result>(
  work: Promise<Result>,
  signal: AbortSignal | undefined,
  undo?: (result: Result) => unknown,
): Promise<Result> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => {
      reject(signal.reason);
      work.then(undo).catch(() => {});
    };
    if (signal.aborted) return abort();
    signal.addEventListener('abort', abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** Runs `work` with a signal that follows several. `AbortSignal.any` would leave a trace of each call in a lasting one. */
export async function linkedSignal<Result>(
  signals: AbortSignal[],
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const linked = new AbortController();
  const follow = (): void => linked.abort(signals.find(({ aborted }) => aborted)?.reason);
  for (const signal of signals) signal.throwIfAborted();
  for (const signal of signals) signal.addEventListener('abort', follow);
  try {
    return await work(linked.signal);
  } finally {
    for (const signal of signals) signal.removeEventListener('abort', follow);
  }
}
