import { expect, test } from 'vitest';
import { z } from 'zod';

import { Fault } from '../../../engine/rules/fault.js';
import { routeClaims } from '../../../controllers/ingress/gateway/rules/claims.js';
import { ownerLabels, UPSTREAM_LABELS } from '../../../controllers/ingress/gateway/rules/ownership.js';
import { routeNames } from '../../../controllers/ingress/gateway/rules/source.js';
import { objectSchema } from '../../../engine/rules/kubernetes/object.js';
import { ingress, workload } from '../../support/ingress-manifests.js';
import { createWorld } from './world.js';

const nameOf = ({ namespace, name }) => `${namespace}_${name}_forward`;
const forward = (name, host) => ({ kind: 'Forward', metadata: { name }, spec: { host } });

/** A second kind, made up for this test, which sends `/<name>` to one address. */
const forwards = {
  kind: 'Forward',
  resource: { kind: 'Forward', schema: objectSchema.extend({ spec: z.object({ host: z.string() }) }) },
  namePrefix: ({ namespace, name }) => `${namespace}_${name}_`,
  ownerOfUpstream: () => undefined,
  certificateName: (owner) => nameOf(owner),
  outline: ({ metadata, spec }) => ({
    className: 'apisix',
    inputs: spec.host,
    claims: routeClaims([], [`/${metadata.name}`]),
    names: routeNames(nameOf(metadata)),
    certificates: 0,
    services: [],
    secrets: [],
    pluginConfigs: [],
  }),
  translate: async (_kube, { settings }) => ({
    routes({ metadata, spec }) {
      const [name, labels] = [nameOf(metadata), ownerLabels({ kind: 'Forward', ...metadata }, settings.controllerName)];
      const upstream = {
        name,
        body: { name, labels: UPSTREAM_LABELS, nodes: [{ host: spec.host, port: 80, weight: 1 }] },
      };
      const body = { name, labels, uris: [`/${metadata.name}`] };
      const route = {
        kind: 'routes',
        name,
        body,
        service: { name, body: { name, labels }, upstream },
        corrections: [],
      };
      return { items: [route], isPublishable: true, problems: [], pluginSources: new Map() };
    },
    dependencies: () => [],
    usesStandIn: () => false,
  }),
};

async function withBothKinds(context) {
  const world = await createWorld(context);
  world.context.sources.push(forwards);
  await world.sync(
    workload('web', '192.0.2.1'),
    ingress('docs', { paths: [{ path: '/shop' }] }),
    forward('docs', '192.0.2.7'),
  );
  return world;
}

test('a second kind is served, edited and pruned beside an Ingress of the same name', async (context) => {
  const { syncOnly, cluster, reach } = await withBothKinds(context);
  expect([reach('/shop'), reach('/docs')]).toEqual(['192.0.2.1', '192.0.2.7']);
  cluster.apply(forward('docs', '192.0.2.8'));
  await syncOnly('Forward/shop/docs');
  expect(reach('/docs')).toBe('192.0.2.8');
  cluster.remove('Forward', 'docs');
  await syncOnly('Forward/shop/docs');
  expect([reach('/shop'), reach('/docs')]).toEqual(['192.0.2.1', 404]);
});

test.for([
  ['is not served', ({ context }) => context.sources.pop()],
  ['is no longer installed', ({ cluster }) => (cluster.serves = async ({ kind }) => kind !== 'Forward')],
  [
    'cannot be listed',
    ({ cluster }) => {
      const pages = cluster.pages.bind(cluster);
      cluster.pages = (resource, options) => {
        if (resource.kind === 'Forward') throw new Fault({ reason: 'Forbidden', message: 'may not list' });
        return pages(resource, options);
      };
    },
  ],
])('the objects of a kind that %s are left alone, while the others are pruned', async ([, breakIt], context) => {
  const world = await withBothKinds(context);
  for (const kind of ['Forward', 'Ingress']) world.cluster.remove(kind, 'docs');
  breakIt(world);
  await world.sync();
  expect([world.reach('/shop'), world.reach('/docs')]).toEqual([404, '192.0.2.7']);
});
