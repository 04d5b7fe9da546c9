import { accepted, type Parsed } from '../../util/parsed.js';
import { counted } from '../../util/text.js';
import type { Problem } from './fault.js';
import {
  type Admission,
  digest,
  digestsOf,
  GUARD_RECORD,
  type GuardRecord,
  namedBy,
  recordOf,
} from './guard-record.js';
import type { KubeObject } from './kubernetes/object.js';
import { parsePortion, type Portion, portionOf } from './portion.js';

// The deletion guard. All that it remembers is on the guarded object, and is written there before the deletions
// that it admits, so neither a killed worker nor a wiped Temporal database opens it.

export { GUARD_RECORD };
export const DELETION_LIMIT = 'evenkeel.dev/max-deletions';
/** `<count>@<generation>:<digest of the keys>`, set by `evenkeel approve` and removed when it is used or outdated. */
export const APPROVAL = 'evenkeel.dev/approved-deletions';

export const DELETIONS_HELD = 'DeletionsHeld';

const WINDOW_MS = 60_000;
/** With no limit set, this many deletions a minute always pass, and so does half of what the object owns. */
const FEW = 10;

export interface Deletion {
  /** The name under which `evenkeel approve` shows it. */
  key: string;
  /**
   * - `ordered`: the object that asked for it was deleted. Only a limit that someone has set counts it.
   * - `implied`: that object still exists, and has stopped asking for it.
   * - `missing`: something that it depends on is absent. It waits for approval whatever the limit, and holds no other.
   */
  cause: 'ordered' | 'implied' | 'missing';
}

export interface Guarded {
  object: KubeObject;
  /** From `--max-deletions`. */
  defaultLimit: Portion | undefined;
  /** Epoch milliseconds. */
  now: number;
  /** The last {@link GuardDecision.isShut}, from a place that `kubectl replace` of the object does not wipe. */
  wasShut?: boolean;
}

export interface GuardDecision {
  /** A merge patch of the object's annotations. Write it before deleting anything. */
  annotations?: Record<string, string | null>;
  /** Whether a deletion may go ahead once those annotations are written. */
  admits: (key: string) => boolean;
  /** Why some may not. */
  held?: Problem;
  /** Whether a limit has tripped, so that further deletions wait too. `missing` ones alone do not shut the guard. */
  isShut: boolean;
}

type Holds = NonNullable<GuardRecord['holds']>;

/** A limit that cannot be read blocks its object: it must never count as no limit. */
export function invalidLimit(object: KubeObject): Problem | undefined {
  const limit = limitOf(object, undefined);
  if (limit.ok) return undefined;
  return { reason: 'InvalidAnnotation', message: `${DELETION_LIMIT}: ${limit.error}`, fix: 'Correct the annotation.' };
}

/** How many deletions the guard holds, if any. */
export function heldDeletions(object: KubeObject): number | undefined {
  return recordOf(object).held;
}

/** The annotation's value that approves exactly these deletions. */
export function approvalOf(object: KubeObject, keys: string[]): string {
  return `${keys.length}@${generationOf(object)}:${digest(keys.toSorted(), 22)}`;
}

/** Which of a pass's deletions the object's record, as it stands, lets through. Batches ask this of a fresh read. */
export function admittedBy(guarded: Guarded, deletions: Deletion[]): (key: string) => boolean {
  const limit = limitOf(guarded.object, guarded.defaultLimit);
  if (!limit.ok) return () => false;
  const { admissions, watched } = recall(guarded, limit.value, deletions);
  const admitted = new Set([...keysIn(admissions), ...keysOf(deletions.filter((deletion) => !watched(deletion)))]);
  return (key) => admitted.has(key);
}

/**
 * @param deletions Everything that is left to delete, each once. A shut guard opens when it is shown nothing to hold.
 * @param total How many things the object has now, those included.
 * @param noun What is counted, such as `ExternalSecret`.
 */
