import type { Registry } from 'prom-client';

import { fanOutActivities } from '../../../activities/external-secrets/activities.js';
import { judgeFanOuts } from '../../../activities/external-secrets/health.js';
import { IncurableDrift } from '../../../activities/external-secrets/incurable-drift.js';
import { planFanOuts } from '../../../activities/external-secrets/plan.js';
import { KubeClient } from '../../../clients/kubernetes/client.js';
import { PARENTS } from '../../../rules/external-secrets/resources.js';
import { FanOutTriggers } from '../../../watcher/external-secrets/triggers.js';
import type { Reconciler } from '../../controller.js';
import { MAX_DELETIONS } from '../../flags.js';
import { HealthMonitor } from '../../health-monitor.js';
import type { Settings } from '../../settings.js';
import { diagnose } from './diagnose.js';
import { EXTENDED_METRIC_LABELS } from './flags.js';
import { ParentMetrics } from './metrics.js';

export function createReconciler(settings: Settings, registry: Registry): Reconciler {
  const defaultLimit = settings.get(MAX_DELETIONS);
  const incurable = new IncurableDrift();
  const metrics = new ParentMetrics(registry, settings.get(EXTENDED_METRIC_LABELS));
  return {
    watch(context, connection) {
      const triggers: FanOutTriggers = new FanOutTriggers(context, (names) => monitor.changed(names));
      const monitor = new HealthMonitor({
        controller: 'external-secrets',
        resource: PARENTS,
        kube: new KubeClient(connection, () => context.signal),
        metrics: registry,
        judge: (names) => names.flatMap((name) => triggers.healthOf(name)),
        signal: context.signal,
      });
      metrics.parents = triggers.parents;
      void context.listed.then(() => {
        monitor.changed([...triggers.parents.entries()].map(([name]) => name));
        return monitor.run();
      });
    },
    activities: (kube) => fanOutActivities({ kube, defaultLimit, incurable }),
    plan: ({ reader, only }) => planFanOuts(reader, { defaultLimit, isIncurable: incurable.has }, only?.name),
    health: ({ reader, only }) => judgeFanOuts(reader, only?.name),
    onPass: (report) => metrics.notePass(report),
    diagnose,
  };
}
