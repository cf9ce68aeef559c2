/** Collects text of any length in bounded memory, keeping its head and its tail. */
export class Excerpt {
  readonly #halfChars: number;
  #head = '';
  #tail = '';
  #totalChars = 0;

  constructor(maxChars: number) {
    this.#halfChars = Math.floor(maxChars / 2);
  }

  add(text: string): this {
    const room = this.#halfChars - this.#head.length;
    this.#head += text.slice(0, room);
    this.#tail += text.slice(room);
    this.#totalChars += text.length;
    // Trimming only at twice the size keeps many small additions linear.
    if (this.#tail.length > 2 * this.#halfChars) this.#tail = this.#tail.slice(-this.#halfChars);
    return this;
  }

  toString(): string {
    const tail = this.#tail.slice(-this.#halfChars);
    const omitted = this.#totalChars - this.#head.length - tail.length;
    return (omitted ? `${this.#head}\n[${omitted} characters left out]\n${tail}` : this.#head + tail).toWellFormed();
  }
}

/** The head and tail of `text`, if it is longer than `maxChars`. */
export function excerpt(text: string, maxChars: number): string {
  return new Excerpt(maxChars).add(text).toString();
}
