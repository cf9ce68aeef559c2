/** Time and chance, as the protocol sees them. A simulation brings its own. */
export interface Clock {
  /** Milliseconds since 1970. */
  now(): number;
  /** Runs `task` after a delay, unless the returned function is called first. */
  after(delayMs: number, task: () => void): () => void;
  /** Runs `task` once the work at hand is done. Never a timer: hidden tabs delay those by a minute. */
  defer(task: () => void): void;
  random(): number;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  after(delayMs, task) {
    const timer = setTimeout(task, delayMs);
    return () => clearTimeout(timer);
  },
  // The second turn lets a reader's credit share a message with the acknowledgement of what it read.
  defer: (task) => void Promise.resolve().then().then(task),
  random: () => Math.random(),
};
