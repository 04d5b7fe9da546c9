import type { Registry } from 'prom-client';

import { KubeClient } from '../clients/kubernetes/client.js';
import type { KubeReader } from '../clients/kubernetes/reader.js';
import type { Health } from '../rules/health.js';
import { keyOf, parseKey, targetOf } from '../rules/kubernetes/ref.js';
import { metadataOf } from '../rules/kubernetes/resource.js';
import { WriteWars } from '../rules/write-war.js';
import type { Reconciler } from '../worker/controller.js';
import { HealthMonitor } from '../worker/health-monitor.js';
import type { Settings } from '../worker/settings.js';
import { childrenActivities } from './activities.js';
import { appliedOf } from './child.js';
import { planFamilies } from './plan.js';
import { readFamilies } from './read.js';
import type { ControllerSpec } from './spec.js';
import { healthOf } from './status.js';
import { watchFamilies } from './watch.js';

export function reconcilerOf(spec: ControllerSpec, settings: Settings, metrics: Registry): Reconciler {
  const wars = new WriteWars();
  const healthOfParents = async (reader: KubeReader, keys?: string[]): Promise<Health[]> => {
    const judged: Health[] = [];
    for await (const page of readFamilies(spec, reader, keys))
      judged.push(...page.map((family) => healthOf(spec, family)));
    return judged.filter(({ findings }) => findings.length > 0);
  };

  return {
    watch(context, connection) {
      const { signal } = context;
      const kube = new KubeClient(connection, () => signal);
      const monitor = new HealthMonitor({
        controller: spec.name,
        resource: spec.kind,
        kube,
        metrics,
        signal,
        judge: (keys) => healthOfParents(kube, keys),
      });
      watchFamilies(spec, context, (parents) => monitor.changed(parents));
      void monitor.run();
    },
    activities: (kube) => ({
      ...spec.steps?.activities(kube, settings),
      ...childrenActivities({ spec, kube, settings, wars }),
    }),
    plan: (request) => planFamilies(spec, settings, request),
    async health({ reader, only, namespace }) {
      const objects = await healthOfParents(reader, only && [keyOf(only)]);
      return {
        objects: objects.filter(({ target }) => !namespace || (target.namespace ?? namespace) === namespace),
        unknown: [],
      };
    },
    async usersOf(related, reader) {
      const resource = spec.owns.find(({ kind }) => kind === related.kind);
      const object = resource && (await reader.get(metadataOf(resource), related));
      const parent = object && appliedOf(spec.name, { resource, object })?.parent;
      return parent === undefined ? [] : [targetOf(spec.kind.kind, parseKey(parent))];
    },
  };
}
