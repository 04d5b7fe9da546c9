import { z } from 'zod';

import type { AdminClient } from '../admin-client.js';
import { startOperatorStandIn } from '../external-secrets/operator-stand-in.js';
import { readManifests } from '../manifests.js';
import { packagePath } from '../paths.js';
import type { Demo } from './demo.js';

const NAME = 'registry-credentials';
const LABEL = 'example.com/registry-access=true';

const statusSchema = z
  .object({
    conditions: z.array(z.object({ type: z.string(), status: z.string() })).default([]),
    failedNamespaces: z.array(z.object({ namespace: z.string(), reason: z.string().default('') })).default([]),
  })
  .prefault({});

export const externalSecretsDemo: Demo = {
  name: 'external-secrets',
  crds: ['external-secrets'],
  start: ({ cluster }) => ({
    examples: readManifests(packagePath('examples', 'external-secrets')),
    stop: startOperatorStandIn(cluster),
    check: () => checkFanOut(cluster),
    hints: ({ kubectl }) => [
      {
        title: 'Label a namespace, and its ExternalSecret appears',
        commands: [
          `${kubectl} label namespace search ${LABEL}`,
          `${kubectl} wait --for=create externalsecret/${NAME} -n search`,
        ],
      },
      {
        title: 'Delete an ExternalSecret, and it comes back. Then open that run in the Temporal UI',
        commands: [
          `${kubectl} delete externalsecret/${NAME} -n payments --wait=false`,
          `${kubectl} wait --for=create externalsecret/${NAME} -n payments`,
        ],
      },
    ],
  }),
};

async function checkFanOut(cluster: AdminClient): Promise<string> {
  const parent = `ClusterExternalSecret/${NAME}`;
  const { conditions, failedNamespaces } = statusSchema.parse((await cluster.get(parent))?.status);
  const [failure] = failedNamespaces;
  if (failure) throw new Error(`${parent} failed in namespace ${failure.namespace}: ${failure.reason}`);
  if (!conditions.some(({ type, status }) => type === 'Ready' && status === 'True')) {
    throw new Error(`${parent} is not Ready`);
  }

  const namespaces = (await cluster.list('Namespace', { labelSelector: LABEL })).flatMap(
    ({ metadata }) => metadata.name ?? [],
  );
  if (namespaces.length === 0) throw new Error(`no namespace has the label ${LABEL}`);
  for (const namespace of namespaces) {
    if (!(await cluster.get(`ExternalSecret/${namespace}/${NAME}`))) {
      throw new Error(`namespace ${namespace} has no ExternalSecret ${NAME}`);
    }
  }
  return `${parent} has its ExternalSecret in ${namespaces.join(' and ')}`;
}
