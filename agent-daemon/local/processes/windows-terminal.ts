import type * as NodePty from '@lydell/node-pty';
import type { Exit } from '../../machine/processes/raw-process.ts';
import type { Child } from './piped.ts';
import type { TerminalCommand } from './posix-terminal.ts';
import { inputStream, noOutput, Output } from './streams.ts';

/** ConPTY speaks text, not bytes. */
export function startWindowsTerminal(nodePty: typeof NodePty, { args, ...options }: TerminalCommand): Child {
  const terminal = nodePty.spawn(args[0]!, args.slice(1), options);
  const output = new Output({ resume: () => terminal.resume(), cancel: () => terminal.resume() });
  const decoder = new TextDecoder();
  terminal.onData((text) => output.push(new TextEncoder().encode(text)) || terminal.pause());
  terminal.onExit(() => output.end());
  return {
    pid: terminal.pid,
    stdin: inputStream({ write: async (chunk) => terminal.write(decoder.decode(chunk, { stream: true })), end() {} }),
    stdout: output.stream,
    stderr: noOutput(),
    exited: new Promise<Exit>((resolve) =>
      terminal.onExit(({ exitCode }) => resolve({ code: exitCode, signal: null })),
    ),
    flushed: async () => {},
    resize: async (cols, rows) => terminal.resize(cols, rows),
    dispose() {
      output.end();
      terminal.resume();
    },
  };
}
