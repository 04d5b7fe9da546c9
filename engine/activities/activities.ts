import pMap from 'p-map';

import type { Runs } from '../clients/temporal/runs.js';
import { Fault } from '../rules/fault.js';
import type { AnswerSignal, WakeSignal } from '../rules/run.js';
import type { WakeRequest } from '../rules/wake.js';
import type { Implemented } from './attempt.js';

const CONCURRENCY = 16;

export interface EngineActivities {
  hasSearchAttributes(): Promise<boolean>;
  wakeRuns(input: { requests: (WakeRequest & WakeSignal)[] }): Promise<void>;
  answerRuns(input: { answers: (AnswerSignal & { workflowId: string })[] }): Promise<void>;
  /** Temporal calls this for any activity that the worker does not have. */
  default(): Promise<never>;
}

export function engineActivities(runs: Runs): Implemented<EngineActivities> {
  return {
    hasSearchAttributes: () => Promise.resolve(runs.isSearchable),

    async wakeRuns({ requests }) {
      await pMap(requests, ({ target, ...wake }) => runs.wake(target, wake), { concurrency: CONCURRENCY });
    },

    async answerRuns({ answers }) {
      await pMap(answers, ({ workflowId, ...answer }) => runs.answer(workflowId, answer), { concurrency: CONCURRENCY });
    },

    default: () => Promise.reject(controllerOff()),
  };
}

export function controllerOff(): Fault {
  return new Fault({
    reason: 'ControllerOff',
    message: 'this controller is not running on the workers',
    fix: 'Add it to --controllers on every worker, or terminate this run.',
    lasting: true,
    retryAfterMs: 15_000,
  });
}
