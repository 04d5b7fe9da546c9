import { CONTROLLERS } from '../../engine/worker/flags.js';
import { selectControllers } from '../../engine/worker/installation.js';
import type { CommandDefinition } from '../../engine/worker/program.js';
import { sameJson } from '../../util/json.js';
import { printJson } from '../terminal.js';

export const rbac: CommandDefinition = {
  name: 'rbac',
  group: 'Other',
  summary: 'print the ClusterRole that the controllers need',
  description: 'Prints a ClusterRole with the rights that the controllers need, as JSON that kubectl takes.',
  flags: [CONTROLLERS],
  examples: ['evenkeel rbac | kubectl apply -f -', 'evenkeel rbac --controllers {controller}'],
  action(_words, settings) {
    const rights = selectControllers(settings).flatMap((controller) => controller.rights);
    const rules = [
      ...rights
        .filter((right, index) => rights.findIndex((each) => sameJson(each, right)) === index)
        .map(({ group, ...rule }) => ({ apiGroups: [group], ...rule })),
      // The UID of this namespace tells one cluster from another.
      { apiGroups: [''], resources: ['namespaces'], resourceNames: ['kube-system'], verbs: ['get'] },
    ];
    printJson({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: settings.program.name },
      rules,
    });
    return Promise.resolve();
  },
};
