import { type Command, Option } from 'commander';

const INTERRUPTED = 130;

export function register(program: Command): void {
  program
    .command('sandbox')
    .description('run Evenkeel and its examples on a throwaway local cluster, with the Temporal UI')
    .addOption(new Option('--check', 'exit once the examples have converged, or fail with the reason'))
    .addHelpText('after', '\nExamples:\n  evenkeel sandbox\n  evenkeel sandbox --check')
    .action(async ({ check = false }: { check?: boolean }) => {
      const interrupted = new AbortController();
      // Not `once`: npm passes on the terminal's signal, and that second one must not cut the clean-up short.
      for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interrupted.abort());

      const { runTour } = await import('../../sandbox/tour.js');
      try {
        await runTour({ check, signal: interrupted.signal, print: console.log });
      } catch (error) {
        if (!interrupted.signal.aborted) throw error;
        console.log('\nStopped the sandbox.');
        if (check) process.exitCode = INTERRUPTED;
      }
    });
}
