import type { Registry } from 'prom-client';

import type { Context } from '../../../activities/gateway/open.js';
import { judgeIngresses } from '../../../activities/ingress/health.js';
import type { KubeClient } from '../../../clients/kubernetes/client.js';
import { ownerKey, parseOwner } from '../../../rules/gateway/owner.js';
import { INGRESSES } from '../../../rules/ingress/resources.js';
import { keyOf, parseKey, targetOf } from '../../../rules/kubernetes/ref.js';
import type { WatchContext } from '../../../watcher/engine/context.js';
import type { Caches } from '../../../watcher/ingress/caches.js';
import { suspectsAmong, triggerHealth } from '../../../watcher/ingress/health-triggers.js';
import { HealthMonitor } from '../../health-monitor.js';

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
