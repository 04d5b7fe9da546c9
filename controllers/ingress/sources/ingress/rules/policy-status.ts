import type { KubeObject, Resource } from 'evenkeel';
import { byKey, keyOf, type Service } from 'evenkeel/engine';

import { indexBy } from '../../../../../util/collections.js';
import { sameJson } from '../../../../../util/json.js';
import { compareText } from '../../../../../util/text.js';
import type { OurClasses } from '../../../gateway/rules/classes.js';
import { NETWORKING_GROUP } from '../../../gateway/rules/resources.js';
import type { StatusChange } from '../../../gateway/rules/translation.js';
import { ACCEPTED, nextConditions, type Verdict } from '../../shared/rules/conditions.js';
import { oversized } from '../../shared/rules/plugins.js';
import { PLUGIN_CONFIGS, type PluginConfig } from '../../shared/rules/resources.js';
import { type PolicyTarget, servicesOf, serviceTargetsOf, targetedIngresses, targetedServices } from './references.js';
import {
  type Ancestor,
  type Ingress,
  ROUTE_POLICIES,
  type RoutePolicy,
  TRAFFIC_POLICIES,
  type TrafficPolicy,
} from './resources.js';
import { invalidPolicy, routeConditions } from './translate/route-policy.js';
import { oversizedPolicy, targetFault, winnerFor } from './translate/traffic-policy.js';

const MOST_ANCESTORS = 16;

export interface PolicyInputs {
  controllerName: string;
  classes: OurClasses;
  ingresses: readonly Ingress[];
  /** At least those that a BackendTrafficPolicy targets by section. */
  services: ReadonlyMap<string, Service>;
  routePolicies: readonly RoutePolicy[];
  trafficPolicies: readonly TrafficPolicy[];
  pluginConfigs: readonly PluginConfig[];
}

/**
 * The statuses of policies and plugin configs that are out of date. They are worked out for every class of ours,
 * whichever gateway asks, so two gateways' runs never disagree over one.
 */
export function statusChanges(inputs: PolicyInputs, time: number): StatusChange[] {
  const now = new Date(time).toISOString().replace(/\.\d+Z$/, 'Z');
  const { controllerName, classes, routePolicies, trafficPolicies, pluginConfigs } = inputs;
  const ingresses = byKey(inputs.ingresses);
  const users = trafficPolicies.length > 0 ? indexBy(inputs.ingresses, servicesOf) : new Map<string, Ingress[]>();
  const byIngress = indexBy(routePolicies, targetedIngresses);
  const byService = indexBy(trafficPolicies, targetedServices);
  const underClass = (ingress: Ingress | undefined, verdict: Verdict): [string, Verdict][] => {
    const className = ingress && classes.place(ingress)?.className;
    return className ? [[className, verdict]] : [];
  };
  const changed = (resource: Resource, policy: RoutePolicy | TrafficPolicy, verdicts: [string, Verdict][]) => {
    const before = policy.status?.ancestors ?? [];
    const ancestors = nextAncestors(policy, before, verdicts, controllerName, now);
    const change: StatusChange = { resource, object: policy, before: policy.status, status: { ancestors } };
    if (ancestors.length < before.length) change.correction = 'StaleAncestor';
    return sameJson(before, ancestors) ? [] : [change];
  };

  return [
    ...routePolicies.flatMap((policy) => {
      const verdicts = targetedIngresses(policy).flatMap((key) =>
        underClass(ingresses.get(key), routeVerdict(policy, byIngress.get(key))),
      );
      return changed(ROUTE_POLICIES, policy, verdicts);
    }),
    ...trafficPolicies.flatMap((policy) => {
      const verdicts = serviceTargetsOf(policy).flatMap((target) => {
        const { key } = target;
        const verdict = trafficVerdict(policy, byService.get(key), target, inputs.services.get(key));
        return (users.get(key) ?? []).flatMap((ingress) => underClass(ingress, verdict));
      });
      return changed(TRAFFIC_POLICIES, policy, verdicts);
    }),
    ...pluginConfigs.flatMap((config) => {
      if (!classes.named(config.spec?.ingressClassName)) return [];
      const before = config.status?.conditions ?? [];
      const excess = oversized(config);
      const verdict: Verdict = excess ? { reason: 'Invalid', message: excess.message } : ACCEPTED;
      const conditions = nextConditions(config, before, verdict, now);
      const change = { resource: PLUGIN_CONFIGS, object: config, before: config.status, status: { conditions } };
      return sameJson(before, conditions) ? [] : [change];
    }),
  ];
}

/** The Services whose ports decide whether a policy is valid. */
export function sectionedServicesOf(policy: TrafficPolicy): string[] {
  return serviceTargetsOf(policy).flatMap(({ key, section }) => (section === undefined ? [] : key));
}

function routeVerdict(policy: RoutePolicy, peers: readonly RoutePolicy[] | undefined): Verdict {
  const [{ conflict }, invalid] = [routeConditions(peers), invalidPolicy(policy)];
  if (conflict) return { reason: 'Conflicted', message: conflict.message };
  return invalid ? { reason: 'Invalid', message: invalid.message } : ACCEPTED;
}

function trafficVerdict(
  policy: TrafficPolicy,
  peers: readonly TrafficPolicy[] | undefined,
  target: PolicyTarget,
  service: Service | undefined,
): Verdict {
  const { key, section } = target;
  const fault = targetFault(target, service) ?? oversizedPolicy(policy)?.message;
  if (fault) return { reason: 'Invalid', message: fault };
  const winner = winnerFor(peers, key, section) ?? policy;
  if (winner === policy) return ACCEPTED;
  return { reason: 'Conflicted', message: `the older policy ${keyOf(winner.metadata)} applies to Service ${key}` };
}

/** One entry of ours per class, in which any failure outranks success. Entries that are not ours stay as they are. */
function nextAncestors(
  policy: KubeObject,
  before: readonly Ancestor[],
  verdicts: [string, Verdict][],
  controllerName: string,
  now: string,
): Ancestor[] {
  const pending = new Map<string, Verdict>();
  for (const [className, verdict] of verdicts) {
    if ((pending.get(className) ?? ACCEPTED) === ACCEPTED) pending.set(className, verdict);
  }
  const carried = before.flatMap((ancestor) => {
    const { kind, name } = ancestor.ancestorRef;
    if (ancestor.controllerName !== controllerName || kind !== 'IngressClass') return [ancestor];
    const verdict = pending.get(name);
    pending.delete(name);
    return verdict
      ? [{ ...ancestor, conditions: nextConditions(policy, ancestor.conditions ?? [], verdict, now) }]
      : [];
  });
  const added = [...pending]
    .sort(([left], [right]) => compareText(left, right))
    .map(([name, verdict]) => ({
      ancestorRef: { group: NETWORKING_GROUP, kind: 'IngressClass', name },
      controllerName,
      conditions: nextConditions(policy, [], verdict, now),
    }));
  return [...carried, ...added].slice(0, MOST_ANCESTORS);
}
