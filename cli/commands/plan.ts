import type { CommandDefinition } from '../../engine/worker/program.js';
import { PLAN_FLAGS } from '../plan/flags.js';
import { EXIT_CODES } from '../plan/report.js';

export const plan: CommandDefinition = {
  name: 'plan',
  group: 'Look',
  argument: ['[object...]', 'KIND/NAME; by default, every object'],
  summary: 'show what would change',
  description: 'Shows what would be created, changed and deleted, and writes nothing.',
  flags: PLAN_FLAGS,
  usesControllers: true,
  exitCodes: '0 for no change, 1 for changes, 2 for an error, 3 for what --fail-on names.',
  errorCode: EXIT_CODES.error,
  examples: [
    'evenkeel plan --all',
    'evenkeel plan {kind}/example',
    'evenkeel plan -f manifests/ -R',
    'helm template shop ./chart | evenkeel plan -n shop -f - -o json',
    'evenkeel plan -f manifests/ --base main/manifests/ --relative --fail-on problem,unprotected -o markdown',
    'evenkeel plan --offline -f manifests/',
  ],
  async action(words, settings) {
    const { runPlan } = await import('../plan/run.js');
    process.exitCode = await runPlan(words, settings);
  },
};
