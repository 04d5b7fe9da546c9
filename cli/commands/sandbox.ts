import type { CommandDefinition } from '../../engine/worker/program.js';
import { usageError } from '../errors.js';
import { switchFlag } from '../options.js';
import { INTERRUPTED } from '../stop-signal.js';

const CHECK = switchFlag('check', 'exit once the examples have converged, or fail with the reason');
const WITHOUT_SERVICE = switchFlag(
  'without-service',
  'apply the examples but start no Evenkeel, to rehearse a takeover',
);

export const sandbox: CommandDefinition = {
  name: 'sandbox',
  group: 'Run',
  summary: 'try it on a throwaway local cluster',
  description: 'Runs Evenkeel and its examples on a throwaway local cluster, with the Temporal UI.',
  flags: [CHECK, WITHOUT_SERVICE],
  examples: ['evenkeel sandbox', 'evenkeel sandbox --check', 'evenkeel sandbox --without-service'],
  // The sandbox holds no real secret, and its errors say what to install or end with a program's log.
  showsAnyError: true,
  async action(_words, settings) {
    const [check, withoutService] = [settings.get(CHECK), settings.get(WITHOUT_SERVICE)];
    if (check && withoutService) throw usageError('--check waits for Evenkeel, so it cannot go with --without-service');
    const interrupted = new AbortController();
    // Not `stopSignal`: npm repeats the terminal's signal, and that second one must not cut the clean-up short.
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interrupted.abort());

    const { runTour } = await import('../../sandbox/tour.js');
    try {
      await runTour({ check, withoutService, signal: interrupted.signal, print: console.log });
    } catch (error) {
      if (!interrupted.signal.aborted) throw error;
      console.log('\nStopped the sandbox.');
      if (check) process.exitCode = INTERRUPTED;
    }
  },
};
