import { targetOf } from '../../../../engine/rules/kubernetes/ref.js';
import { causeOf } from '../../../../engine/watcher/context.js';
import type { Controller, Reconciler } from '../../../../engine/worker/controller.js';
import { checksumActivities } from './activities.js';
import { changesTo, CONFIG_MAPS } from './rules.js';

const reconciler: Reconciler = {
  watch({ watch, wake }) {
    watch({
      resource: CONFIG_MAPS,
      keep: (configMap) => (changesTo(configMap).length > 0 ? configMap.metadata.resourceVersion : undefined),
      onChange(change) {
        if (change.after) wake(targetOf('ConfigMap', change.ref), causeOf('ConfigMap', change));
      },
    });
  },
  activities: checksumActivities,
  async *plan({ reader, only }) {
    for await (const page of reader.pages(CONFIG_MAPS, only)) {
      for (const each of page)
        yield { target: targetOf('ConfigMap', each.metadata), changes: changesTo(each), problems: [] };
    }
  },
};

export const checksum: Controller = {
  name: 'checksum',
  kinds: [{ resource: CONFIG_MAPS, shortNames: ['cm'] }],
  related: [],
  workflows: new URL('./workflow.js', import.meta.url),
  flags: [],
  rights: [{ group: '', resources: ['configmaps'], verbs: ['get', 'list', 'watch', 'patch'] }],
  load: () => Promise.resolve(reconciler),
};
