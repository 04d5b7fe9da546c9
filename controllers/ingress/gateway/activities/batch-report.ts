import { distinct, groupBy } from '../../../../engine/rules/collections.js';
import { mergeSummaries } from '../../../../engine/rules/changes.js';
import type { Problem } from '../../../../engine/rules/fault.js';
import { type Intent, problemsOf } from '../rules/decide.js';
import { describeRejection } from '../rules/describe.js';
import { isGlobal } from '../rules/edit.js';
import type { Membership } from '../rules/membership.js';
import { firstOf } from '../rules/verdict.js';
import type { Committed, Share } from './commit.js';
import type { StatusWrites } from './statuses.js';

/** Keeps a result small. The sweep reports the rest. */
export const MOST_FAULTS = 300;

/** What went wrong in a batch, in a form that may leave its activity. */
export interface BatchReport {
  /** The owners in scope that are at fault. */
  faults: { owner: string; problem: Problem }[];
  /** Owners out of scope whose certificates this batch changed, so that a contest is now lost or no longer is. */
  displaced: string[];
  /** Owners to try again (an empty key for a global plugin), and why, unless it was only a race. */
  unfinished: StatusWrites['unwritten'];
  /** What is wrong with the proxy itself. */
  problems: Problem[];
}

interface Decided {
  intents: readonly Intent[];
  memberships: ReadonlyMap<string, Membership>;
  isInScope: (owner: string) => boolean;
}

export function reportBatch(results: Committed[], { intents, memberships, isInScope }: Decided): BatchReport {
  const byOwner = new Map(intents.map((intent) => [intent.owner, intent]));
  const described = (list: 'rejected' | 'failed') =>
    results
      .flatMap((result) => result[list])
      .map((one) => ({
        key: isGlobal(one.edit) ? '' : one.edit.subject,
        problem: describeRejection(one, byOwner.get(one.edit.subject)),
      }));
  const rejected = described('rejected');
  const refusals = new Map(rejected.toReversed().map(({ key, problem }) => [key, problem]));

  const faultOf = (intent: Intent): Problem | undefined => {
    const { owner, action } = intent;
    const membership = memberships.get(owner);
    if (membership?.type === 'stranded') return action === 'remove' ? undefined : membership.problem;
    const atGateway = [refusals.get(owner), ...results.flatMap(({ problems }) => problems.get(owner) ?? [])];
    return firstOf(atGateway.filter((one) => one !== undefined)) ?? firstOf(problemsOf(intent));
  };
  const faults = intents.flatMap((intent) => {
    const problem = isInScope(intent.owner) ? faultOf(intent) : undefined;
    return problem ? [{ owner: intent.owner, problem }] : [];
  });
  const recertified = results.flatMap(({ done }) =>
    done.filter(({ part }) => part === 'certificates').map(({ subject }) => subject),
  );
  return {
    faults: faults.slice(0, MOST_FAULTS),
    displaced: distinct(recertified)
      .filter((owner) => !isInScope(owner) && byOwner.get(owner)?.action === 'serve')
      .slice(0, MOST_FAULTS),
    unfinished: described('failed').map(({ key, problem }) => ({
      key,
      problem: { ...problem, reason: 'GatewayError' },
    })),
    problems: [
      ...new Map(rejected.filter(({ key }) => key === '').map(({ problem }) => [problem.message, problem])).values(),
    ],
  };
}

/** One for each owner, however many endpoints took its writes. */
export function sharesIn(results: Committed[]): Share[] {
  const byOwner = groupBy(
    results.flatMap(({ shares }) => shares),
    ({ owner }) => owner,
  );
  return [...byOwner].map(([owner, shares]) => ({
    owner,
    changes: mergeSummaries(...shares.map(({ changes }) => changes)),
  }));
}
