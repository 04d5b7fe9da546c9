import { z } from 'zod';

import type { AdminClient } from '../admin-client.js';
import { readManifests } from '../manifests.js';
import { packagePath } from '../paths.js';
import type { Demo } from './demo.js';
import { tlsSecretFor } from './store-tls.js';

const HOST = 'api.example.com';

const OBJECTS = [
  'ApisixRoute/api/orders',
  'ApisixUpstream/api/orders',
  'ApisixTls/api/api',
  'ApisixConsumer/api/partner',
  'ApisixGlobalRule/apisix/metrics',
];

const acceptedSchema = z.object({ conditions: z.tuple([z.object({ status: z.literal('True') })]) });

/** Puts one object of each of APISIX's own kinds on the gateway of the `ingress` demo. */
export const apisixResourcesDemo: Demo = {
  name: 'apisix-resources',
  crds: [],
  start: ({ cluster, authority }) => ({
    examples: readManifests(packagePath('examples', 'apisix-resources')).flatMap((manifest) =>
      manifest.kind === 'Namespace' ? [manifest, tlsSecretFor(authority, 'api', HOST)] : manifest,
    ),
    check: () => checkAccepted(cluster),
    hints: ({ kubectl, evenkeel }) => [
      {
        title: "See APISIX's own kinds, and which route, login and backends a request meets",
        commands: [`${kubectl} get ar,au,atls,ac,agr -A`, `${evenkeel} explain ${HOST}/orders`],
      },
    ],
  }),
};

/** An object is accepted only once the gateway has it. */
async function checkAccepted(cluster: AdminClient): Promise<string> {
  for (const key of OBJECTS) {
    if (!acceptedSchema.safeParse((await cluster.get(key))?.status).success) throw new Error(`${key} is not accepted`);
  }
  return `ApisixRoute api/orders serves https://${HOST}/orders to ApisixConsumer api/partner on the APISIX stand-in`;
}
