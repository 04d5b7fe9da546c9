import { afterAll, beforeAll } from 'vitest';

import { AzureStandIn } from '../../sandbox/azure/stand-in.js';
import { clusterApiManifests, fileIn, identityId, userAssigned } from './azure.js';
import type { Sandbox } from './sandbox.js';

/** In every password that {@link useAzure} makes, so that a test can search for it. */
export const MARKER = 'marker-password';

/** Gives a test file a stand-in for Azure. Call it after `useSandbox`, and do not destructure the result. */
export function useAzure(sandbox: Sandbox, version: 'v1beta1' | 'v1beta2' = 'v1beta2') {
  const azure = {
    standIn: undefined as unknown as AzureStandIn,
    /** Every Evenkeel process and command needs this, or it would call the real Azure. */
    env: {} as Record<string, string>,
    createFleet: (changes = {}) => createFleet(sandbox, azure.standIn, version, changes),
  };
  beforeAll(async () => {
    azure.standIn = await AzureStandIn.start(sandbox.authority);
    azure.env = azure.standIn.env(sandbox.workspace.write('azure-ca.pem', azure.standIn.ca));
  });
  afterAll(() => azure.standIn?.close());
  return azure;
}

/** A namespace with a Cluster and all that it refers to, and a principal and an identity of its own in Azure. */
async function createFleet(sandbox: Sandbox, standIn: AzureStandIn, version, changes) {
  const namespace = await sandbox.createNamespace();
  const manifests = clusterApiManifests(namespace, version);
  const principal = { tenantId: `tenant-${namespace}`, clientId: namespace, password: `${MARKER}-${namespace}` };
  const resourceId = identityId(namespace);
  standIn.directory.register(principal);
  standIn.setIdentity(resourceId, 'cid-1');

  const objects = [
    manifests.storedSecret(changes.stored ?? principal.password),
    manifests.identity({ tenantID: principal.tenantId, clientID: principal.clientId, ...changes.identity }),
    manifests.azureCluster(changes.azureCluster),
    manifests.cluster(changes.cluster),
  ];
  await Promise.all(objects.map((object) => sandbox.cluster.create(object)));

  const secret = (pool = 'workers') => sandbox.cluster.get(`Secret/${namespace}/${pool}-azure-json`);
  const runId = (pool = 'workers') => `azuremachinepool/${namespace}/${pool}`;
  return {
    namespace,
    manifests,
    principal,
    resourceId,
    /** A pool's spec that needs this fleet's identity looked up. */
    userAssigned: userAssigned(resourceId),
    secret,
    runId,

    async addPool(spec = {}, { name = 'workers', ...metadata } = {}) {
      const owner = await sandbox.cluster.apply(manifests.machinePool(name));
      return sandbox.cluster.create(manifests.pool(owner, spec, metadata));
    },

    /** `object` is `Kind/name`. */
    patch: (object: string, patch: object) => sandbox.cluster.patch(object.replace('/', `/${namespace}/`), patch),
    delete: (object: string) => sandbox.cluster.delete(object.replace('/', `/${namespace}/`)),

    /** The fields of a pool's azure.json. */
    file: async (pool?: string) => JSON.parse(fileIn(await secret(pool)) ?? 'null'),

    /** The status of a pool's latest run. */
    status: (pool?: string) =>
      sandbox.client.workflow
        .getHandle(runId(pool))
        .query('status')
        .catch(() => undefined),

    events: () => sandbox.cluster.list('Event', { namespace, fieldSelector: 'involvedObject.kind=AzureMachinePool' }),
    lookups: () => standIn.received('lookup').filter(({ path }) => path === resourceId),
  };
}