export function decideGuard(guarded: Guarded, deletions: Deletion[], total: number, noun: string): GuardDecision {
  const { object, defaultLimit, now } = guarded;
  const limit = limitOf(object, defaultLimit);
  if (!limit.ok) return { admits: () => false, held: invalidLimit(object), isShut: holdsOf(guarded) !== 'missing' };

  const { record, admissions, watched } = recall(guarded, limit.value, deletions);
  const named = keysIn(admissions);
  const countable = keysOf(
    deletions.filter((each) => watched(each) && each.cause !== 'missing' && !named.has(each.key)),
  );

  const counts = Object.entries(record.counts ?? {}).filter(([second]) => isRecent(Number(second) * 1000, now));
  const lately = counts.reduce((sum, [, count]) => sum + count, 0);
  const before = total + Math.max(0, lately - named.size);
  const allowed = Math.floor(limit.value ? portionOf(limit.value, before) : Math.max(FEW, before / 2));
  const isOverLimit = lately + countable.length > allowed;
  const trips = countable.length > 0 && (isOverLimit || holdsOf(guarded) !== 'missing');

  // What the limit let through a moment ago may since have been made again, and be part of the change that trips it.
  const standing = admissions.filter(({ admission }) => admission.approved || !trips);
  const exempt = keysIn(standing);
  const unsettled = deletions.filter((deletion) => watched(deletion) && !exempt.has(deletion.key));
  const waiting = keysOf(unsettled.filter(({ cause }) => trips || cause === 'missing'));
  const passing = trips ? [] : countable;
  const approved = isApproved(object, record, waiting) ? waiting : [];
  const held = new Set(approved.length > 0 ? [] : waiting);

  const admit = (keys: string[], more?: { approved: true }): Admission[] =>
    keys.length === 0 ? [] : [{ at: now, generation: generationOf(object), ...digestsOf(keys), ...more }];
  const holdsOrders = limit.value !== undefined || unsettled.some(({ cause }) => cause === 'ordered');
  const next: GuardRecord = {
    ...(held.size > 0 && { held: held.size, holds: trips ? (holdsOrders ? 'all' : 'implied') : 'missing' }),
    counts: withCount(Object.fromEntries(counts), now, passing.length),
    admitted: [
      ...standing.map(({ admission }) => admission),
      ...admit(passing),
      ...admit(approved, { approved: true }),
    ],
  };
  // What has merely aged is left for the next write, so that a pass with no deletion makes none.
  const mustWrite =
    passing.length > 0 ||
    record.admitted.some((old) => old.approved && !next.admitted.includes(old)) ||
    next.held !== record.held ||
    (next.holds ?? 'all') !== (record.holds ?? 'all') ||
    object.metadata.annotations?.[APPROVAL] !== undefined;
  const isEmpty = held.size === 0 && next.admitted.length === 0 && lately === 0;

  const admitted = new Set(keysOf(deletions).filter((key) => !held.has(key)));
  return {
    annotations: mustWrite ? { [GUARD_RECORD]: isEmpty ? null : JSON.stringify(next), [APPROVAL]: null } : undefined,
    admits: (key) => admitted.has(key),
    held:
      held.size > 0 ? heldProblem(counted(held.size, noun), trips ? whyShut(isOverLimit, limit.value) : '') : undefined,
    isShut: trips && held.size > 0,
  };
}

/** What the record says about these deletions. An admission is forgotten once none of its deletions is left. */
function recall(guarded: Guarded, limit: Portion | undefined, deletions: Deletion[]) {
  const { object, now } = guarded;
  const record = recordOf(object);
  const keys = keysOf(deletions);
  const admissions = record.admitted
    .filter(({ approved, generation, at }) => (approved ? generation === generationOf(object) : isRecent(at, now)))
    .map((admission) => ({ admission, keys: namedBy(admission, keys) }))
    .filter((match) => match.keys.length > 0);
  // Removing the limit that shut the guard must not let through what it holds.
  const watchesOrders = limit !== undefined || holdsOf(guarded) === 'all';
  return {
    record,
    admissions,
    watched: ({ cause }: Deletion): boolean => cause !== 'ordered' || watchesOrders,
  };
}

function holdsOf({ object, wasShut }: Guarded): Holds {
  const { held, holds = 'all' } = recordOf(object);
  if (held !== undefined && holds !== 'missing') return holds;
  return wasShut ? 'all' : 'missing';
}

function isApproved(object: KubeObject, record: GuardRecord, waiting: string[]): boolean {
  const approval = object.metadata.annotations?.[APPROVAL] ?? '';
  if (approval === approvalOf(object, waiting)) return true;
  // The first release's approvals give only a count, so they open only a guard which that release shut.
  const [, count, generation] = /^(\d+)@(\d+)$/.exec(approval) ?? [];
  const isShutByFirstRelease = record.held !== undefined && record.counts === undefined;
  return isShutByFirstRelease && Number(generation) === generationOf(object) && Number(count) >= waiting.length;
}

function withCount(counts: Record<string, number>, now: number, count: number): Record<string, number> {
  const second = Math.floor(now / 1000);
  return count === 0 ? counts : { ...counts, [second]: (counts[second] ?? 0) + count };
}

function whyShut(isOverLimit: boolean, limit: Portion | undefined): string {
  if (!isOverLimit) return ' (the guard tripped earlier)';
  const rule = limit ? `${limit.amount}${limit.percent ? '%' : ''}` : `${FEW} or half, whichever is more,`;
  return ` (limit: ${rule} a minute)`;
}

function heldProblem(what: string, why: string): Problem {
  return {
    reason: DELETIONS_HELD,
    message: `the deletion of ${what} waits for approval${why}`,
    fix: 'Undo the change that caused it, or run "evenkeel approve" to see the deletions and allow them.',
  };
}

function limitOf(object: KubeObject, defaultLimit: Portion | undefined): Parsed<Portion | undefined> {
  const text = object.metadata.annotations?.[DELETION_LIMIT];
  return text === undefined ? accepted(defaultLimit) : parsePortion(text);
}

function keysOf(deletions: Deletion[]): string[] {
  return deletions.map(({ key }) => key);
}

function keysIn(admissions: { keys: string[] }[]): Set<string> {
  return new Set(admissions.flatMap(({ keys }) => keys));
}

function isRecent(at: number, now: number): boolean {
  return now - at < WINDOW_MS;
}

function generationOf(object: KubeObject): number {
  return object.metadata.generation ?? 0;
}
