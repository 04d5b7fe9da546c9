import type { Problem } from 'evenkeel';

import { groupBy } from '../../../../util/collections.js';
import type { GatewayReader } from '../clients/endpoint.js';
import { decideDepartures, type Departures } from '../rules/departures.js';
import { isLeaving } from '../rules/membership.js';
import type { GatewayKind, Holdings } from '../rules/objects.js';
import { describeOwner } from '../rules/owner.js';
import { writerId } from '../rules/record.js';
import { type Context, type Gateway, openGateway } from './open.js';
import { answering, heldByOwner, readingsOf, recordsIn, visitEndpoints } from './read-gateway.js';
import { selectionOf } from './survey-changed.js';
import type { Survey } from './survey.js';

/** How far an owner's move to another proxy has come. With `shared` both proxies lead to this gateway. */
type Move = { type: 'arrived' | 'shared' } | { type: 'pending'; problem: Problem };

export interface SettledDepartures extends Departures {
  /** All that should go, admitted or not. */
  leaving: ReadonlySet<string>;
  /** The admitted owners whose new gateway does not hold them yet, and why they therefore stay. */
  pending: ReadonlyMap<string, Problem>;
}

/**
 * Which owners may leave the gateway now.
 * @param mayCall Whether the gateways that owners move to may be asked. If not, every move counts as pending.
 */
export async function settleDepartures(
  context: Context,
  gateway: Gateway<GatewayReader>,
  survey: Survey,
  mayCall = true,
): Promise<SettledDepartures> {
  const { mark, held } = survey;
  const leaving = new Map([...survey.decided].filter(([, membership]) => isLeaving(membership)));
  // A survey of a few owners is used only when the guard is sure to admit their deletions.
  if (survey.selection)
    return { leaving: new Set(leaving.keys()), admitted: new Set(leaving.keys()), mark, pending: new Map() };

  const moves = gateway.isUsed ? await readMoves(context, gateway, survey, mayCall) : new Map<string, Move>();
  for (const [owner, { type }] of moves) if (type === 'shared') leaving.delete(owner);
  const { defaultLimit } = context;
  const departures = decideDepartures({ ...gateway, defaultLimit, mark, held, leaving, now: Date.now() });
  const pending = new Map<string, Problem>();
  for (const [owner, move] of moves) {
    if (move.type === 'pending' && departures.admitted.has(owner)) pending.set(owner, move.problem);
  }
  return { ...departures, leaving: new Set(leaving.keys()), pending };
}

async function readMoves(
  context: Context,
  from: Gateway<GatewayReader>,
  survey: Survey,
  mayCall: boolean,
): Promise<Map<string, Move>> {
  const moving = [...survey.decided].flatMap(([owner, each]) => (each.type === 'moving' ? { owner, to: each.to } : []));
  const moves = new Map<string, Move>();
  for (const [to, some] of groupBy(moving, (each) => each.to)) {
    const owners = some.map(({ owner }) => owner);
    const proxy = from.proxies.get(to);
    const target = proxy && mayCall ? await openGateway(context, from, proxy) : undefined;
    const endpoints = target?.type === 'open' ? await answering(target.endpoints) : [];
    const selection = selectionOf(context, owners, survey.objects);
    if (owners.some((owner) => survey.objects.get(owner)?.globalRules?.length)) {
      selection.kinds = [...(selection.kinds ?? []), 'global_rules'];
    }
    const readings = readingsOf(await visitEndpoints(endpoints, [], selection));
    const writers = recordsIn(readings, context.settings.controllerName).map(({ writer }) => writer);
    const there = heldByOwner(readings, survey.ownership);
    // Only two records that each name their own proxy prove that these are two gateways.
    const isElsewhere =
      proxy !== undefined &&
      writers.includes(writerId(proxy)) &&
      survey.records.length > 0 &&
      survey.records.every(({ writer }) => writer === writerId(from.proxy));

    for (const owner of owners) {
      if (writers.includes(writerId(from.proxy))) moves.set(owner, { type: 'shared' });
      else if (isElsewhere && hasArrived(owner, there.get(owner) ?? [], survey)) moves.set(owner, { type: 'arrived' });
      else moves.set(owner, { type: 'pending', problem: notArrived(owner, to) });
    }
  }
  return moves;
}

/** The new gateway must have routes if the owner asks for any, and whatever else it asks for and has on the old one. */
function hasArrived(owner: string, there: Holdings[], { objects, held }: Survey): boolean {
  const { names = [], certificates = 0, consumer, globalRules = [] } = objects.get(owner) ?? {};
  const has = (holdings: readonly Holdings[], kind: GatewayKind) => holdings.some((each) => each[kind].size > 0);
  const asks = (kind: GatewayKind): boolean => names.some((name) => name.kind === kind);
  const others: [GatewayKind, boolean][] = [
    ['stream_routes', asks('stream_routes')],
    ['ssls', certificates > 0],
    ['consumers', consumer !== undefined],
    ['global_rules', globalRules.length > 0],
  ];
  const isMissed = ([kind, isAsked]: [GatewayKind, boolean]) =>
    isAsked && has(held.get(owner) ?? [], kind) && !has(there, kind);
  return (!asks('routes') || has(there, 'routes')) && !others.some(isMissed);
}

function notArrived(owner: string, to: string): Problem {
  return {
    reason: 'MoveUnfinished',
    message: `${describeOwner(owner)} stays on this gateway until GatewayProxy ${to} serves it`,
    fix: `If this lasts, run "evenkeel describe" on it to see what keeps it from that gateway.`,
  };
}
