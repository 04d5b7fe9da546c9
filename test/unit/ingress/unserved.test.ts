import { expect, test } from 'vitest';

import { diagnoseIngress } from '../../../controllers/ingress/gateway/activities/diagnose.js';
import { DEFAULT_SETTINGS } from '../../../controllers/ingress/gateway/rules/settings.js';
import { Fault } from '../../../engine/rules/fault.js';
import { ingress, workload } from '../../support/ingress-manifests.js';
import { createWorld, MODES } from './world.js';

const { controllerName } = DEFAULT_SETTINGS;

const object = (kind: string, name: string, spec: object, namespace = 'shop') => ({
  kind,
  metadata: { name, namespace },
  spec,
});

const gateway = (name: string, gatewayClassName: string, proxy = 'main') =>
  object('Gateway', name, {
    gatewayClassName,
    infrastructure: { parametersRef: { group: 'apisix.apache.org', kind: 'GatewayProxy', name: proxy } },
  });

const labelsOf = (kind: string, name: string, controller = controllerName) => ({
  'k8s/kind': kind,
  'k8s/namespace': 'shop',
  'k8s/name': name,
  'k8s/controller-name': controller,
});

async function takeoverFindings(context) {
  return (await diagnoseIngress(context, undefined)).filter(({ name }) => name.startsWith('takeover'));
}

test('doctor names what attaches to a Gateway of this controller and proxy, and nothing else', async (context) => {
  const { cluster, context: steps } = await createWorld(context);
  expect(await takeoverFindings(steps)).toEqual([]);
  cluster.apply(
    object('GatewayClass', 'ours', { controllerName }),
    object('GatewayClass', 'theirs', { controllerName: 'example.com/another' }),
    [gateway('edge', 'ours'), gateway('theirs', 'theirs'), gateway('elsewhere', 'ours', 'another')],
    object('HTTPRoute', 'site', { parentRefs: [{ name: 'edge', namespace: 'shop' }] }, 'blog'),
    object('HTTPRoute', 'namesake', { parentRefs: [{ name: 'edge' }] }, 'blog'),
    object('HTTPRoute', 'mesh', { parentRefs: [{ kind: 'Service', name: 'edge' }, { name: 'theirs' }] }),
    object('Consumer', 'ann', { gatewayRef: { name: 'edge' } }),
  );
  const listed = '1 Consumer ("shop/ann"), 1 Gateway ("shop/edge"), 1 HTTPRoute ("blog/site").';
  expect(await takeoverFindings(steps)).toMatchObject([
    { result: 'warning', message: expect.stringContaining(listed) },
  ]);
});

test('doctor says when it may not read the Gateway API', async (context) => {
  const { cluster, context: steps } = await createWorld(context);
  const pages = cluster.pages.bind(cluster);
  cluster.pages = (resource, options) => {
    if (resource.kind === 'GatewayClass') throw new Fault({ reason: 'Forbidden', message: 'it may not list them' });
    return pages(resource, options);
  };
  expect(await takeoverFindings(steps)).toMatchObject([{ result: 'unknown', message: 'it may not list them' }]);
});

test.for(MODES)(
  'in mode %s, what only the Go controller serves is reported and never touched',
  async (mode, context) => {
    const { gateway, sync, plan, context: steps } = await createWorld(context, { mode, stream: true });
    // The upstream has the name, ID and label that the first rule of an ApisixRoute `site` would give it.
    const [id, name] = ['9c4fa245', 'shop_site_0'];
    const left = {
      upstreams: { id, name, labels: { 'managed-by': 'apisix-ingress-controller' }, nodes: { '192.0.2.9:80': 1 } },
      services: { id, name, labels: labelsOf('HTTPRoute', 'site'), upstream_id: id },
      routes: { id, uri: '/site', labels: labelsOf('HTTPRoute', 'site'), service_id: id },
      stream_routes: { id: 'db', labels: labelsOf('TCPRoute', 'db'), server_port: 9100 },
      consumers: { username: 'shop_ann', labels: labelsOf('Consumer', 'ann') },
    };
    for (const [kind, body] of Object.entries(left)) gateway.put(kind, body);
    gateway.put('services', { id: 'other', labels: labelsOf('HTTPRoute', 'other', 'example.com/another') });
    await sync(workload('web', '192.0.2.1'), ingress('shop'));
    for (const [kind, body] of Object.entries(left))
      expect(gateway.list(kind)).toContainEqual(expect.objectContaining(body));

    const [{ message }] = await takeoverFindings(steps);
    expect(message).toContain('1 Consumer ("shop/ann"), 1 HTTPRoute ("shop/site"), 1 TCPRoute ("shop/db").');
    expect(message.includes('an instance that restarts loses them')).toBe(mode === 'apisix-standalone');
    expect((await plan({ withEffects: true }))[0]).toMatchObject({
      problems: [],
      notes: [expect.stringContaining(message)],
    });
  },
);
