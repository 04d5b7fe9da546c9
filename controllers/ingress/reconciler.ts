import type { Settings } from 'evenkeel';
import {
  type ApiConnection,
  KubeClient,
  LEASE_NAMESPACE,
  MAX_DELETIONS,
  parseKey,
  type Reconciler,
  targetOf,
} from 'evenkeel/engine';
import type { Registry } from 'prom-client';

import { readGoConfig } from './config-file.js';
import { ingressSettingsOf } from './flags.js';
import { gatewayActivities } from './gateway/activities/activities.js';
import { gatewaysOf } from './gateway/activities/check-owner.js';
import { diagnoseIngress } from './gateway/activities/diagnose.js';
import { EndpointLoops } from './gateway/activities/endpoint-loops.js';
import { ProxyLeases } from './gateway/activities/leases.js';
import { GatewayMetrics } from './gateway/activities/metrics.js';
import type { Context } from './gateway/activities/open.js';
import { planGateways } from './gateway/activities/plan.js';
import type { RouteSource } from './gateway/activities/source.js';
import { GATEWAY_PROXIES } from './gateway/rules/resources.js';
import type { OwnerIndex } from './gateway/rules/source.js';
import { judgeOwners, monitorOwners } from './health.js';
import { usersOf } from './related.js';
import { APISIX_SOURCES } from './sources/apisix/activities/sources.js';
import { ingressSource } from './sources/ingress/activities/source.js';
import { Caches } from './watcher/caches.js';
import { triggerEndpointLoops } from './watcher/endpoint-triggers.js';
import { RunTriggers } from './watcher/triggers.js';

/** The kinds whose objects ask for routes. */
const SOURCES: RouteSource[] = [ingressSource, ...APISIX_SOURCES];

/** What the steps and the commands need, apart from a connection to Kubernetes. */
export function contextOf(flags: Settings): Omit<Context, 'kube'> {
  return { settings: ingressSettingsOf(flags), defaultLimit: flags.get(MAX_DELETIONS), sources: SOURCES };
}

export function createReconciler(flags: Settings, registry: Registry): Reconciler {
  const shared = contextOf(flags);
  const metrics = new GatewayMetrics(registry);
  // The steps and the endpoint loops of one process take turns on one set of Leases, and read through one index.
  let leases: ProxyLeases | undefined;
  const leasesOn = (connection: ApiConnection) =>
    (leases ??= new ProxyLeases(new KubeClient(connection), flags.get(LEASE_NAMESPACE)));
  let index: OwnerIndex | undefined;

  return {
    watchesInWorker: true,
    watch(context, connection) {
      const caches = new Caches(context.watch, shared.settings, SOURCES);
      if (context.roles.watcher) caches.listen(new RunTriggers(caches, context.wake));
      if (context.roles.watcher)
        monitorOwners(context, { ...shared, kube: new KubeClient(connection, () => context.signal) }, caches, registry);
      if (!context.roles.worker) return;

      void context.listed.then(() => (index = caches));
      const loops = new EndpointLoops({
        context: { ...shared, kube: context.reader },
        leases: leasesOn(connection),
        metrics,
        usersOf: (proxy, services) => caches.usersOfServices(services).filter((key) => caches.proxyOf(key) === proxy),
        slicesOf: (service) => caches.slicesOf(service),
        wakeRun: (proxy, wake) => context.send(targetOf(GATEWAY_PROXIES.kind, parseKey(proxy)), wake),
        signal: context.signal,
      });
      triggerEndpointLoops(context, caches, loops);
      context.onStop(() => loops.stopped());
    },
    activities: (kube) =>
      gatewayActivities({ ...shared, kube, leases: leasesOn(kube.connection), index: () => index }, metrics),
    plan: ({ reader, ...request }) => planGateways({ ...shared, kube: reader }, request),
    health: ({ reader, ...request }) => judgeOwners({ ...shared, kube: reader }, request),
    writersOf: (target, reader) => gatewaysOf({ ...shared, kube: reader }, target),
    usersOf: (related, reader) => usersOf({ ...shared, kube: reader }, related),
    diagnose: (reader) =>
      diagnoseIngress({ ...shared, kube: reader }, readGoConfig(flags).leader_election_id ?? undefined),
  };
}
