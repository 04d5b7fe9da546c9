import type { Problem } from '../../../engine/rules/fault.js';
import { sameJson } from '../../../engine/rules/json.js';
import { compareText, truncate } from '../../../engine/rules/text.js';
import type { Goal } from './goal.js';
import type { NamespacePlan } from './namespace-plan.js';
import type { ParentStatus } from './resources.js';
import { SELECTOR_FAILURE } from './selection.js';
import type { NamespaceResult, Tally } from './tally.js';

export const FOREIGN_FAILURE = 'external secret already exists in namespace';

/** Where a failure of the parent itself is listed. A real namespace can have this name too. */
const PSEUDO_NAMESPACE = 'unknown';
const INVALID_PREFIX = 'invalid ';
const HELD_PREFIX = 'guard: ';

// etcd takes about 1.5 MB for the whole object.
const MAX_FAILURES = 3000;
const MAX_PROVISIONED_BYTES = 500_000;
const CHARACTERS_FOR_REASONS = 200_000;
const LONGEST_REASON = 1000;

/** How a namespace appears in the status. Unset leaves it out of both lists. */
type Entry = 'provisioned' | { failure: string } | undefined;

interface Failure {
  namespace: string;
  reason?: string;
}

export interface Stretch {
  /** The namespaces that a batch speaks for, even if it did not find them. Others keep their entries. */
  covers: (namespace: string) => boolean;
  /** Set by the last batch of a pass. Only then may Ready turn true. */
  isFinal: boolean;
  /** What the deletion guard holds, as the whole pass found it. */
  held?: string;
}

export interface StatusUpdate extends Stretch {
  entries: ReadonlyMap<string, Entry>;
  /** Set once no child of an earlier name is left. */
  childName?: string;
  problem?: Problem;
}

export function statusUpdateOf(goal: Goal, results: NamespaceResult[], tally: Tally, stretch: Stretch): StatusUpdate {
  const { isFinal, covers, held } = stretch;
  if (goal.kind !== 'serve') return { entries: new Map(), covers: () => false, isFinal, held, problem: goal.problem };
  const entries = new Map(
    results.map(({ plan, failure }) => [plan.site.name, failure ? { failure: failure.statusReason } : entryOf(plan)]),
  );
  return {
    entries,
    covers: (name) => entries.has(name) || covers(name),
    isFinal,
    held,
    childName: isFinal && !tally.hasStrays ? goal.template.name : undefined,
    problem: goal.problem,
  };
}

/** The entry of a namespace whose steps, other than those held back, have all succeeded. */
function entryOf({ standing, steps }: NamespacePlan): Entry {
  if (standing === 'foreign') return { failure: FOREIGN_FAILURE };
  const isBehind = steps.some(({ type, heldBy }) => heldBy && (type === 'create' || type === 'update'));
  return standing === 'provisioned' && !isBehind ? 'provisioned' : undefined;
}

export function failedNamespacesIn(status: ParentStatus | undefined): Failure[] {
  return (status?.failedNamespaces ?? []).filter(
    (failure) => ![SELECTOR_FAILURE, INVALID_PREFIX, HELD_PREFIX].some((prefix) => isOwnFailure(failure, prefix)),
  );
}

/** What the status says that the deletion guard holds. */
export function heldIn(status: ParentStatus | undefined): string | undefined {
  const entry = status?.failedNamespaces?.find((failure) => isOwnFailure(failure, HELD_PREFIX));
  return entry?.reason?.slice(HELD_PREFIX.length);
}

function isOwnFailure({ namespace, reason = '' }: Failure, prefix: string): boolean {
  return namespace === PSEUDO_NAMESPACE && reason.startsWith(prefix);
}

export function mergeStatus(status: ParentStatus = {}, update: StatusUpdate): ParentStatus {
  const { entries, covers, isFinal, held, childName, problem } = update;
  const provisioned = (status.provisionedNamespaces ?? []).filter((namespace) => !covers(namespace));
  const failed = failedNamespacesIn(status).filter(({ namespace }) => !covers(namespace));
  for (const [namespace, entry] of entries) {
    if (entry === 'provisioned') provisioned.push(namespace);
    else if (entry) failed.push({ namespace, reason: entry.failure });
  }
  const own: string[] = held === undefined ? [] : [HELD_PREFIX + held];
  if (problem) {
    const prefix = problem.message.startsWith(SELECTOR_FAILURE) ? '' : INVALID_PREFIX;
    own.push(prefix + problem.message);
  }
  // The parent's own failures are listed however many namespaces have failed.
  const failures = [
    ...fitFailures(failed.sort(byNamespace)),
    ...own.map((reason) => ({ namespace: PSEUDO_NAMESPACE, reason: truncate(reason, LONGEST_REASON) })),
  ];
  const whyNotReady = failures.length === 0 ? undefined : (held ?? 'one or more namespaces failed');

  return {
    externalSecretName: childName ?? status.externalSecretName,
    provisionedNamespaces: orAbsent(fitNames(provisioned.sort(compareText))),
    failedNamespaces: orAbsent(failures.sort(byNamespace)),
    conditions: isFinal || whyNotReady ? withReady(status.conditions, whyNotReady) : status.conditions,
  };
}

/** The merge patch from one status to another, or nothing when they are the same. */
export function statusPatch(before: ParentStatus = {}, after: ParentStatus): Record<string, unknown> | undefined {
  const changed = Object.entries(after).filter(([field, value]) => !sameJson(before[field], value));
  return changed.length === 0 ? undefined : Object.fromEntries(changed.map(([field, value]) => [field, value ?? null]));
}

function withReady(conditions: ParentStatus['conditions'] = [], whyNot?: string): ParentStatus['conditions'] {
  const ready = whyNot ? { type: 'Ready', status: 'False', message: whyNot } : { type: 'Ready', status: 'True' };
  const hasOne = conditions.some(({ type }) => type === 'Ready');
  return hasOne
    ? conditions.map((condition) => (condition.type === 'Ready' ? ready : condition))
    : [...conditions, ready];
}

/** The length allowed depends only on the count, so that batches that merge in turn arrive at the same text. */
function fitFailures(all: Failure[]): Failure[] {
  const listed = all.slice(0, MAX_FAILURES);
  const length = Math.min(LONGEST_REASON, Math.floor(CHARACTERS_FOR_REASONS / listed.length));
  return listed.map(({ namespace, reason = '' }) => ({ namespace, reason: truncate(reason, length) }));
}

function byNamespace(left: Failure, right: Failure): number {
  return compareText(left.namespace, right.namespace);
}

function fitNames(names: string[]): string[] {
  let bytes = 0;
  return names.filter((name) => (bytes += name.length + 3) <= MAX_PROVISIONED_BYTES);
}

function orAbsent<T>(list: T[]): T[] | undefined {
  return list.length > 0 ? list : undefined;
}
