import type { Command } from 'commander';

import { setFailurePolicy } from '../errors.js';
import { addExamples, addOptions } from '../options.js';
import { PLAN_FLAGS } from '../plan/flags.js';
import { EXIT_CODES } from '../plan/report.js';

export function register(program: Command): void {
  const command = program
    .command('plan')
    .summary('show what would change')
    .description('show what would be created, changed and deleted, and write nothing')
    .argument('[object...]', 'KIND/NAME; by default, every object');
  const readSettings = addOptions(command, PLAN_FLAGS);
  setFailurePolicy(command, { exitCode: EXIT_CODES.error });
  command.addHelpText(
    'after',
    '\nExit codes: 0 for no change, 1 for changes, 2 for an error, 3 for what --fail-on names.',
  );
  addExamples(
    command,
    'evenkeel plan --all',
    'evenkeel plan ces/registry-credentials',
    'evenkeel plan -f manifests/ -R',
    'helm template shop ./chart | evenkeel plan -n shop -f - -o json',
    'evenkeel plan -f manifests/ --base main/manifests/ --relative --fail-on problem,unprotected -o markdown',
    'evenkeel plan --offline -f manifests/',
  );
  command.action(async (words: string[]) => {
    const settings = readSettings();
    const { runPlan } = await import('../plan/run.js');
    process.exitCode = await runPlan(words, settings);
  });
}
