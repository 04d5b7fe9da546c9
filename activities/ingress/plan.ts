import { type KubeReader, listAll } from '../../clients/kubernetes/reader.js';
import { pauseOf } from '../../rules/engine/pause.js';
import { needsPass, type ObjectPlan } from '../../rules/engine/plan.js';
import { noGateway } from '../../rules/ingress/classes.js';
import { classDependenciesOf } from '../../rules/ingress/lineage.js';
import { GATEWAY_PROXIES, INGRESSES } from '../../rules/ingress/resources.js';
import { keyOf, type Target, targetOf } from '../../rules/kubernetes/ref.js';
import { planGateway } from './plan-gateway.js';
import { type Context, type Directory, readDirectory } from './site.js';

/**
 * Plans every GatewayProxy and every Ingress that is ours or has left objects behind.
 * Asked about one GatewayProxy, it gives that plan first, and then those of its Ingresses that would change.
 */
export async function* planIngresses(
  context: Context,
  { only, offline, stored }: { only?: Target; offline?: boolean; stored?: KubeReader },
): AsyncIterable<ObjectPlan> {
  const directory = await readDirectory(context);
  const withLineage = only !== undefined;
  if (only?.kind === GATEWAY_PROXIES.kind) {
    const proxy = directory.proxies.get(keyOf(only));
    const plan = proxy && (await planGateway(context, { directory, proxy, offline, stored, withLineage }));
    if (plan) yield* [plan.proxy, ...plan.ingresses.filter(({ changes }) => changes.length > 0)];
    return;
  }

  const plans = new Map<string, ObjectPlan>();
  const add = (plan: ObjectPlan) => plans.set(keyOf(plan.target), merged(plans.get(keyOf(plan.target)), plan));
  for (const proxy of directory.proxies.values()) {
    const plan = await planGateway(context, {
      directory,
      proxy,
      only: only && keyOf(only),
      offline,
      stored,
      withLineage,
    });
    if (!only) yield plan.proxy;
    plan.ingresses.forEach(add);
  }
  for (const plan of await planStrays(context, directory, only)) {
    if (needsPass(plan) || (only && !plans.has(keyOf(only)))) add(plan);
  }
  yield* plans.values();
}

/** Ingresses that belong on no gateway. */
async function planStrays({ kube }: Context, { classes, proxies }: Directory, only?: Target): Promise<ObjectPlan[]> {
  const ingresses = only ? [await kube.get(INGRESSES, only)] : await listAll(kube, INGRESSES);
  return ingresses.flatMap((ingress) => {
    const placement = ingress && classes.place(ingress);
    if (!ingress || proxies.has(placement?.proxy ?? '')) return [];
    const problems = placement ? [pauseOf(ingress, Date.now()) ?? noGateway(placement)] : [];
    const target = targetOf(INGRESSES.kind, ingress.metadata);
    return [{ target, changes: [], problems, wakes: [{ target }], dependsOn: classDependenciesOf(ingress, classes) }];
  });
}

/** An Ingress that moves has a plan on both gateways. */
function merged(first: ObjectPlan | undefined, second: ObjectPlan): ObjectPlan {
  if (!first) return second;
  const problems = new Map([...first.problems, ...second.problems].map((problem) => [problem.message, problem]));
  return {
    target: first.target,
    changes: [...first.changes, ...second.changes],
    problems: [...problems.values()],
    unknown: first.unknown ?? second.unknown,
    dependsOn: first.dependsOn ?? second.dependsOn,
    produces: [...(first.produces ?? []), ...(second.produces ?? [])],
    wakes: [...(first.wakes ?? []), ...(second.wakes ?? [])],
  };
}
