import { type Controller, NAMESPACES, SECRETS } from 'evenkeel';

import { EXTENDED_METRIC_LABELS } from './flags.js';
import { isNamespaceFinalizer, PARENT_FINALIZER } from './rules/finalizers.js';
import { CHILDREN, PARENTS } from './rules/resources.js';

const { group } = PARENTS;

export const externalSecrets: Controller = {
  name: 'external-secrets',
  kinds: [{ resource: PARENTS, shortNames: ['ces'] }],
  related: [CHILDREN, NAMESPACES],
  describes: [
    { resource: CHILDREN, shortNames: ['es'] },
    { resource: NAMESPACES, shortNames: ['ns'] },
    { resource: SECRETS },
  ],
  workflows: new URL('./workflows/workflow.js', import.meta.url),
  flags: [EXTENDED_METRIC_LABELS],
  rights: [
    { group, resources: ['clusterexternalsecrets'], verbs: ['get', 'list', 'watch', 'patch'] },
    { group, resources: ['clusterexternalsecrets/status'], verbs: ['patch'] },
    // Setting blockOwnerDeletion on a child needs this where owner references are policed, as on OpenShift.
    { group, resources: ['clusterexternalsecrets/finalizers'], verbs: ['update'] },
    { group, resources: ['externalsecrets'], verbs: ['get', 'list', 'watch', 'create', 'update', 'delete'] },
    { group: '', resources: ['namespaces'], verbs: ['get', 'list', 'watch', 'patch'] },
    { group: '', resources: ['events'], verbs: ['get', 'create'] },
  ],
  finalizers: [
    { resource: NAMESPACES, isOurs: isNamespaceFinalizer },
    { resource: PARENTS, isOurs: (finalizer) => finalizer === PARENT_FINALIZER },
  ],
  load: async (settings, metrics) => (await import('./reconciler.js')).createReconciler(settings, metrics),
};
