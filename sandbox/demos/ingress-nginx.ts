import { z } from 'zod';

import type { AdminClient } from '../admin-client.js';
import { readManifests } from '../manifests.js';
import { packagePath } from '../paths.js';
import type { Demo } from './demo.js';

const HOST = 'blog.example.com';

const proxySchema = z.object({
  provider: z.object({ controlPlane: z.object({ endpoints: z.tuple([z.string()]) }) }),
});

const destinationSchema = z.object({ status: z.number(), plugins: z.array(z.string()) });

/** Mirrors Ingresses of the class nginx onto the gateway of the `ingress` demo. No ingress-nginx runs in the sandbox. */
export const ingressNginxDemo: Demo = {
  name: 'ingress-nginx',
  crds: [],
  start: ({ cluster }) => ({
    examples: readManifests(packagePath('examples', 'ingress-nginx')),
    check: () => checkMirror(cluster),
    hints: ({ evenkeel }) => [
      {
        title: "See what leaving ingress-nginx would change, and where the mirror sends its Ingresses' requests",
        commands: [`${evenkeel} migrate || echo "exit code $?"`, `${evenkeel} explain ${HOST}/posts`],
      },
    ],
  }),
};

async function checkMirror(cluster: AdminClient): Promise<string> {
  const proxy = proxySchema.parse((await cluster.get('GatewayProxy/apisix/main'))?.spec);
  const [gateway] = proxy.provider.controlPlane.endpoints;
  for (const [path, plugin] of Object.entries({ '/': 'traffic-split', '/admin': 'ip-restriction' })) {
    const answer = await fetch(`${gateway}/stand-in/route?host=${HOST}&path=${path}`);
    const { status, plugins } = destinationSchema.parse(await answer.json());
    if (status !== 200 || !plugins.includes(plugin)) throw new Error(`${HOST}${path} has no route with ${plugin}`);
  }
  return `the Ingresses of the class nginx serve http://${HOST} on the APISIX stand-in`;
}
