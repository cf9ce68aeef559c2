/** Tokens of one or more requests. The columns do not overlap, and reasoning counts as output. */
export interface TokenUsage {
  inputOther: number;
  inputCacheRead: number;
  inputCacheCreation: number;
  output: number;
}

/** All input tokens, cached or not. */
export function inputTotal(usage: TokenUsage): number {
  return usage.inputOther + usage.inputCacheRead + usage.inputCacheCreation;
}

/** All input and output tokens. */
export function grandTotal(usage: TokenUsage): number {
  return inputTotal(usage) + usage.output;
}

/** A new usage of zero tokens. */
export function emptyUsage(): TokenUsage {
  return { inputOther: 0, inputCacheRead: 0, inputCacheCreation: 0, output: 0 };
}

/** The sum, column by column. */
export function addUsage(a: TokenUsage, b: TokenUsage): TokenUsage {
  return {
    inputOther: a.inputOther + b.inputOther,
    inputCacheRead: a.inputCacheRead + b.inputCacheRead,
    inputCacheCreation: a.inputCacheCreation + b.inputCacheCreation,
    output: a.output + b.output,
  };
}

/** For the APIs whose input count includes the cached tokens. */
export function splitUsage(input: number, cacheRead: number, cacheCreation: number, output: number): TokenUsage {
  return {
    inputOther: Math.max(0, input - cacheRead - cacheCreation),
    inputCacheRead: cacheRead,
    inputCacheCreation: cacheCreation,
    output,
  };
}
