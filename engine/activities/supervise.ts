import { ApplicationFailure, Context } from '@temporalio/activity';

import { reportOf } from '../rules/fault.js';
import { type Activities, runAttempt } from './attempt.js';

/** Gives each activity its heartbeat and deadline, and lets no error out but as the safe text of a Fault. */
export function supervise(activities: Activities): Activities {
  const supervised = Object.entries(activities).map(([name, activity]): [string, Activities[string]] => [
    name,
    async (input) => {
      try {
        return await runAttempt(Context.current(), () => activity(input));
      } catch (error) {
        throw failureOf(error);
      }
    },
  ]);
  return Object.fromEntries(supervised);
}

function failureOf(error: unknown): ApplicationFailure {
  const report = reportOf(error);
  const failure = ApplicationFailure.create({
    type: report.reason,
    message: report.message,
    details: [report],
    nonRetryable: report.lasting,
    nextRetryDelay: report.lasting || !report.retryAfterMs ? undefined : Math.ceil(report.retryAfterMs),
  });
  // The stack would only point at this function.
  failure.stack = '';
  return failure;
}
