import type { Problem } from 'evenkeel';

import { sameJson } from '../../../util/json.js';
import { compareText, truncate } from '../../../util/text.js';
import type { DesiredState } from './desired-state.js';
import type { NamespacePlan } from './namespace-plan.js';
import type { ParentStatus } from './resources.js';
import { SELECTOR_FAILURE } from './selection.js';
import type { NamespaceResult, Unfinished } from './unfinished.js';

const FOREIGN_FAILURE = 'external secret already exists in namespace';

/** The parent's own failures are listed under this name. A real namespace can have it too, so their text has a prefix. */
const PSEUDO_NAMESPACE = 'unknown';
const INVALID_PREFIX = 'invalid ';
const GUARD_PREFIX = 'guard: ';

// etcd takes about 1.5 MB for the whole object.
const MAX_FAILURES = 3000;
const MAX_PROVISIONED_BYTES = 500_000;
const CHARACTERS_FOR_REASONS = 200_000;
const LONGEST_REASON = 1000;

/** Says how a namespace appears in the status. `undefined` leaves it out of both lists. */
type Entry = 'provisioned' | { failure: string } | undefined;

interface Failure {
  namespace: string;
  reason?: string;
}

/** Says which part of the status one batch rewrites. */
export interface StatusRange {
  /** The batch replaces or drops the entries of these namespaces, even of those that it did not find. */
  covers: (namespace: string) => boolean;
  /** This is the last batch of its pass. Only that one may turn Ready true. */
  isFinal: boolean;
  guardMessage?: string;
}

export interface StatusUpdate extends StatusRange {
  entries: ReadonlyMap<string, Entry>;
  /** It is set once no child of an earlier name is left. */
  childName?: string;
  problem?: Problem;
}

export function statusUpdateOf(
  desired: DesiredState,
  results: NamespaceResult[],
  unfinished: Unfinished,
  range: StatusRange,
): StatusUpdate {
  const { problem } = desired;
  if (desired.type !== 'provision') return { ...range, entries: new Map(), covers: () => false, problem };
  const entries = new Map(
    results.map(({ plan, failure }) => [plan.state.name, failure ? { failure: failure.statusReason } : entryOf(plan)]),
  );
  return {
    ...range,
    entries,
    covers: (name) => entries.has(name) || range.covers(name),
    childName: range.isFinal && !unfinished.hasOldChildren ? desired.template.name : undefined,
    problem,
  };
}

export function mergeStatus(status: ParentStatus = {}, update: StatusUpdate): ParentStatus {
  const { entries, covers, isFinal, guardMessage, childName, problem } = update;
  const provisioned = (status.provisionedNamespaces ?? []).filter((namespace) => !covers(namespace));
  const failed = failedNamespacesIn(status).filter(({ namespace }) => !covers(namespace));
  for (const [namespace, entry] of entries) {
    if (entry === 'provisioned') provisioned.push(namespace);
    else if (entry) failed.push({ namespace, reason: entry.failure });
  }
  const own: string[] = guardMessage === undefined ? [] : [GUARD_PREFIX + guardMessage];
  if (problem) {
    const prefix = problem.message.startsWith(SELECTOR_FAILURE) ? '' : INVALID_PREFIX;
    own.push(prefix + problem.message);
  }
  // The parent's own failures are listed however many namespaces have failed.
  const failures = [
    ...fitFailures(failed.sort(byNamespace)),
    ...own.map((reason) => ({ namespace: PSEUDO_NAMESPACE, reason: truncate(reason, LONGEST_REASON) })),
  ];
  const whyNotReady = failures.length === 0 ? undefined : (guardMessage ?? 'one or more namespaces failed');

  return {
    externalSecretName: childName ?? status.externalSecretName,
    provisionedNamespaces: unlessEmpty(fitNames(provisioned.sort(compareText))),
    failedNamespaces: unlessEmpty(failures.sort(byNamespace)),
    conditions: isFinal || whyNotReady ? withReady(status.conditions, whyNotReady) : status.conditions,
  };
}

/** Returns the merge patch from one status to another, or nothing when they are the same. */
export function statusPatch(before: ParentStatus = {}, after: ParentStatus): Record<string, unknown> | undefined {
  const changed = Object.entries(after).filter(([field, value]) => !sameJson(before[field], value));
  return changed.length === 0 ? undefined : Object.fromEntries(changed.map(([field, value]) => [field, value ?? null]));
}

/** Returns the failures of real namespaces, without the parent's own. */
export function failedNamespacesIn(status: ParentStatus | undefined): Failure[] {
  return (status?.failedNamespaces ?? []).filter(
    (failure) => ![SELECTOR_FAILURE, INVALID_PREFIX, GUARD_PREFIX].some((prefix) => isOwnFailure(failure, prefix)),
  );
}

/** Returns what the status says of the deletions that the guard holds. */
export function guardMessageIn(status: ParentStatus | undefined): string | undefined {
  const entry = status?.failedNamespaces?.find((failure) => isOwnFailure(failure, GUARD_PREFIX));
  return entry?.reason?.slice(GUARD_PREFIX.length);
}

function isOwnFailure({ namespace, reason = '' }: Failure, prefix: string): boolean {
  return namespace === PSEUDO_NAMESPACE && reason.startsWith(prefix);
}

/** Returns the entry of a namespace in which every write that was due has succeeded. */
function entryOf({ result, writes }: NamespacePlan): Entry {
  if (result === 'foreign') return { failure: FOREIGN_FAILURE };
  const isOutdated = writes.some(({ type, heldBy }) => heldBy && (type === 'create' || type === 'update'));
  return result === 'provisioned' && !isOutdated ? 'provisioned' : undefined;
}

function withReady(conditions: ParentStatus['conditions'] = [], whyNot?: string): ParentStatus['conditions'] {
  const ready = whyNot ? { type: 'Ready', status: 'False', message: whyNot } : { type: 'Ready', status: 'True' };
  const hasOne = conditions.some(({ type }) => type === 'Ready');
  return hasOne
    ? conditions.map((condition) => (condition.type === 'Ready' ? ready : condition))
    : [...conditions, ready];
}

/** A reason's length depends only on how many there are, so batches that merge in turn arrive at the same text. */
function fitFailures(all: Failure[]): Failure[] {
  const listed = all.slice(0, MAX_FAILURES);
  const length = Math.min(LONGEST_REASON, Math.floor(CHARACTERS_FOR_REASONS / listed.length));
  return listed.map(({ namespace, reason = '' }) => ({ namespace, reason: truncate(reason, length) }));
}

function fitNames(names: string[]): string[] {
  let bytes = 0;
  return names.filter((name) => (bytes += name.length + 3) <= MAX_PROVISIONED_BYTES);
}

function byNamespace(left: Failure, right: Failure): number {
  return compareText(left.namespace, right.namespace);
}

function unlessEmpty<T>(list: T[]): T[] | undefined {
  return list.length > 0 ? list : undefined;
}
