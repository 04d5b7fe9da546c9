import { z } from 'zod';

import { type AdminClient, manifestSchema } from '../admin-client.js';
import { type ApisixStandIn, startApisixStandIn } from '../apisix/stand-in.js';
import { readManifests } from '../manifests.js';
import { packagePath } from '../paths.js';
import type { Demo } from './demo.js';
import { STORE_HOST as HOST, storeTlsSecret } from './store-tls.js';

const INGRESS = 'Ingress/store/store';

/** What the example manifests say, and the stand-in replaces. */
const EXAMPLE_ADDRESS = 'http://127.0.0.1:9180';
const EXAMPLE_KEY = 'replace-with-your-admin-key';

const statusSchema = z.object({ loadBalancer: z.object({ ingress: z.array(z.unknown()).min(1) }) });

export const ingressDemo: Demo = {
  name: 'ingress',
  crds: ['apisix'],
  async start({ cluster, authority }) {
    const gateway = await startApisixStandIn({ adminKey: EXAMPLE_KEY, stream: true, logLimit: 0 });
    const secret = storeTlsSecret(authority);
    const text = JSON.stringify(readManifests(packagePath('examples', 'ingress')));
    const manifests = z.array(manifestSchema).parse(JSON.parse(text.replace(EXAMPLE_ADDRESS, gateway.url)));
    const route = `curl '${gateway.url}/stand-in/route?host=${HOST}&path=/cart/items'`;

    return {
      examples: manifests.flatMap((manifest) => (manifest.kind === 'Ingress' ? [secret, manifest] : manifest)),
      check: () => checkIngress(cluster, gateway),
      hints: ({ kubectl }) => [
        {
          title: 'Ask the APISIX stand-in where a request would go, and see all that it holds',
          commands: [route, `curl '${gateway.url}/stand-in/objects'`],
        },
        {
          title: 'Break an annotation. The last good route stays, and an Event says why',
          commands: [
            `${kubectl} annotate ingress/store -n store --overwrite k8s.apisix.apache.org/auth-type=oauth`,
            `${kubectl} events -n store`,
          ],
        },
      ],
      stop: () => gateway.close(),
    };
  },
};

async function checkIngress(cluster: AdminClient, gateway: ApisixStandIn): Promise<string> {
  if (gateway.route({ host: HOST, path: '/cart' }).status !== 200) throw new Error(`${HOST}/cart reaches no backend`);
  if (!gateway.certificate(HOST)) throw new Error(`the gateway has no certificate for ${HOST}`);
  if (!statusSchema.safeParse((await cluster.get(INGRESS))?.status).success)
    throw new Error(`${INGRESS} has no address`);
  return `Ingress store/store serves https://${HOST}/cart on the APISIX stand-in`;
}
