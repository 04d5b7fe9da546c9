import type { Problem } from 'evenkeel';
import { mergeSummaries } from 'evenkeel/engine';

import { groupBy } from '../../../../util/collections.js';
import { describeRejection, type Rejection } from '../rules/describe.js';
import { ownerOfEdit } from '../rules/edit.js';
import { type Intent, problemsOf } from '../rules/intent.js';
import type { Membership } from '../rules/membership.js';
import { firstOf } from '../rules/verdict.js';
import type { Committed, OwnerChanges } from './commit.js';
import type { StatusWrites } from './statuses.js';

/** A step's result has to stay small. The sweep reports any further faults. */
export const MOST_FAULTS = 300;

/** What went wrong in a batch, in a form that may leave its activity. */
export interface SyncReport {
  /** The owners in scope that are at fault. */
  faults: { owner: string; problem: Problem }[];
  /** Owners out of scope whose certificates this batch changed, so that a contest is now lost or no longer is. */
  displaced: string[];
  /** Other owners out of scope for which something was written. Those that were blocked may no longer be. */
  rewritten?: string[];
  /** Owners to try again (an empty key for a global plugin), and why, unless it was only a race. */
  unfinished: StatusWrites['unwritten'];
  /** What is wrong with the proxy itself. */
  problems: Problem[];
}

interface Reported {
  intents: readonly Intent[];
  memberships: ReadonlyMap<string, Membership>;
  isInScope: (owner: string) => boolean;
  /** The owners whose verdict may have changed although nothing was written to the gateway for them. */
  affected: readonly string[];
}

/** What the gateway refused of each owner, and what the decisions found. The proxy's own is under an empty key. */
export function problemsAtGateway(results: readonly Committed[], intents: readonly Intent[]): Map<string, Problem[]> {
  const found = [
    ...described(
      results.flatMap(({ rejected }) => rejected),
      intents,
    ),
    ...results.flatMap(({ problems }) =>
      [...problems].flatMap(([key, some]) => some.map((problem) => ({ key, problem }))),
    ),
  ];
  // Several admin endpoints give the same answer.
  const unique = new Map(found.map((each) => [`${each.key} ${each.problem.message}`, each]));
  const byOwner = groupBy(unique.values(), ({ key }) => key);
  return new Map([...byOwner].map(([key, some]) => [key, some.map(({ problem }) => problem)]));
}

export function reportSync(
  results: readonly Committed[],
  atGateway: ReadonlyMap<string, Problem[]>,
  { intents, memberships, isInScope, affected }: Reported,
): SyncReport {
  const faultOf = (intent: Intent): Problem | undefined => {
    const { owner, action } = intent;
    const membership = memberships.get(owner);
    if (membership?.type === 'stranded') return action === 'remove' ? undefined : membership.problem;
    return firstOf(atGateway.get(owner) ?? []) ?? firstOf(problemsOf(intent));
  };
  const done = results.flatMap((result) => result.done);
  const written = new Set([...done.flatMap((edit) => ownerOfEdit(edit) ?? []), ...affected]);
  const recertified = new Set(done.flatMap(({ part, subject }) => (part === 'certificates' ? subject : [])));
  const others = intents.flatMap(({ owner, action }) =>
    action === 'serve' && !isInScope(owner) && written.has(owner) ? owner : [],
  );
  const faults = intents.flatMap((intent) => {
    const { owner } = intent;
    const problem = isInScope(owner) || (written.has(owner) && intent.action === 'serve') ? faultOf(intent) : undefined;
    return problem ? [{ owner, problem }] : [];
  });
  const failed = described(
    results.flatMap((result) => result.failed),
    intents,
  );
  return {
    faults: faults.slice(0, MOST_FAULTS),
    displaced: others.filter((owner) => recertified.has(owner)).slice(0, MOST_FAULTS),
    rewritten: others.filter((owner) => !recertified.has(owner)).slice(0, MOST_FAULTS),
    unfinished: failed.map(({ key, problem }) => ({ key, problem: { ...problem, reason: 'GatewayError' } })),
    problems: atGateway.get('') ?? [],
  };
}

function described(rejections: readonly Rejection[], intents: readonly Intent[]): { key: string; problem: Problem }[] {
  const byOwner = new Map(rejections.length > 0 ? intents.map((intent) => [intent.owner, intent]) : []);
  return rejections.map((rejection) => {
    const key = ownerOfEdit(rejection.edit) ?? '';
    return { key, problem: describeRejection(rejection, byOwner.get(key)) };
  });
}

/** Gives one entry for each owner, however many endpoints took its writes. */
export function sharesIn(results: Committed[]): OwnerChanges[] {
  const byOwner = groupBy(
    results.flatMap(({ shares }) => shares),
    ({ owner }) => owner,
  );
  return [...byOwner].map(([owner, shares]) => ({
    owner,
    changes: mergeSummaries(...shares.map(({ changes }) => changes)),
  }));
}
