import { type Controller, NAMESPACES, SECRETS } from 'evenkeel';

import { AUTHORITY_HOST, LOOKUP_RATE, RESOURCE_MANAGER_ENDPOINT, SECRET_MODE, WATCH_FILTER } from './flags.js';
import { CONTROLLER } from './rules/names.js';
import {
  AZURE_CLUSTERS,
  CLUSTER_API_GROUP,
  CLUSTER_IDENTITIES,
  CLUSTERS,
  CONTROL_PLANES,
  MACHINE_POOLS,
  POOLS,
} from './rules/resources.js';

const READ = ['get', 'list', 'watch'];
const AZURE_KINDS = [AZURE_CLUSTERS, CONTROL_PLANES, CLUSTER_IDENTITIES];

export const azureJson: Controller = {
  name: CONTROLLER,
  kinds: [{ resource: POOLS, shortNames: ['amp'] }],
  related: [...MACHINE_POOLS, ...CLUSTERS, ...AZURE_KINDS, SECRETS, NAMESPACES],
  describes: [{ resource: NAMESPACES, shortNames: ['ns'] }, { resource: SECRETS }],
  workflows: new URL('./workflows/workflows.js', import.meta.url),
  flags: [SECRET_MODE, WATCH_FILTER, LOOKUP_RATE, AUTHORITY_HOST, RESOURCE_MANAGER_ENDPOINT],
  rights: [
    { group: POOLS.group, resources: [POOLS, ...AZURE_KINDS].map(({ plural }) => plural), verbs: READ },
    { group: CLUSTER_API_GROUP, resources: ['clusters', 'machinepools'], verbs: READ },
    { group: '', resources: ['namespaces'], verbs: READ },
    { group: '', resources: ['secrets'], verbs: [...READ, 'create', 'update'] },
    { group: '', resources: ['events'], verbs: ['get', 'create'] },
  ],
  load: async (settings, metrics) => (await import('./reconciler.js')).createReconciler(settings, metrics),
};
