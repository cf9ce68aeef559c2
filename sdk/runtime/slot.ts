/** Holds a current value. A runtime leaves out the way of setting it that it cannot offer. */
export interface Slot<Value> {
  get(): Value | undefined;
  /** Binds a value for `fn` and all that it awaits. */
  run?<Result>(value: Value, fn: () => Result): Result;
  /** Sets the value that holds wherever none is bound. */
  setDefault?(value: Value | undefined): void;
}
