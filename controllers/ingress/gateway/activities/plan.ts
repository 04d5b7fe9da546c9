import { keyOf, needsPass, type ObjectPlan, pauseOf, type Target } from 'evenkeel/engine';

import { withMoves } from '../rules/effects.js';
import { classDependenciesOf } from '../rules/lineage.js';
import { classesOf } from '../rules/membership.js';
import { ownerKey, parseOwner } from '../rules/owner.js';
import { GATEWAY_PROXIES } from '../rules/resources.js';
import type { SourceObject } from '../rules/source.js';
import { proxiesOf, readOwner } from './check-owner.js';
import { type Context, type Directory, readDirectory } from './open.js';
import { planGateway, type PlanOptions } from './plan-gateway.js';
import { readingsOf } from './read-gateway.js';
import { listOwners } from './read-owners.js';
import { withStandIns } from './unreadable-secrets.js';
import { unservedNotes } from './unserved.js';

export interface PlanQuery extends PlanOptions {
  only?: Target;
}

/**
 * Plans every GatewayProxy, and every owner that is ours or has left objects behind.
 * Asked about one GatewayProxy, it gives that plan first, and then those of its owners that would change.
 */
export async function* planGateways(given: Context, { only, stored, ...rest }: PlanQuery): AsyncIterable<ObjectPlan> {
  const context = { ...given, kube: withStandIns(given.kube) };
  const options = { ...rest, stored: stored && withStandIns(stored) };
  if (only && only.kind !== GATEWAY_PROXIES.kind) {
    yield* await planOwner(context, only, options);
    return;
  }
  const directory = await readDirectory(context);
  if (only) {
    const proxy = directory.proxies.get(keyOf(only));
    const plan = proxy && (await planGateway(context, { ...options, directory, proxy, withLineage: true }));
    if (plan) yield* [plan.proxy, ...plan.owners.filter(({ changes, guardKey }) => changes.length > 0 || guardKey)];
    return;
  }

  const plans: ObjectPlan[] = [];
  // Every gateway's run would write a policy's status, but only the first to come finds it out of date.
  const statuses = new Set<string>();
  for (const [, proxy] of [...directory.proxies].sort(([left], [right]) => (left < right ? -1 : 1))) {
    const plan = await planGateway(context, { ...options, directory, proxy, withLineage: false });
    const changes = plan.proxy.changes.filter(({ kind, name }) => !statuses.has(`${kind} ${name}`));
    for (const { kind, name, heldBy } of changes)
      if (!heldBy && kind.endsWith(' status')) statuses.add(`${kind} ${name}`);
    const { gateway, visits } = plan.seen;
    const notes =
      options.withEffects && !stored ? await unservedNotes(context, gateway, readingsOf(visits)) : undefined;
    yield { ...plan.proxy, changes, notes };
    plans.push(...plan.owners);
  }
  const mayHaveNoGateway = directory.classes.all.some(({ metadata }) => {
    const placement = directory.classes.placeNamed(metadata.name);
    return placement && !directory.proxies.has(placement.proxy ?? '');
  });
  const owners = mayHaveNoGateway ? [...(await listOwners(context)).objects.values()] : [];
  yield* merged([...plans, ...owners.flatMap((owner) => planWithoutGateway(owner, directory)).filter(needsPass)]);
}

/** Reads only the gateway that the owner belongs on. If it has none, any may hold it. */
async function planOwner(context: Context, target: Target, options: PlanOptions): Promise<ObjectPlan[]> {
  const { owner, ...directory } = await readOwner(context, target);
  const plans: ObjectPlan[] = [];
  for (const proxy of proxiesOf(owner, directory).flatMap((key) => directory.proxies.get(key) ?? [])) {
    const request = { ...options, directory, proxy, only: ownerKey(target), withLineage: true };
    plans.push(...(await planGateway(context, request)).owners);
  }
  return merged([...plans, ...(owner ? planWithoutGateway(owner, directory) : [])]);
}

function planWithoutGateway({ key, object, className }: SourceObject, directory: Directory): ObjectPlan[] {
  const { proxies, watched } = directory;
  const classes = classesOf({ key }, directory.classes);
  const placement = classes.placeNamed(className);
  if (proxies.has(placement?.proxy ?? '')) return [];
  const problems = placement ? [pauseOf(object, Date.now()) ?? classes.whyNoGateway(className, watched)] : [];
  const target = parseOwner(key);
  return [{ target, changes: [], problems, wakes: [{ target }], dependsOn: classDependenciesOf(className, classes) }];
}

/** An owner that moves has a plan on both gateways. */
function merged(plans: readonly ObjectPlan[]): ObjectPlan[] {
  const byOwner = new Map<string, ObjectPlan>();
  for (const second of plans) {
    const key = ownerKey(second.target);
    const first = byOwner.get(key);
    byOwner.set(key, first ? mergedPair(first, second) : second);
  }
  return [...byOwner.values()];
}

function mergedPair(first: ObjectPlan, second: ObjectPlan): ObjectPlan {
  const problems = new Map([...first.problems, ...second.problems].map((problem) => [problem.message, problem]));
  return {
    target: first.target,
    changes: [...first.changes, ...second.changes],
    problems: [...problems.values()],
    effects: withMoves([...(first.effects ?? []), ...(second.effects ?? [])]),
    unknown: first.unknown ?? second.unknown,
    dependsOn: first.dependsOn ?? second.dependsOn,
    produces: [...(first.produces ?? []), ...(second.produces ?? [])],
    wakes: [...(first.wakes ?? []), ...(second.wakes ?? [])],
  };
}
