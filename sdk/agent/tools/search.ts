import * as z from 'zod/mini';
import { type AgentTool, defineTool } from '../tool.ts';
import { displayPath } from './files.ts';
import { filledString, inputSchema } from './schema.ts';
import { displayLine } from './text.ts';

const MAX_PATHS = 500;
const MAX_MATCHES = 200;
const MAX_MATCH_CHARS = 300;

export function globTool(): AgentTool {
  return defineTool({
    name: 'glob',
    description: `Lists up to ${MAX_PATHS} paths that match a pattern, less those that git ignores.`,
    input: inputSchema({
      pattern: filledString('Relative to path, with *, ?, [a-z] and **, such as src/**/*.ts. No braces.'),
      path: z.optional(z.string().check(z.describe('The directory to search; the working directory by default.'))),
    }),
    readOnly: true,
    async run({ pattern, path }, { kaos, signal }) {
      const paths: string[] = [];
      for await (const found of kaos.glob(path || '.', pattern, { gitignore: true, signal })) {
        if (paths.push(displayPath(kaos, found)) > MAX_PATHS) break;
      }
      return listing(paths.sort(), MAX_PATHS);
    },
  });
}

export function grepTool(): AgentTool {
  return defineTool({
    name: 'grep',
    description: `Searches the files that git does not ignore, and gives up to ${MAX_MATCHES} lines as path:line:text.`,
    input: inputSchema({
      pattern: filledString("A regular expression, in ripgrep's dialect."),
      path: z.optional(z.string().check(z.describe('A file or a directory; the working directory by default.'))),
      glob: z.optional(z.string().check(z.describe('Search only the files that match, such as *.ts.'))),
    }),
    readOnly: true,
    async run({ pattern, path, glob }, { kaos, signal }) {
      const lines: string[] = [];
      const options = { glob: glob || undefined, maxResults: MAX_MATCHES + 1, signal };
      for await (const match of kaos.grep(path || '.', pattern, options)) {
        lines.push(`${displayPath(kaos, match.path)}:${match.line}:${displayLine(match.text, MAX_MATCH_CHARS)}`);
      }
      return listing(lines, MAX_MATCHES);
    },
  });
}

function listing(lines: string[], max: number): string {
  if (lines.length > max) return `${lines.slice(0, max).join('\n')}\n[There are more than ${max}: narrow the search.]`;
  return lines.join('\n') || '[Nothing matches.]';
}
