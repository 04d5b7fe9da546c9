import { Fault, type Problem } from 'evenkeel';
import { describeTarget, type Target } from 'evenkeel/engine';

import type { Parsed } from '../../../util/parsed.js';

/** Reports something in the cluster that only an edit can fix. We watch every such object, so the run just waits. */
export class BadInput extends Fault {
  override name = 'BadInput';

  constructor(problem: Required<Problem>) {
    super({ ...problem, lasting: true });
  }
}

/** `field` is the reference that names the object. */
export function missing(target: Target, field: string): BadInput {
  return new BadInput({
    reason: `${target.kind}Missing`,
    message: `${describeTarget(target)} does not exist`,
    fix: `Create it, or correct ${field}.`,
  });
}

/** Returns a field's parsed value, or throws. `at` names the field and its object. */
export function requireValid<T>(
  parsed: Parsed<T>,
  { reason, at, fix }: { reason: string; at: string; fix: string },
): T {
  if (!parsed.ok) throw new BadInput({ reason, message: `${at}: ${parsed.error}`, fix });
  return parsed.value;
}
