// A step of docker-compose.yml: installs the CRDs, and applies the examples with that stack's addresses.
import { lookup } from 'node:dns/promises';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

import { z } from 'zod';

import { AdminClient, type Manifest } from '../admin-client.js';
import { createAuthority } from '../certificates.js';
import { storeTlsSecret } from '../demos/store-tls.js';
import { installCrds, readManifests } from '../manifests.js';
import { packagePath } from '../paths.js';
import { waitFor } from '../wait.js';

const [folder, server, gateway, backend] = z
  .tuple([z.string(), z.url(), z.url(), z.string()])
  .parse(process.argv.slice(2));
const access = z
  .object({ ca: z.string(), token: z.string() })
  .parse(JSON.parse(readFileSync(join(folder, 'access.json'), 'utf8')));
const cluster = new AdminClient({ ...access, server });

await waitFor('kube-apiserver', () => cluster.request('GET', '/api/v1/namespaces/kube-system'));
await installCrds(cluster, ['external-secrets', 'apisix', 'cluster-api/current']);
for (const example of ['external-secrets', 'ingress', 'azure-json']) {
  for (const manifest of readManifests(packagePath('examples', example))) await cluster.apply(await adapted(manifest));
}
await cluster.apply(storeTlsSecret(createAuthority()));
cluster.close();

async function adapted(manifest: Manifest): Promise<Manifest> {
  const spec = z.looseObject({}).default({}).parse(manifest.spec);
  switch (manifest.kind) {
    case 'GatewayProxy': {
      const { provider } = z.object({ provider: z.looseObject({ controlPlane: z.looseObject({}) }) }).parse(spec);
      const controlPlane = { ...provider.controlPlane, endpoints: [gateway] };
      return { ...manifest, spec: { ...spec, provider: { ...provider, controlPlane } } };
    }
    case 'EndpointSlice':
      return { ...manifest, endpoints: [{ addresses: [(await lookup(backend, 4)).address] }] };
    case 'AzureMachinePool': {
      // No Cluster API runs here to set the owner, and there is no Azure to look an identity up in.
      const { apiVersion, kind, metadata } = (await cluster.get('MachinePool/fleet/workers')) ?? {};
      const ownerReferences = [{ apiVersion, kind, name: metadata?.name, uid: metadata?.uid }];
      return {
        ...manifest,
        metadata: { ...manifest.metadata, ownerReferences },
        spec: { ...spec, identity: 'SystemAssigned', userAssignedIdentities: undefined },
      };
    }
    default:
      return manifest;
  }
}
