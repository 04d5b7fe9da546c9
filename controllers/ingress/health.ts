import type { Registry } from 'prom-client';

import type { Context } from './gateway/activities/open.js';
import { judgeIngresses } from './sources/ingress/activities/health.js';
import type { KubeClient } from '../../engine/clients/kubernetes/client.js';
import { ownerKey, parseOwner } from './gateway/rules/owner.js';
import { INGRESSES } from './sources/ingress/rules/resources.js';
import { keyOf, parseKey, targetOf } from '../../engine/rules/kubernetes/ref.js';
import type { WatchContext } from '../../engine/watcher/context.js';
import type { Caches } from './watcher/caches.js';
import { suspectsAmong, triggerHealth } from './watcher/health-triggers.js';
import { HealthMonitor } from '../../engine/worker/health-monitor.js';

export function monitorIngresses(
  { listed, signal }: WatchContext,
  context: Context<KubeClient>,
  caches: Caches,
  metrics: Registry,
): void {
  const toOwners = (keys: string[]) => keys.map((key) => ownerKey(targetOf(INGRESSES.kind, parseKey(key))));
  const toKeys = (owners: string[]) =>
    owners.map(parseOwner).flatMap((owner) => (owner.kind === INGRESSES.kind ? keyOf(owner) : []));

  const monitor = new HealthMonitor({
    controller: 'ingress',
    resource: INGRESSES,
    kube: context.kube,
    metrics,
    signal,
    async judge(changed) {
      const keys = toKeys(suspectsAmong(caches, toOwners(changed)));
      if (keys.length === 0) return [];
      const { objects } = await judgeIngresses(context, { keys });
      // A rival that was read and found well must lose the findings that it had.
      return [...keys.map((key) => ({ target: targetOf(INGRESSES.kind, parseKey(key)), findings: [] })), ...objects];
    },
  });
  triggerHealth(
    caches,
    (owners) => monitor.changed(toKeys(owners)),
    () => toOwners(monitor.troubled()),
  );
  void listed.then(() => {
    monitor.changed(toKeys(caches.owners().map(([owner]) => owner)));
    return monitor.run();
  });
}
