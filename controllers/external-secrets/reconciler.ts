import type { Settings } from 'evenkeel';
import { HealthMonitor, KubeClient, MAX_DELETIONS, type Reconciler } from 'evenkeel/engine';
import type { Registry } from 'prom-client';

import { fanOutActivities } from './activities/activities.js';
import { checkFanOutHealth, planFanOuts } from './activities/plan.js';
import { WebhookMutations } from './activities/webhook-mutations.js';
import { diagnose } from './diagnose.js';
import { EXTENDED_METRIC_LABELS } from './flags.js';
import { ParentMetrics } from './metrics.js';
import { concernedParents } from './related.js';
import { PARENTS } from './rules/resources.js';
import { FanOutTriggers } from './watcher/triggers.js';

export function createReconciler(settings: Settings, registry: Registry): Reconciler {
  const defaultLimit = settings.get(MAX_DELETIONS);
  const mutations = new WebhookMutations();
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
    activities: (kube) => fanOutActivities({ kube, defaultLimit, mutations }),
    plan: ({ reader, only }) => planFanOuts(reader, { defaultLimit, isMutatedByWebhook: mutations.has }, only?.name),
    health: ({ reader, only }) => checkFanOutHealth(reader, only?.name),
    usersOf: concernedParents,
    onPass: (report) => metrics.notePass(report),
    diagnose,
  };
}
