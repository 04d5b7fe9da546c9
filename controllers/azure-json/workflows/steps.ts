import { CONTROLLER, LOOKUP_QUEUE } from '../rules/names.js';
import { SWEEP_KIND } from '../../../engine/rules/run.js';
import type { LongStepOptions, Pass } from '../../../engine/workflows/pass.js';

export const LOOKUP: LongStepOptions = {
  queue: LOOKUP_QUEUE,
  retry: { maximumAttempts: 4, initialInterval: '500ms' },
  startToCloseTimeout: '30s',
  // A longer Retry-After ends the step, and the loop waits it out, where an edit of the pool can still be served.
  scheduleToCloseTimeout: '1m',
};

/** An identity that was made anew is wrong in every file that names it. */
export function checkOtherPools(pass: Pick<Pass<never>, 'wake'>): Promise<void> {
  const sweep = { target: { kind: SWEEP_KIND, name: CONTROLLER }, causes: ["a pool's client ID changed"] };
  return pass.wake('have the other pools of this identity checked', [sweep]);
}
