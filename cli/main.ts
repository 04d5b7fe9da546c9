#!/usr/bin/env node
import { CommanderError } from 'commander';

import { failurePolicyOf, renderError, usageError } from './errors.js';
import { createProgram } from './program.js';
import { printAside } from './terminal.js';

/** What a shell reports for a program that SIGPIPE ended. */
const BROKEN_PIPE = 141;

const program = createProgram();
let chosen = program;
program.hook('preSubcommand', (_program, command) => {
  chosen = command;
});

process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code === 'EPIPE') process.exit(BROKEN_PIPE);
  fail(error);
});
process.on('uncaughtException', fail);

await program.parseAsync().catch(fail);

function fail(error: unknown): void {
  // Commander throws to end the program, even after `--help`.
  const isCommanders = error instanceof CommanderError;
  if (isCommanders && error.exitCode === 0) return;

  const policy = failurePolicyOf(chosen);
  if (!isCommanders) printAside(renderError(error, policy));
  else if (error.code !== 'commander.help') {
    printAside(renderError(usageError(error.message.replace(/^error: /, '').replace(/\n(?=\(Did)/, ' '))));
  }
  // Requests may still be open. A pipe is written asynchronously on some systems, so wait for what was printed.
  process.stdout.write('', () => process.stderr.write('', () => process.exit(policy.exitCode)));
}
