import {
  type ActivityInterfaceFor,
  ApplicationFailure,
  type LocalActivityInterfaceFor,
  proxyActivities,
  proxyLocalActivities,
  TimeoutFailure,
  workflowInfo,
} from '@temporalio/workflow';

import { isObject } from '../../util/json.js';
import { truncate } from '../../util/text.js';
import { type FaultReport, reportOf } from '../rules/fault.js';
import type { LongStepOptions } from './pass.js';

// Attempts are few, because a signal cannot shorten the wait between them. Long waits belong to the loop.
const RETRY = { maximumAttempts: 3, initialInterval: 200, backoffCoefficient: 3 };

/** Temporal allows a summary 400 bytes. */
const SUMMARY_LENGTH = 130;

export function quickStep<Activities>(summary: string): LocalActivityInterfaceFor<Activities> {
  return proxyLocalActivities<Activities>({
    summary: truncate(summary, SUMMARY_LENGTH),
    retry: RETRY,
    startToCloseTimeout: '15s',
    scheduleToCloseTimeout: '20s',
  });
}

export function longStep<Activities>(
  summary: string,
  { queue, ...options }: LongStepOptions = {},
): ActivityInterfaceFor<Activities> {
  return proxyActivities<Activities>({
    summary: truncate(summary, SUMMARY_LENGTH),
    retry: RETRY,
    startToCloseTimeout: '2m',
    heartbeatTimeout: '10s',
    taskQueue: queue && `${workflowInfo().taskQueue}-${queue}`,
    ...options,
  });
}

/** Recovers the Fault that failed a step from the failures that Temporal wrapped around it. */
export function faultOfStep(error: unknown): FaultReport {
  let hasTimedOut = false;
  for (let cause = error; cause instanceof Error; cause = cause.cause) {
    const report = cause instanceof ApplicationFailure ? cause.details?.[0] : undefined;
    if (isFaultReport(report)) return report;
    hasTimedOut ||= cause instanceof TimeoutFailure;
  }
  if (!hasTimedOut) return reportOf(error);
  return {
    reason: 'StepTimedOut',
    message: 'a step did not finish in time',
    fix: 'If this lasts, check that the workers are running and that the servers they call are answering.',
  };
}

function isFaultReport(value: unknown): value is FaultReport {
  return isObject(value) && typeof value.reason === 'string' && typeof value.message === 'string';
}
