import type { Target } from './kubernetes/ref.js';
import type { Problem } from './fault.js';

/** Something that does not work although every write may have succeeded. It holds no secret value. */
export interface Finding extends Problem {
  fix: string;
  /** The object works, but its owner should know. It gets an Event, and is not listed as unhealthy. */
  isNotice?: true;
}

export interface Health {
  target: Target;
  findings: Finding[];
  /** When time alone will change the findings, as when a certificate expires. In milliseconds since the epoch. */
  changesAt?: number;
}

export interface HealthReport {
  /** Only objects with a finding, or with one to come. */
  objects: Health[];
  /** What could not be read, and so was not judged. */
  unknown: Problem[];
}

export function isUnhealthy({ isNotice }: Finding): boolean {
  return isNotice !== true;
}
