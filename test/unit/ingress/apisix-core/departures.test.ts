import { expect, test } from 'vitest';

import { recordId } from '../../../../controllers/ingress/gateway/rules/record.js';
import { ApiError } from '../../../../engine/clients/kubernetes/errors.js';
import { Fault } from '../../../../engine/rules/fault.js';
import { apisixRoute } from '../../../support/apisix-manifests.js';
import { CONTROLLER, ingress, ingressClass } from '../../../support/ingress-manifests.js';
import { approve } from '../world.js';
import { apisixWorld, consumer, globalRule, PODS, route, rule } from './world.js';

const NAMES = Array.from({ length: 20 }, (_, index) => `n${index}`);
const theirs = ingressClass('theirs', undefined, 'example.com/other');
const inClass = (manifest, ingressClassName) => ({ ...manifest, spec: { ...manifest.spec, ingressClassName } });
const paused = (manifest) => ({
  ...manifest,
  metadata: { ...manifest.metadata, annotations: { 'evenkeel.dev/paused': 'true' } },
});

test('a consumer that leaves our class is removed, and the plan names that correction', async (context) => {
  const { sync, plan, cluster, names } = await apisixWorld(context);
  await sync(theirs, consumer('ann', 'first-key'), consumer('bob', 'second-key'));
  cluster.apply(inClass(consumer('ann', 'first-key'), 'theirs'));
  expect((await plan()).flatMap(({ changes }) => changes)).toMatchObject([
    { action: 'delete', correction: { id: 'LeftClass' } },
  ]);
  await sync();
  expect(names('consumers')).toEqual(['shop_bob']);
});

test('after an upgrade, the routes of a kind that was never synced go under the guard', async (context) => {
  const { sync, cluster, gateway } = await apisixWorld(context);
  await sync(NAMES.map((name) => route(name, rule(name))));
  const {
    labels: { 'kind/ApisixRoute': synced, ...labels },
    ...record
  } = gateway.get('plugin_configs', recordId(CONTROLLER));
  expect([synced, labels.orphans]).toEqual(['synced', 'none']);
  gateway.put('plugin_configs', { ...record, labels });
  for (const name of NAMES) cluster.remove('ApisixRoute', name);

  await sync();
  expect((await sync()).problems).toMatchObject([{ reason: 'DeletionsHeld' }]);
  expect(gateway.list('routes')).toHaveLength(NAMES.length);
});

test('an approval admits held owners of any kind, also two with one name', async (context) => {
  const world = await apisixWorld(context);
  const { sync, cluster, names } = world;
  const held = () => ['routes', 'consumers', 'global_rules'].flatMap(names);
  const manifests = [
    ingress('store'),
    route('store', rule('x')),
    consumer('store', 'key'),
    globalRule('store', 'cors'),
  ];
  await sync(manifests, globalRule('second', 'cors', { max_age: 9 }));
  const proxy = cluster.find('GatewayProxy', 'main');
  await cluster.patchMetadata(proxy, proxy, { annotations: { 'evenkeel.dev/max-deletions': '0' } });
  for (const { kind } of manifests) cluster.remove(kind, 'store');
  await sync();
  expect(held()).toEqual(['shop_store_0-0', 'shop_store_x', 'shop_store', 'cors']);
  await approve(world);
  expect([(await sync()).problems, held()]).toEqual([[], ['cors']]);
});

test('many consumers do not hide the departure of every Ingress from the guard', async (context) => {
  const { sync, gateway } = await apisixWorld(context, { mode: 'apisix-standalone' });
  const ingresses = NAMES.map((name) => ingress(name, { paths: [{ path: `/${name}` }] }));
  await sync(
    theirs,
    ingresses,
    Array.from({ length: 200 }, (_, index) => consumer(`c${index}`, `key-${index}`)),
  );
  await sync(ingresses.map((each) => inClass(each, 'theirs')));
  expect(gateway.list('routes')).toHaveLength(NAMES.length);
});

