import { wait } from '../../util/wait.js';
import { log } from '../clients/log.js';
import { TemporalError } from '../clients/temporal/connection.js';
import { reportOf } from '../rules/fault.js';

const PROBE_PERIOD_MS = 5000;
const RETRY_MS = 1000;

interface Part {
  problems: () => string[];
  needsTemporal: boolean;
}

/** What `/readyz` reports: the problems of each part of the process, by its name. */
export class Readiness {
  readonly #parts = new Map<string, Part>();
  #isTemporalAway = false;
  #isStandingBy = false;

  add(name: string, problems: () => string[], { needsTemporal = false } = {}): void {
    this.#parts.set(name, { problems, needsTemporal });
  }

  /** As {@link monitor}, and notes whether a failure is an outage or a refusal of this process's settings. */
  monitorTemporal(check: () => Promise<unknown>, signal: AbortSignal): Promise<void> {
    const probe = async (): Promise<void> => {
      try {
        await check();
        this.#isTemporalAway = false;
      } catch (error) {
        this.#isTemporalAway = error instanceof TemporalError && error.isOutage;
        throw error;
      }
    };
    return this.monitor('temporal', probe, signal, { needsTemporal: true });
  }

  /** Probes a server until `signal` fires, and logs each change. Resolves when it first answers, or on that signal. */
  monitor(
    name: string,
    probe: () => Promise<unknown>,
    signal: AbortSignal,
    { needsTemporal = false } = {},
  ): Promise<void> {
    let problem: string | undefined = 'not connected yet';
    this.add(name, () => (problem === undefined ? [] : [problem]), { needsTemporal });

    const probeUntilStopped = async (onAnswer: () => void): Promise<void> => {
      do {
        try {
          await probe();
          if (problem !== undefined) log.info({ server: name }, 'connected');
          problem = undefined;
          onAnswer();
        } catch (error) {
          const { message, fix } = reportOf(error);
          if (message !== problem && !signal.aborted)
            log.warn({ server: name, cause: message, fix }, 'not connected, and will keep trying');
          problem = message;
        }
      } while (await wait(problem === undefined ? PROBE_PERIOD_MS : RETRY_MS, signal));
    };
    return new Promise((resolve) => void probeUntilStopped(resolve).then(resolve));
  }

  /** Says why the process leaves the work to others for now. The pod's probe excuses that, as it does an outage. */
  standBy(problem: string | undefined): void {
    this.#isStandingBy = problem !== undefined;
    if (problem === undefined) this.#parts.delete('stand-by');
    else this.add('stand-by', () => [problem], { needsTemporal: true });
  }

  isReady(name: string): boolean {
    return this.#parts.get(name)?.problems().length === 0;
  }

  /** The text always names every problem. With `allowOutage`, those that an outage of Temporal explains do not count. */
  report({ allowOutage = false } = {}): { isReady: boolean; text: string } {
    const parts = [...this.#parts].map(([name, { problems, needsTemporal }]) => ({
      name,
      problems: problems(),
      isExcused: allowOutage && needsTemporal && (this.#isTemporalAway || this.#isStandingBy),
    }));
    const lines = parts.flatMap(({ name, problems }) =>
      problems.length === 0 ? [`[+] ${name}: ok`] : problems.map((problem) => `[-] ${name}: ${problem}`),
    );
    const isReady = parts.length > 0 && parts.every(({ problems, isExcused }) => isExcused || problems.length === 0);
    return { isReady, text: `${lines.join('\n')}\n` };
  }
}
