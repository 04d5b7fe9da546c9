/** Why an object has not converged. None of it may hold a secret value: it goes into history, logs and Events. */
export interface Problem {
  /** A stable name in UpperCamelCase, for programs to match. */
  reason: string;
  /** What is wrong, naming the object or field. */
  message: string;
  /** What a person can do about it. */
  fix?: string;
}

/** Drops whatever else an outcome, a status or a fault's report holds. */
export function problemOf({ reason, message, fix }: Problem): Problem {
  return { reason, message, fix };
}

export interface FaultReport extends Problem {
  /** Retrying soon will not help: the run blocks, and looks again slowly. */
  lasting?: boolean;
  /** The wait before the next attempt, in milliseconds, when a server asked for one or the default is wrong. */
  retryAfterMs?: number;
}

/**
 * An error whose text is safe to store and show. Only a Fault's text leaves an activity: any other error may
 * quote a request or a response, so the engine keeps nothing of it but its class and where it was thrown.
 */
export class Fault extends Error {
  override name = 'Fault';

  constructor(readonly report: FaultReport) {
    super(report.message);
  }
}

/** Reduces any error to text that is safe to store and show. */
export function reportOf(error: unknown): FaultReport {
  if (error instanceof Fault) return error.report;
  const [name, stack] = error instanceof Error ? [error.name, error.stack?.split(error.message).pop()] : ['error'];
  const place = /[\w.-]+\/[\w.-]+\.[jt]s:\d+/.exec(stack ?? '')?.[0];
  return {
    reason: 'InternalError',
    message: `unexpected ${name}${place ? ` at ${place}` : ''}`,
    fix: 'If this lasts, it is a bug in Evenkeel: please report it.',
  };
}
