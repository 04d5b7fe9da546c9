import type { Command } from 'commander';

import { Fault } from '../../rules/engine/fault.js';
import { messageOf } from '../../sandbox/wait.js';
import { type Flag, parseSwitch } from '../../worker/settings.js';
import { addFlags } from '../flags.js';

const CHECK: Flag<boolean> = {
  name: 'check',
  description: 'exit once the examples have converged, or fail with the reason',
  default: '',
  parse: parseSwitch,
};

const INTERRUPTED = 130;

export function register(program: Command): void {
  const command = program
    .command('sandbox')
    .description('run Evenkeel and its examples on a throwaway local cluster, with the Temporal UI')
    .addHelpText('after', '\nExamples:\n  evenkeel sandbox\n  evenkeel sandbox --check');
  const readSettings = addFlags(command, [CHECK]);
  command.action(async () => {
    const check = readSettings().get(CHECK);
    const interrupted = new AbortController();
    // Not `stopSignal`: npm repeats the terminal's signal, and that second one must not cut the clean-up short.
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interrupted.abort());

    const { runTour } = await import('../../sandbox/tour.js');
    try {
      await runTour({ check, signal: interrupted.signal, print: console.log });
    } catch (error) {
      // Any error's text is safe to show here: the sandbox holds only its examples.
      if (!interrupted.signal.aborted) throw new Fault({ reason: 'SandboxFailed', message: messageOf(error) });
      console.log('\nStopped the sandbox.');
      if (check) process.exitCode = INTERRUPTED;
    }
  });
}
