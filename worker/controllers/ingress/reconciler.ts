import type { Registry } from 'prom-client';

import { ingressActivities } from '../../../activities/ingress/activities.js';
import { gatewaysOf } from '../../../activities/ingress/check-ingress.js';
import { diagnoseIngress } from '../../../activities/ingress/diagnose.js';
import { GatewayMetrics } from '../../../activities/ingress/metrics.js';
import { planIngresses } from '../../../activities/ingress/plan.js';
import { watchIngresses } from '../../../watcher/ingress/watch.js';
import type { Reconciler } from '../../controller.js';
import { MAX_DELETIONS } from '../../flags.js';
import type { Settings } from '../../settings.js';
import { readGoConfig } from './config-file.js';
import { ingressSettingsOf } from './flags.js';

export function createReconciler(flags: Settings, registry: Registry): Reconciler {
  const shared = { settings: ingressSettingsOf(flags), defaultLimit: flags.get(MAX_DELETIONS) };
  const metrics = new GatewayMetrics(registry);
  return {
    watch: (context) => watchIngresses(context, shared.settings),
    activities: (kube) => ingressActivities({ ...shared, kube }, metrics),
    plan: ({ reader, ...request }) => planIngresses({ ...shared, kube: reader }, request),
    writersOf: (target, reader) => gatewaysOf({ ...shared, kube: reader }, target),
    diagnose: (reader) =>
      diagnoseIngress({ ...shared, kube: reader }, readGoConfig(flags).leader_election_id ?? undefined),
  };
}
