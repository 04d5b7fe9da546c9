import type { Problem } from 'evenkeel';
import { decideGuard, type Deletion, DELETION_LIMIT, type GuardDecision, keyOf, type Portion } from 'evenkeel/engine';

import { distinct } from '../../../../util/collections.js';
import { someOf } from '../../../../util/text.js';
import { isLeaving, type Membership } from './membership.js';
import { type Holdings, textsOf } from './objects.js';
import { parseOwner } from './owner.js';
import type { GuardMark } from './record.js';
import type { GatewayProxy } from './resources.js';

const ACME_CHALLENGE = '/.well-known/acme-challenge/';

export interface DepartureInputs {
  proxy: GatewayProxy;
  /** Whether some class of ours leads to the proxy. */
  isUsed: boolean;
  defaultLimit: Portion | undefined;
  mark: GuardMark;
  /** What the gateway holds of each owner, on each admin endpoint. */
  held: ReadonlyMap<string, readonly Holdings[]>;
  /** The owners that it holds and should not. */
  leaving: ReadonlyMap<string, Membership>;
  now: number;
}

export interface Departures extends Pick<GuardDecision, 'annotations' | 'held'> {
  /** The owners whose objects may go, once `annotations` are on the proxy. */
  admitted: ReadonlySet<string>;
  /** For the gateway's record. */
  mark: GuardMark;
}

/** Asks the guard about a gateway's deletions. An owner counts as one, however many objects go with it. */
export function decideDepartures(inputs: DepartureInputs): Departures {
  const { proxy, isUsed, defaultLimit, mark, held, leaving, now } = inputs;
  const isCounted = (owner: string): boolean => !isUsed || !isChallenge(held.get(owner) ?? []);
  const deletions = [...leaving].flatMap(([owner, membership]): Deletion[] =>
    isCounted(owner) || membership.type === 'stranded'
      ? [{ key: guardKey(owner), cause: causeOf(membership, inputs) }]
      : [],
  );
  const kinds = distinct([...leaving.keys()].map((owner) => parseOwner(owner).kind));
  const guard = decideGuard(
    { object: proxy, defaultLimit, wasShut: mark.isShut, now },
    deletions,
    // A thousand consumers must not make the loss of every route look small.
    [...held.keys()].filter(
      (owner) => isCounted(owner) && (kinds.length === 0 || kinds.includes(parseOwner(owner).kind)),
    ).length,
    kinds.length === 1 ? kinds.join() : 'object',
  );

  const counted = new Set(deletions.map(({ key }) => key));
  const isAdmitted = (owner: string): boolean => !counted.has(guardKey(owner)) || guard.admits(guardKey(owner));
  const waiting = [...leaving].flatMap(([owner, membership]) => (isAdmitted(owner) ? [] : membership));
  const holdsOrphans = mark.mayHoldOrphans && waiting.some(({ type }) => type === 'deleted');
  return {
    annotations: guard.annotations,
    held: guard.held && withCause(guard.held, waiting, inputs),
    admitted: new Set([...leaving.keys()].filter(isAdmitted)),
    mark: { ...mark, isShut: guard.isShut, mayHoldOrphans: holdsOrphans },
  };
}

/** False when the guard is sure to admit whatever these owners need deleted, so that the others need not be counted. */
export function needsCount(
  { proxy, isUsed, defaultLimit, mark }: Pick<DepartureInputs, 'proxy' | 'isUsed' | 'defaultLimit' | 'mark'>,
  memberships: readonly Membership[],
): boolean {
  if (!isUsed || mark.isShut || mark.mayHoldOrphans) return true;
  const hasLimit = defaultLimit !== undefined || proxy.metadata.annotations?.[DELETION_LIMIT] !== undefined;
  return memberships.some((each) => isLeaving(each) && (hasLimit || each.type !== 'deleted'));
}

/** What the guard knows an owner by. Stored approvals name an Ingress without its kind. */
export function guardKey(owner: string): string {
  const target = parseOwner(owner);
  return target.kind === 'Ingress' ? keyOf(target) : owner;
}

function causeOf({ type }: Membership, { isUsed, mark }: DepartureInputs): Deletion['cause'] {
  if (!isUsed || type === 'stranded') return 'missing';
  return type === 'deleted' && !mark.mayHoldOrphans ? 'ordered' : 'implied';
}

/** cert-manager makes and deletes an Ingress for each name that it proves, so a renewal would look like a purge. */
function isChallenge(held: readonly Holdings[]): boolean {
  const uris = held.flatMap(({ routes }) => [...routes.values()].flatMap((route) => textsOf(route.uris)));
  return (
    uris.length > 0 && uris.every((uri) => uri.startsWith(ACME_CHALLENGE)) && held.every(({ ssls }) => ssls.size === 0)
  );
}

function withCause(held: Problem, waiting: Membership[], { isUsed, mark }: DepartureInputs): Problem {
  const causes = distinct(waiting.flatMap((each) => (each.type === 'stranded' ? each.problem.message : [])));
  if (causes.length === 0 && !isUsed) causes.push('no IngressClass of ours leads to this GatewayProxy');
  if (isUsed && mark.mayHoldOrphans && waiting.some(({ type }) => type === 'deleted')) {
    causes.push('its first sync found routes whose owners are not in this cluster');
  }
  return causes.length === 0 ? held : { ...held, message: `${held.message}: ${someOf(causes)}` };
}
