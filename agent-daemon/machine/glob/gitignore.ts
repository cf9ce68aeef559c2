import { Pattern, type Places } from './pattern.ts';

/** A line of a `.gitignore`, and how far the walk has got in it. */
export interface IgnoreRule {
  pattern: Pattern;
  places: Places;
  negated: boolean;
}

function withoutTrailingSpaces(line: string): string {
  let end = line.length;
  while (line[end - 1] === ' ' && line[end - 2] !== '\\') end--;
  return line.slice(0, end);
}

export function parseGitignore(text: string): IgnoreRule[] {
  return text.split(/\r?\n/).flatMap((line) => {
    const negated = line.startsWith('!');
    const glob = withoutTrailingSpaces(negated ? line.slice(1) : line);
    if (!glob || line.startsWith('#')) return [];
    const anchored = glob.slice(0, -1).includes('/');
    try {
      // To git, `a/**` is what is inside `a`, without `a` itself.
      const pattern = new Pattern((anchored ? glob : `**/${glob}`).replace(/\/\*\*(\/?)$/, '/**/*$1'), {
        caretNegates: true,
      });
      return [{ pattern, places: pattern.start, negated }];
    } catch {
      return []; // A line that is not a valid pattern never matches.
    }
  });
}

/** The last rule that matches decides. */
export function isIgnored(rules: IgnoreRule[], name: string, isDirectory: boolean): boolean {
  if (name === '.git') return true;
  const rule = rules.findLast(({ pattern, places }) =>
    pattern.matches(pattern.step(places, name, isDirectory), isDirectory),
  );
  return rule !== undefined && !rule.negated;
}

/** The rules that still apply inside a subdirectory. */
export function rulesInside(rules: IgnoreRule[], name: string): IgnoreRule[] {
  return rules
    .map((rule) => ({ ...rule, places: rule.pattern.step(rule.places, name, true) }))
    .filter(({ pattern, places }) => pattern.continues(places));
}
