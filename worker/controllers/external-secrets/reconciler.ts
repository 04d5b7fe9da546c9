import type { Registry } from 'prom-client';

import { fanOutActivities } from '../../../activities/external-secrets/activities.js';
import { IncurableDrift } from '../../../activities/external-secrets/incurable-drift.js';
import { planFanOuts } from '../../../activities/external-secrets/plan.js';
import { FanOutTriggers } from '../../../watcher/external-secrets/triggers.js';
import type { Reconciler } from '../../controller.js';
import { MAX_DELETIONS } from '../../flags.js';
import type { Settings } from '../../settings.js';
import { diagnose } from './diagnose.js';
import { EXTENDED_METRIC_LABELS } from './flags.js';
import { ParentMetrics } from './metrics.js';

export function createReconciler(settings: Settings, registry: Registry): Reconciler {
  const defaultLimit = settings.get(MAX_DELETIONS);
  const incurable = new IncurableDrift();
  const metrics = new ParentMetrics(registry, settings.get(EXTENDED_METRIC_LABELS));
  return {
    watch(context) {
      metrics.parents = new FanOutTriggers(context).parents;
    },
    activities: (kube) => fanOutActivities({ kube, defaultLimit, incurable }),
    plan: ({ reader, only }) => planFanOuts(reader, { defaultLimit, isIncurable: incurable.has }, only?.name),
    onPass: (report) => metrics.notePass(report),
    diagnose,
  };
}
