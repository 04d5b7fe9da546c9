import { z } from 'zod';

import type { AdminClient } from '../admin-client.js';
import { AzureStandIn } from '../azure/stand-in.js';
import { readManifests } from '../manifests.js';
import { packagePath } from '../paths.js';
import type { Demo } from './demo.js';

const POOL = 'AzureMachinePool/fleet/workers';
const SECRET = 'Secret/fleet/workers-azure-json';

// What examples/azure-json expects to find in Azure.
const PRINCIPAL = {
  tenantId: '11111111-1111-1111-1111-111111111111',
  clientId: '22222222-2222-2222-2222-222222222222',
  password: 'not-a-real-password',
};
const IDENTITY =
  '/subscriptions/33333333-3333-3333-3333-333333333333/resourceGroups/identities/providers/Microsoft.ManagedIdentity/userAssignedIdentities/nodes';
const CLIENT_ID = '44444444-4444-4444-4444-444444444444';

export const azureJsonDemo: Demo = {
  name: 'azure-json',
  crds: ['cluster-api/current'],
  async start({ cluster, authority, workspace }) {
    const azure = await AzureStandIn.start(authority);
    azure.directory.register(PRINCIPAL);
    azure.setIdentity(IDENTITY, CLIENT_ID);
    return {
      env: azure.env(workspace.write('azure-ca.pem', azure.ca)),
      examples: () => applyExamples(cluster),
      check: () => checkFile(cluster),
      hints: ({ kubectl }) => [
        {
          title: "Read the pool's azure.json, whose client ID came from the stand-in for Azure",
          commands: [
            `${kubectl} get secret workers-azure-json -n fleet -o go-template='{{index .data "azure.json" | base64decode}}'`,
          ],
        },
      ],
      stop: () => azure.close(),
    };
  },
};

async function applyExamples(cluster: AdminClient): Promise<void> {
  let owner: object | undefined;
  for (const manifest of readManifests(packagePath('examples', 'azure-json'))) {
    const { apiVersion, kind, metadata } = await cluster.apply(manifest);
    if (kind === 'MachinePool') owner = { apiVersion, kind, name: metadata.name, uid: metadata.uid };
  }
  await cluster.patch(POOL, { metadata: { ownerReferences: [owner] } });
}

async function checkFile(cluster: AdminClient): Promise<string> {
  const data = z.object({ 'azure.json': z.string() }).safeParse((await cluster.get(SECRET))?.data);
  if (!data.success) throw new Error(`${SECRET} holds no azure.json`);
  if (!Buffer.from(data.data['azure.json'], 'base64').includes(CLIENT_ID)) {
    throw new Error(`${SECRET} does not name the identity's client ID`);
  }
  return `${POOL} has its azure.json, with the client ID from the stand-in for Azure`;
}
