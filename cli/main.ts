#!/usr/bin/env node
import { CommanderError } from 'commander';

import { commandFirst, splitShortFlags } from './arguments.js';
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

const words = splitShortFlags(program, commandFirst(program, process.argv.slice(2)));
await program.parseAsync(words, { from: 'user' }).then(() => exit(), fail);

function fail(error: unknown): void {
  // Commander throws to end the program, even after `--help`.
  const isCommanders = error instanceof CommanderError;
  if (isCommanders && error.exitCode === 0) return;

  const policy = failurePolicyOf(chosen);
  if (!isCommanders) printAside(renderError(error, policy));
  else if (error.code !== 'commander.help') {
    printAside(renderError(usageError(error.message.replace(/^error: /, '').replace(/\n(?=\(Did)/, ' '))));
  }
  exit(policy.exitCode);
}

/** A request that nobody waits for any more must not hold the process, but output on its way to a pipe must. */
function exit(code = process.exitCode): void {
  process.stdout.write('', () => process.stderr.write('', () => process.exit(code)));
}
