import { digestOf } from '../../../util/digest.js';
import type { Problem } from '../../rules/fault.js';
import { describeTarget } from '../../rules/kubernetes/ref.js';
import type { ObjectPlan, PlannedChange } from '../../rules/plan.js';

/** Something that is always being rewritten, and never to what we would write, counts after this many periods. */
const MOST_PERIODS = 5;

/** A write that Evenkeel would make, without its values. */
export interface Difference extends Omit<PlannedChange, 'fields'> {
  fields: string[];
}

export type Mismatch = { object: string } & ({ difference: Difference } | { problem: Problem });

interface Entry {
  mismatch: Mismatch;
  /** Of what the other controller has left there. */
  digest: string;
  firstSeen: number;
  unchangedSince: number;
  hasLasted: boolean;
}

/** What one comparison has changed. */
export interface TrackerUpdate {
  lasted: Mismatch[];
  /** Those that had lasted, and are gone. */
  ended: Mismatch[];
}

/**
 * Follows one controller's mismatches from comparison to comparison. A mismatch has lasted once every comparison over
 * the grace period has shown it. Its clock starts over when the other controller writes to the fields in question,
 * since two samples of something busy, such as an upstream's nodes, can catch two changes that are each on their way.
 */
export class MismatchTracker {
  #entries = new Map<string, Entry>();

  constructor(private readonly gracePeriodMs: number) {}

  get lasting(): Mismatch[] {
    return [...this.#entries.values()].filter(({ hasLasted }) => hasLasted).map(({ mismatch }) => mismatch);
  }

  get pending(): Mismatch[] {
    return [...this.#entries.values()].filter(({ hasLasted }) => !hasLasted).map(({ mismatch }) => mismatch);
  }

  /** Takes the plans of one whole comparison. `now` is in milliseconds, from a clock that never steps. */
  record(plans: readonly ObjectPlan[], now: number): TrackerUpdate {
    const [before, after] = [this.#entries, new Map<string, Entry>()];
    for (const [key, mismatch, digest] of plans.flatMap(observationsIn)) {
      const known = before.get(key);
      const firstSeen = known?.firstSeen ?? now;
      const unchangedSince = known?.digest === digest ? known.unchangedSince : now;
      const isDue = now - unchangedSince >= this.gracePeriodMs || now - firstSeen >= this.gracePeriodMs * MOST_PERIODS;
      after.set(key, { mismatch, digest, firstSeen, unchangedSince, hasLasted: isDue || known?.hasLasted === true });
    }
    // Being unable to look is no sign that a difference has gone.
    const unseen = new Set(plans.filter(({ unknown }) => unknown).map(({ target }) => describeTarget(target)));
    for (const [key, entry] of before) {
      if (!after.has(key) && entry.hasLasted && unseen.has(entry.mismatch.object)) after.set(key, entry);
    }

    this.#entries = after;
    const lastingOnlyIn = (these: Map<string, Entry>, those: Map<string, Entry>): Mismatch[] =>
      [...these]
        .filter(([key, { hasLasted }]) => hasLasted && !those.get(key)?.hasLasted)
        .map(([, { mismatch }]) => mismatch);
    return { lasted: lastingOnlyIn(after, before), ended: lastingOnlyIn(before, after) };
  }
}

type Observation = [key: string, mismatch: Mismatch, digest: string];

function observationsIn({ target, changes, problems }: ObjectPlan): Observation[] {
  const object = describeTarget(target);
  return [
    ...changes.map(({ action, kind, name, fields, heldBy, correction }): Observation => {
      const difference = { action, kind, name, heldBy, correction, fields: fields.map(({ path }) => path) };
      const present = fields.flatMap(({ path, before }) => (before === undefined ? [] : [path, before]));
      const key = JSON.stringify([object, action, kind, name, correction?.id]);
      return [key, { object, difference }, digestOf(present)];
    }),
    ...problems.map((problem): Observation => [JSON.stringify([object, problem.reason]), { object, problem }, '']),
  ];
}
