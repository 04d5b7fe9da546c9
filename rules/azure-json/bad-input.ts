import { Fault, type Problem } from '../engine/fault.js';
import type { Parsed } from '../parsed.js';

/** Something in the cluster that only an edit can put right. Every such object is watched, so the run just waits. */
export class BadInput extends Fault {
  override name = 'BadInput';

  constructor(readonly problem: Required<Problem>) {
    super({ ...problem, lasting: true });
  }
}

/** The parsed value of a field, where `at` names that field and its object. */
export function valueOf<T>(parsed: Parsed<T>, { reason, at, fix }: { reason: string; at: string; fix: string }): T {
  if (!parsed.ok) throw new BadInput({ reason, message: `${at}: ${parsed.error}`, fix });
  return parsed.value;
}