test.for([
  ['are being uninstalled', (cluster) => (cluster.isBeingUninstalled = async () => true)],
  ['are no longer installed', (cluster) => (cluster.serves = async () => false)],
  [
    'may not be read',
    (cluster) => {
      const pages = cluster.pages.bind(cluster);
      cluster.isBeingUninstalled = undefined;
      cluster.pages = (resource, options) => {
        if (/^Apisix(?!Plugin)/.test(resource.kind)) throw new Fault({ reason: 'Forbidden', message: 'may not list' });
        return pages(resource, options);
      };
    },
  ],
])('nothing is deleted while the kinds %s', async ([cause, breakIt], context) => {
  const { sync, syncOnly, cluster, names } = await apisixWorld(context);
  const manifests = [route('store', rule('x')), consumer('ann', 'key'), globalRule('metrics', 'prometheus')];
  await sync(manifests);
  for (const { kind, metadata } of manifests) cluster.remove(kind, metadata.name);
  breakIt(cluster);
  if (cause !== 'may not be read') await syncOnly('ApisixRoute/shop/store', 'ApisixConsumer/shop/ann');
  await sync();
  expect(['routes', 'consumers', 'global_rules'].flatMap(names)).toEqual(['shop_store_x', 'shop_ann', 'prometheus']);
});

test('nothing is written for paused objects, and their plans show no credential', async (context) => {
  const { sync, plan, gateway } = await apisixWorld(context);
  const rewriting = (body) => globalRule('banner', 'response-rewrite', { body });
  await sync(consumer('ann', 'first-key'), rewriting('first-token'));
  const edits = [consumer('ann', 'second-key'), rewriting('second-token')].map(paused);
  for (const { metadata, spec } of edits)
    metadata.annotations['kubectl.kubernetes.io/last-applied-configuration'] = JSON.stringify({
      spec,
      earlier: 'first-token',
    });
  gateway.clearRequests();
  await sync(edits);
  const plans = await plan({ withEffects: true });
  expect(gateway.writes()).toEqual([]);
  expect(plans.flatMap(({ changes }) => changes.map(({ kind, heldBy }) => `${kind} ${heldBy}`))).toEqual([
    'consumer pause',
    'global rule pause',
  ]);
  expect(JSON.stringify(plans)).not.toMatch(/(?:first|second)-/);
});

test("a mirror serves another class's Ingresses, and none of its other objects", async (context) => {
  const { sync, cluster, reach } = await apisixWorld(context);
  const ours = cluster.find('IngressClass', 'apisix');
  await sync(
    { ...theirs, metadata: { name: 'theirs', annotations: { 'ingressclass.kubernetes.io/is-default-class': 'true' } } },
    { ...ours, metadata: { ...ours.metadata, annotations: { 'evenkeel.dev/mirror': 'theirs' } } },
    inClass(ingress('classless', { paths: [{ path: '/ingress', service: 'a' }] }), undefined),
    inClass(apisixRoute('classless', { http: [rule('route')] }), undefined),
  );
  expect([reach('/ingress'), reach('/route')]).toEqual([PODS.a, 404]);
});

test('a missing right on what ApisixRoutes refer to freezes them, and holds up no Ingress', async (context) => {
  const { sync, cluster, reach } = await apisixWorld(context);
  await sync(route('store', rule('x')));
  const get = cluster.get.bind(cluster);
  cluster.get = (resource, ref) =>
    resource.kind === 'ApisixUpstream'
      ? Promise.reject(new ApiError({ verb: 'get', resource }, { status: 403, headers: {}, text: '' }))
      : get(resource, ref);
  const { problems } = await sync(
    route('store', rule('y')),
    ingress('new', { paths: [{ path: '/new', service: 'b' }] }),
  );
  expect([reach('/x'), reach('/y'), reach('/new'), problems.length]).toEqual([PODS.a, 404, PODS.b, 1]);
});
