#!/usr/bin/env node
import { createProgram } from './program.ts';

try {
  await createProgram().parseAsync();
} catch (error) {
  console.error(`kaos-daemon: ${(error as Error).message}`);
  process.exitCode = 1;
}
