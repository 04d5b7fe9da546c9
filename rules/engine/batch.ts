import type { Target } from '../kubernetes/ref.js';

/** More objects than this at once are a burst. A run costs Temporal far more than a write costs its server. */
export const MOST_OWN_RUNS = 10;

const SUFFIX = 'Batch';

/** The run that serves a kind's objects in a burst, when they have no shared run such as a gateway's. */
export function batchOf(kind: string): Target {
  return { kind: `${kind}${SUFFIX}`, name: 'all' };
}
