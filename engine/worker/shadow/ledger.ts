import { digestOf } from '../../rules/digest.js';
import type { Problem } from '../../rules/fault.js';
import type { ObjectPlan, PlannedChange } from '../../rules/plan.js';
import { describeTarget } from '../../rules/kubernetes/ref.js';

/** Something that is always being rewritten, and never to what we would write, counts after this many periods. */
const MOST_PERIODS = 5;

/** A write that Evenkeel would make, without its values. */
export interface Difference extends Omit<PlannedChange, 'fields'> {
  fields: string[];
}

export type Finding = { object: string } & ({ difference: Difference } | { problem: Problem });

interface Entry {
  finding: Finding;
  /** Of what the other controller has left there. */
  digest: string;
  firstSeen: number;
  unchangedSince: number;
  hasLasted: boolean;
}

/** What one comparison has changed. */
export interface Turnover {
  lasted: Finding[];
  /** Those that had lasted, and are gone. */
  ended: Finding[];
}

/**
 * Follows one controller's findings from comparison to comparison. A finding has lasted once every comparison over
 * the grace period has shown it. Its clock starts over when the other controller writes to the fields in question,
 * since two samples of something busy, such as an upstream's nodes, can catch two changes that are each on their way.
 */
export class Ledger {
  #entries = new Map<string, Entry>();

  constructor(private readonly gracePeriodMs: number) {}

  get lasting(): Finding[] {
    return [...this.#entries.values()].filter(({ hasLasted }) => hasLasted).map(({ finding }) => finding);
  }

  get pending(): Finding[] {
    return [...this.#entries.values()].filter(({ hasLasted }) => !hasLasted).map(({ finding }) => finding);
  }

  /** Takes the plans of one whole comparison. `now` is in milliseconds, from a clock that never steps. */
  record(plans: readonly ObjectPlan[], now: number): Turnover {
    const [before, after] = [this.#entries, new Map<string, Entry>()];
    for (const [key, finding, digest] of plans.flatMap(sightingsIn)) {
      const known = before.get(key);
      const firstSeen = known?.firstSeen ?? now;
      const unchangedSince = known?.digest === digest ? known.unchangedSince : now;
      const isDue = now - unchangedSince >= this.gracePeriodMs || now - firstSeen >= this.gracePeriodMs * MOST_PERIODS;
      after.set(key, { finding, digest, firstSeen, unchangedSince, hasLasted: isDue || known?.hasLasted === true });
    }
    // Being unable to look is no sign that a difference has gone.
    const unseen = new Set(plans.filter(({ unknown }) => unknown).map(({ target }) => describeTarget(target)));
    for (const [key, entry] of before) {
      if (!after.has(key) && entry.hasLasted && unseen.has(entry.finding.object)) after.set(key, entry);
    }

    this.#entries = after;
    const lastingOnlyIn = (these: Map<string, Entry>, those: Map<string, Entry>): Finding[] =>
      [...these]
        .filter(([key, { hasLasted }]) => hasLasted && !those.get(key)?.hasLasted)
        .map(([, { finding }]) => finding);
    return { lasted: lastingOnlyIn(after, before), ended: lastingOnlyIn(before, after) };
  }
}

type Sighting = [key: string, finding: Finding, digest: string];

function sightingsIn({ target, changes, problems }: ObjectPlan): Sighting[] {
  const object = describeTarget(target);
  return [
    ...changes.map(({ action, kind, name, fields, heldBy, correction }): Sighting => {
      const difference = { action, kind, name, heldBy, correction, fields: fields.map(({ path }) => path) };
      const present = fields.flatMap(({ path, before }) => (before === undefined ? [] : [path, before]));
      const key = JSON.stringify([object, action, kind, name, correction?.id]);
      return [key, { object, difference }, digestOf(present)];
    }),
    ...problems.map((problem): Sighting => [JSON.stringify([object, problem.reason]), { object, problem }, '']),
  ];
}
