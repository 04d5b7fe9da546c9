import pMap from 'p-map';

import type { RunStatus } from '../../engine/rules/run.js';
import { type Sandbox, uniqueName } from './sandbox.js';

export const PARENT_FINALIZER = 'externalsecrets.external-secrets.io/clusterexternalsecret-cleanup';
export const READY = [{ type: 'Ready', status: 'True' }];
export const NOT_READY = [{ type: 'Ready', status: 'False', message: 'one or more namespaces failed' }];

export function childSpec(key = 'first') {
  return {
    secretStoreRef: { kind: 'ClusterSecretStore', name: 'vault' },
    data: [{ secretKey: 'token', remoteRef: { key } }],
  };
}

/** One ClusterExternalSecret, with a label of its own that selects namespaces, so that tests can share a cluster. */
export function fanOutFixture(sandbox: Sandbox, name = uniqueName('parent')) {
  const { cluster } = sandbox;
  const label = uniqueName('label');
  const labels = { [label]: 'yes' };
  const ref = `ClusterExternalSecret/${name}`;
  const workflowId = `clusterexternalsecret/${name}`;
  const allChildren = async () =>
    (await cluster.list('ExternalSecret')).filter(({ metadata }) => metadata.ownerReferences?.[0]?.name === name);

  return {
    name,
    label,
    labels,
    ref,
    workflowId,
    finalizer: `externalsecrets.external-secrets.io/ces-${name}`,

    create: (spec: object = {}, metadata: object = {}) =>
      cluster.create({
        apiVersion: 'external-secrets.io/v1',
        kind: 'ClusterExternalSecret',
        metadata: { name, ...metadata },
        spec: { namespaceSelectors: [{ matchLabels: labels }], externalSecretSpec: childSpec(), ...spec },
      }),
    edit: (spec: object) => cluster.patch(ref, { spec }),
    annotate: (annotations: Record<string, string | null>) => cluster.patch(ref, { metadata: { annotations } }),
    get: () => cluster.get(ref),
    status: async () => (await cluster.get(ref))?.status,

    /** Selected namespaces, in sorted order. */
    async namespaces(count: number, more: Record<string, string> = {}) {
      const names = await pMap(Array.from({ length: count }), () => sandbox.createNamespace({ ...labels, ...more }), {
        concurrency: 16,
      });
      return names.sort();
    },
    deselect: (namespace: string) =>
      cluster.patch(`Namespace/${namespace}`, { metadata: { labels: { [label]: null } } }),
    finalizersOn: async (namespace: string) => (await cluster.get(`Namespace/${namespace}`))?.metadata.finalizers ?? [],

    child: (namespace: string, childName = name) => cluster.get(`ExternalSecret/${namespace}/${childName}`),
    allChildren,
    /** The namespaces that have a child, sorted. */
    served: async () => (await allChildren()).map(({ metadata }) => metadata.namespace).sort(),

    createForeign: (namespace: string, metadata: object = {}, spec: object = childSpec('foreign')) =>
      cluster.create({
        apiVersion: 'external-secrets.io/v1',
        kind: 'ExternalSecret',
        metadata: { name, namespace, ...metadata },
        spec,
      }),

    events: () => cluster.list('Event', { fieldSelector: `involvedObject.name=${name}` }),

    /** The status of its latest run. */
    run: () => sandbox.client.workflow.getHandle(workflowId).query<RunStatus>('status'),
    /** The outcome of a full pass that begins after this call. */
    reconcile: (): Promise<RunStatus> =>
      sandbox.client.workflow.execute('reconcileClusterExternalSecret', {
        workflowId: uniqueName('ask'),
        taskQueue: 'evenkeel',
        args: [{ name }],
      }),
  };
}
