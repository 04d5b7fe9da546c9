import { ignoring, persistently } from './editor.js';
import { externalSecretSpec } from './manifests.js';
import type { Random } from './random.js';
import type { Scene } from './scene.js';
import { ANCHOR, FLEET, SELF_SERVED, type World } from './world.js';

/** Marks an ExternalSecret as someone else's. */
export const FOREIGN_LABEL = 'example.com/foreign';

/** Something done to the cluster that changes nothing of what is wanted. It may find its object missing. */
export interface Meddling {
  text: string;
  act: (scene: Scene) => Promise<unknown>;
}

export function anyMeddling(world: World, random: Random): Meddling {
  const namespace = random.pick(Object.keys(world.namespaces));
  const [parent, { childName }] = random.pick(Object.entries(world.fanOuts));
  const child = `ExternalSecret/${namespace}/${childName}`;
  const pool = random.pick(Object.keys(world.pools).filter((name) => name !== SELF_SERVED));
  const secret = `Secret/${FLEET}/${pool}-azure-json`;
  const finalized = random.pick([`Namespace/${namespace}`, `ClusterExternalSecret/${parent}`]);
  const foreigner = {
    apiVersion: 'external-secrets.io/v1',
    kind: 'ExternalSecret',
    metadata: { namespace, name: parent === ANCHOR ? 'bystander' : childName, labels: { [FOREIGN_LABEL]: 'true' } },
    spec: externalSecretSpec(0),
  };
  const attempt = (text: string, request: (cluster: Scene['cluster']) => Promise<unknown>): Meddling => ({
    text,
    act: ({ cluster }) => persistently(() => request(cluster).catch(ignoring(403, 404, 405, 409))),
  });

  return random.pick([
    attempt(`delete ${child}`, (cluster) => cluster.delete(child)),
    attempt(`overwrite the spec of ${child}`, (cluster) => cluster.patch(child, { spec: externalSecretSpec(-1) })),
    attempt(`create a foreign ExternalSecret/${namespace}/${foreigner.metadata.name}`, (cluster) =>
      cluster.create(foreigner),
    ),
    attempt(`delete ${secret}`, (cluster) => cluster.delete(secret)),
    {
      text: `add another controller's finalizer to ${finalized}`,
      act: ({ editor }) => editor.addRivalFinalizer(finalized),
    },
  ]);
}
