import type { FaultReport, Problem } from './fault.js';

/** How a pass ends. In every state but `Converged` the run stays open, and a wake cuts its wait short. */
export interface Outcome extends Problem {
  state:
    /** Nothing is left to do. The run closes. */
    | 'Converged'
    /** Something failed that may pass. The next pass follows a back-off. */
    | 'Retrying'
    /** Nothing failed, but someone else has to act first. */
    | 'Waiting'
    /** Only a change or a person helps. */
    | 'Blocked'
    /** A person has asked that nothing be written. */
    | 'Paused';
  /** Replaces the state's own wait before the next pass, in milliseconds. */
  retryAfterMs?: number;
}

export function converged(message: string, reason = 'Converged'): Outcome {
  return { state: 'Converged', reason, message };
}

export function notFound(kind: string): Outcome {
  return converged(`there is no such ${kind}`, 'NotFound');
}

export function retrying(problem: Problem): Outcome {
  return outcome('Retrying', problem);
}

export function waiting(problem: Problem, retryAfterMs?: number): Outcome {
  return outcome('Waiting', problem, retryAfterMs);
}

/** Give `retryAfterMs` when no watch would see the cause go away. */
export function blocked(problem: Problem, retryAfterMs?: number): Outcome {
  return outcome('Blocked', problem, retryAfterMs);
}

export function outcomeOfFault(report: FaultReport): Outcome {
  return outcome(report.lasting ? 'Blocked' : 'Retrying', report, report.retryAfterMs);
}

function outcome(state: Outcome['state'], { reason, message, fix }: Problem, retryAfterMs?: number): Outcome {
  return { state, reason, message, fix, retryAfterMs };
}
