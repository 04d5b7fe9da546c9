import { defineQuery, defineSignal, proxySinks, type Sinks } from '@temporalio/workflow';

import {
  ANSWER_SIGNAL,
  type AnswerSignal,
  type PassReport,
  type RunStatus,
  STATUS_QUERY,
  WAKE_SIGNAL,
} from '../rules/run.js';

/** Carries a `WakeSignal`, but a person may send anything. */
export const wakeSignal = defineSignal<[unknown?]>(WAKE_SIGNAL);
export const answerSignal = defineSignal<[AnswerSignal?]>(ANSWER_SIGNAL);
export const statusQuery = defineQuery<RunStatus>(STATUS_QUERY);

export interface EngineSinks extends Sinks {
  passes: {
    finished(report: PassReport): void;
    /** Writes that were made outside the run, and that no pass has reported. */
    recorded(report: Pick<RunStatus, 'controller' | 'changes'>): void;
  };
}

export const sinks = proxySinks<EngineSinks>();
