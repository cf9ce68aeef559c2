// One segment of a glob, matched against one name. A regular expression would backtrack exponentially in the number
// of stars; this takes at most the length of the name times that of the segment.
import { kaosError } from '../../../sdk/kaos/errors.ts';

const STAR = Symbol('*');
/** A star, a code point, or a test of one. */
type Token = typeof STAR | number | ((code: number) => boolean);

export interface Dialect {
  ignoreCase?: boolean;
  /** `[^a]` means `[!a]`, as it does to git. */
  caretNegates?: boolean;
}

const codeOf = (character: string): number => character.codePointAt(0)!;
const widthOf = (code: number): number => (code > 0xffff ? 2 : 1);
const lowerCase = (code: number): number => codeOf(String.fromCodePoint(code).toLowerCase());
const upperCase = (code: number): number => codeOf(String.fromCodePoint(code).toUpperCase());

/** Reads the class that opens before `start`. Undefined if nothing closes it. */
function parseClass(characters: string[], start: number, dialect: Dialect): { token: Token; end: number } | undefined {
  const negated = characters[start] === '!' || (characters[start] === '^' && !!dialect.caretNegates);
  let at = negated ? start + 1 : start;
  const take = (): number =>
    codeOf(characters[at] === '\\' && characters[at + 1] ? characters[(at += 2) - 1]! : characters[at++]!);
  const ranges: [low: number, high: number][] = [];
  // A `]` in first place is a member.
  while (characters[at] !== ']' || ranges.length === 0) {
    if (at >= characters.length) return undefined;
    const low = take();
    const isRange = characters[at] === '-' && (characters[at + 1] ?? ']') !== ']';
    if (isRange) at++;
    ranges.push([low, isRange ? take() : low]);
  }
  if (ranges.some(([low, high]) => low > high)) {
    throw kaosError(
      'EINVAL',
      `pattern has a range that runs backwards: ${characters.slice(start - 1, at + 1).join('')}`,
    );
  }
  const has = (code: number): boolean => ranges.some(([low, high]) => low <= code && code <= high);
  const hasEitherCase = (code: number): boolean => has(lowerCase(code)) || has(upperCase(code));
  return { token: (code) => (has(code) || (!!dialect.ignoreCase && hasEitherCase(code))) !== negated, end: at };
}

function parseTokens(segment: string, dialect: Dialect): Token[] {
  const characters = Array.from(segment);
  const tokens: Token[] = [];
  // Once one class is unclosed so is every later one, and trying each would take quadratic time.
  let classesClose = true;
  for (let at = 0; at < characters.length; at++) {
    const character = characters[at]!;
    if (character === '[' && classesClose) {
      const parsed = parseClass(characters, at + 1, dialect);
      if (parsed) {
        tokens.push(parsed.token);
        at = parsed.end;
        continue;
      }
      classesClose = false;
    }
    if (character === '?') tokens.push(() => true);
    else if (character !== '*') {
      const literal = codeOf(character === '\\' ? (characters[++at] ?? character) : character);
      const folded = lowerCase(literal);
      tokens.push(dialect.ignoreCase ? (code) => code === literal || lowerCase(code) === folded : literal);
    } else if (tokens.at(-1) !== STAR) tokens.push(STAR);
  }
  return tokens;
}

export function compileSegment(segment: string, dialect: Dialect): (name: string) => boolean {
  const tokens = parseTokens(segment, dialect);
  return (name) => {
    let next = 0;
    // Only the latest star ever needs to take more: whatever an earlier one could take, it can.
    let afterStar = -1;
    let starEnd = 0;
    for (let at = 0; at < name.length;) {
      const token = tokens[next];
      const code = name.codePointAt(at)!;
      if (token === STAR) {
        afterStar = ++next;
        starEnd = at;
      } else if (typeof token === 'function' ? token(code) : token === code) {
        next++;
        at += widthOf(code);
      } else if (afterStar >= 0) {
        next = afterStar;
        at = starEnd += widthOf(name.codePointAt(starEnd)!);
      } else return false;
    }
    return next + (tokens[next] === STAR ? 1 : 0) === tokens.length;
  };
}
