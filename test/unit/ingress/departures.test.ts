import { describe, expect, test } from 'vitest';

import { syncGateway } from '../../../controllers/ingress/gateway/activities/sync-gateway.js';
import { startGateway } from '../../support/gateway.js';
import {
  gatewayProxy,
  ingress,
  ingressClass,
  keyPair,
  slice,
  tlsSecret,
  workload,
} from '../../support/ingress-manifests.js';
import { approve, createWorld, HOST, MODES } from './world.js';

const POD = '192.0.2.1';
const NEXT_POD = '192.0.2.2';
const web = workload('web', POD);
const nginx = ingressClass('nginx', undefined, 'k8s.io/ingress-nginx');
const at = (name, options = {}) => ingress(name, { paths: [{ path: `/${name}` }], ...options });
const names = (count) => Array.from({ length: count }, (_, index) => `n${index}`);
const reasons = ({ problems }) => problems.map(({ reason }) => reason);
const proxyTo = (name, { mode, urls, adminKey }, more = {}, spec = {}) =>
  gatewayProxy(name, { mode, endpoints: urls, adminKey, ...more }, spec);
const withMetadata = (manifest, metadata) => ({ ...manifest, metadata: { ...manifest.metadata, ...metadata } });

describe.for(MODES)('in mode %s', (mode) => {
  test.for([
    ['deleted', ({ cluster }) => cluster.remove('IngressClass', 'apisix'), 'IngressClassMissing'],
    ['without parameters', ({ cluster }) => cluster.apply(ingressClass('apisix')), 'ClassWithoutGateway'],
    [
      'naming a proxy that does not exist',
      ({ cluster }) => cluster.apply(ingressClass('apisix', { namespace: 'shop', name: 'mian' })),
      'GatewayProxyMissing',
    ],
    [
      'misspelt in the Ingress',
      ({ cluster }) => cluster.apply(at('shop', { className: 'apisx', tls: [{ secretName: 'tls' }] })),
      'IngressClassMissing',
    ],
  ])(
    'with its class %s, an Ingress stays and follows its pods until that is approved',
    async ([, slip, reason], context) => {
      const world = await createWorld(context, { mode, spec: { statusAddress: ['203.0.113.1'] } });
      const { sync, refresh, cluster, gateway, reach } = world;
      await sync(web, tlsSecret('tls', keyPair(HOST)), at('shop', { tls: [{ secretName: 'tls' }] }));
      slip(world);
      const result = await sync();
      expect([reasons(result), result.faults]).toMatchObject([['DeletionsHeld'], [{ problem: { reason } }]]);
      cluster.apply(slice('web', [NEXT_POD]));
      await refresh('shop');
      expect([reach('/shop'), gateway.list('ssls').length]).toEqual([NEXT_POD, 1]);
      expect(cluster.find('Ingress', 'shop').status.loadBalancer.ingress).toEqual([{ ip: '203.0.113.1' }]);

      await approve(world);
      expect([reasons(await sync()), reach('/shop'), gateway.list('ssls')]).toEqual([[], 404, []]);
    },
  );

  test('a missing class holds up no deletion of another that shares its proxy', async (context) => {
    const { sync, cluster, reach } = await createWorld(context, { mode });
    const second = ingressClass('second', { namespace: 'shop', name: 'main' });
    await sync(web, second, at('one'), at('two', { className: 'second' }));
    cluster.remove('IngressClass', 'apisix');
    cluster.remove('Ingress', 'two');
    await sync();
    expect([reach('/one'), reach('/two')]).toEqual([POD, 404]);
  });

  test('a proxy that no class leads to deletes nothing, not even for an Ingress that is gone', async (context) => {
    const spec = { plugins: [{ name: 'prometheus', enabled: true }] };
    const { sync, cluster, gateway, reach } = await createWorld(context, { mode, spec });
    await sync(web, at('shop'));
    cluster.remove('IngressClass', 'apisix');
    cluster.remove('Ingress', 'shop');
    const { problems } = await sync(proxyTo('main', gateway));
    expect([reach('/shop'), gateway.list('global_rules').length]).toEqual([POD, 1]);
    expect(problems).toMatchObject([{ message: expect.stringContaining('no IngressClass of ours leads to') }]);
  });

  test('by default a mass departure is held, and a mass deletion is not', async (context) => {
    const { sync, cluster, gateway } = await createWorld(context, { mode });
    await sync(
      web,
      nginx,
      names(12).map((name) => at(name)),
    );
    expect(reasons(await sync(names(11).map((name) => at(name, { className: 'nginx' }))))).toEqual(['DeletionsHeld']);
    expect(gateway.list('routes')).toHaveLength(12);
    for (const name of names(12)) cluster.remove('Ingress', name);
    expect([reasons(await sync()), gateway.list('routes')]).toEqual([[], []]);
  });

  test("a proxy's first sync holds a mass of orphans, and leaves their nodes alone", async (context) => {
    const world = await createWorld(context, { mode });
    const { sync, syncOnly, cluster, gateway, reach } = world;
    await sync(
      web,
      names(12).map((name) => at(name)),
    );
    for (const name of names(12)) cluster.remove('Ingress', name);
    for (const kind of ['Service', 'EndpointSlice']) cluster.remove(kind, 'web');
    const restored = withMetadata(proxyTo('main', gateway), { uid: 'restored' });
    expect(reasons(await sync(restored))).toEqual(['DeletionsHeld']);
    expect([reasons(await syncOnly('n0')), reach('/n0')]).toEqual([['DeletionsHeld'], POD]);
    await approve(world);
    expect([reasons(await sync()), gateway.list('routes')]).toEqual([[], []]);
  });

  test('replacing the proxy opens no shut guard, whose routes go on following their pods', async (context) => {
    const { sync, refresh, cluster, gateway, reach } = await createWorld(context, { mode });
    const limited = withMetadata(proxyTo('main', gateway), { annotations: { 'evenkeel.dev/max-deletions': '0' } });
    await sync(web, limited, at('shop'));
    cluster.remove('Ingress', 'shop');
    await sync();
    expect(reasons(await sync(proxyTo('main', gateway), slice('web', [NEXT_POD])))).toEqual(['DeletionsHeld']);
    expect(reach('/shop')).toBe(NEXT_POD);
    cluster.apply(slice('web', [POD]));
    await refresh({ stray: 'shop' });
    expect(reach('/shop')).toBe(POD);
  });

  test('a held Ingress gives its path and its server name to the one that replaces it', async (context) => {
    const { sync, syncOnly, cluster, gateway, reach } = await createWorld(context, { mode });
    const limited = withMetadata(proxyTo('main', gateway), { annotations: { 'evenkeel.dev/max-deletions': '0' } });
    const serving = (name, service, ...more) =>
      ingress(name, { paths: [{ service }, ...more], tls: [{ hosts: [HOST], secretName: name }] });
    const pairs = { old: keyPair(HOST), new: keyPair(HOST, 'www.example.com') };
    await sync(
      web,
      workload('next', NEXT_POD),
      limited,
      Object.entries(pairs).map(([name, pair]) => tlsSecret(name, pair)),
    );
    await sync(serving('old', 'web', { path: '/only-old' }));
    cluster.remove('Ingress', 'old');
    await sync();
    cluster.apply(serving('new', 'next'));
    await syncOnly('new');
    expect([reach('/'), reach('/only-old')]).toEqual([NEXT_POD, POD]);
    expect(gateway.list('ssls').map(({ cert }) => cert)).toEqual([pairs.new.cert]);
  });

  test("cert-manager's solver Ingresses pass any limit", async (context) => {
    const { sync, cluster, gateway } = await createWorld(context, { mode });
    const limited = withMetadata(proxyTo('main', gateway), { annotations: { 'evenkeel.dev/max-deletions': '0' } });
    const challenge = { path: '/.well-known/acme-challenge/token', type: 'ImplementationSpecific' };
    await sync(web, limited, ingress('cm-acme-http-solver-x', { paths: [challenge] }));
    cluster.remove('Ingress', 'cm-acme-http-solver-x');
    expect([reasons(await sync()), gateway.list('routes')]).toEqual([[], []]);
  });

  test('an Ingress leaves its old gateway only once the new one serves it', async (context) => {
    const { sync, cluster, reach, context: steps } = await createWorld(context, { mode });
    const other = await startGateway({ mode }, context);
    const syncOther = () => syncGateway(steps, { proxy: 'shop/other', skip: [] });
    await sync(web, at('shop'), ingressClass('other', { namespace: 'shop', name: 'other' }));
    cluster.apply(proxyTo('other', other, { adminKey: 'wrong' }), at('shop', { className: 'other' }));
    await syncOther();
    const { unfinished } = await sync(slice('web', [NEXT_POD]));
    expect([unfinished, reach('/shop')]).toMatchObject([[{ problem: { reason: 'MoveUnfinished' } }], NEXT_POD]);

    cluster.apply(proxyTo('other', other));
    await syncOther();
    await sync();
    expect([reach('/shop'), other.route({ host: HOST, path: '/shop' }).status]).toEqual([404, 200]);
  });

  test.for(['older', 'younger'])(
    'of two spellings of one gateway, the %s syncing first deletes nothing',
    async (first, context) => {
      const { sync, cluster, gateway, reach, context: steps } = await createWorld(context, { mode });
      const respelt = proxyTo('second', gateway, { endpoints: [gateway.url.replace('127.0.0.1', 'localhost')] });
      const syncSecond = () => syncGateway(steps, { proxy: 'shop/second', skip: [] });
      cluster.apply(web, respelt, ingressClass('second', { namespace: 'shop', name: 'second' }));
      cluster.apply(at('one'), at('two', { className: 'second' }));
      if (first === 'younger') await syncSecond();
      await sync();
      expect((await syncSecond()).outcome.reason).toBe('GatewayShared');
      expect(await sync()).toMatchObject({ unfinished: [], problems: [] });
      expect([reach('/one'), reach('/two')]).toEqual([POD, first === 'younger' ? POD : 404]);
    },
  );

  test("a proxy takes an older one's gateway once that has moved, and not while it has a typo", async (context) => {
    const { sync, cluster, gateway, reach, context: steps } = await createWorld(context, { mode });
    const other = await startGateway({ mode }, context);
    const spec = { plugins: [{ name: 'prometheus', enabled: true }] };
    const mainAt = (target, more = {}) => withMetadata(proxyTo('main', target, more, spec), { uid: 'main' });
    const syncSecond = () => syncGateway(steps, { proxy: 'shop/second', skip: [] });
    await sync(
      web,
      mainAt(gateway),
      proxyTo('second', gateway),
      ingressClass('second', { namespace: 'shop', name: 'second' }),
    );
    cluster.apply(at('two', { className: 'second' }), mainAt(gateway, { endpoints: [`${gateway.url}/typo`] }));
    expect([(await syncSecond()).outcome.reason, gateway.list('global_rules').length]).toEqual(['GatewayShared', 1]);
    await sync(mainAt(other));
    await syncSecond();
    expect(reach('/two')).toBe(POD);
  });

  test('a proxy that is made anew without one of its global plugins has it removed', async (context) => {
    const plugins = ['prometheus', 'cors'].map((name) => ({ name, enabled: true }));
    const { sync, plan, cluster, gateway } = await createWorld(context, { mode, spec: { plugins } });
    await sync();
    cluster.remove('GatewayProxy', 'main');
    cluster.apply(withMetadata(proxyTo('main', gateway, {}, { plugins: plugins.slice(0, 1) }), { uid: 'anew' }));
    expect((await plan())[0].changes).toContainEqual(expect.objectContaining({ action: 'delete', name: 'cors' }));
    await sync();
    expect([gateway.list('global_rules').map(({ id }) => id), (await plan())[0].changes]).toEqual([['prometheus'], []]);
  });

  test('the global plugins that format 1 listed on the proxy are still known for ours', async (context) => {
    const { sync, cluster, gateway } = await createWorld(context, { mode });
    for (const id of ['cors', 'prometheus']) gateway.put('global_rules', { id, plugins: { [id]: {} } });
    const annotations = { 'evenkeel.dev/gateway-plugins': '{"global_rules":["cors"]}' };
    await sync(withMetadata(proxyTo('main', gateway), { annotations }));
    expect(gateway.list('global_rules').map(({ id }) => id)).toEqual(['prometheus']);
    expect(cluster.find('GatewayProxy', 'main').metadata.annotations).toEqual({});
  });

  test('an Ingress that a takeover blocks while it has no pods follows those that come later', async (context) => {
    const { sync, refresh, cluster, gateway, held, reach } = await createWorld(context, { mode });
    await sync(workload('web'), at('shop'));
    const [{ id }] = gateway.list('upstreams');
    gateway.put('upstreams', { ...held('upstreams', id), labels: { 'managed-by': 'apisix-ingress-controller' } });
    gateway.remove('plugin_configs', gateway.list('plugin_configs')[0].id);
    await sync(at('shop', { annotations: { 'auth-typo': 'keyAuth' } }));
    cluster.apply(slice('web', [POD]));
    await refresh('shop');
    expect(reach('/shop')).toBe(POD);
  });

  describe.for(['labelled', 'as the Go controller wrote it'])('a kept route whose upstream is %s', (form) => {
    async function served(context) {
      const world = await createWorld(context, { mode });
      await world.sync(web, workload('admin', '192.0.2.9'), at('shop'));
      const [{ id }] = world.gateway.list('upstreams');
      const labels = { 'managed-by': 'apisix-ingress-controller' };
      if (form !== 'labelled') world.gateway.put('upstreams', { ...world.held('upstreams', id), labels });
      return world;
    }

    test.for([
      ['another backend', [{ path: '/shop', service: 'admin' }]],
      ['another path', [{ path: '/elsewhere', service: 'admin' }]],
    ])('follows its own backend when a blocked edit names %s', async ([, paths], context) => {
      const { sync, refresh, cluster, reach } = await served(context);
      await sync(ingress('shop', { paths, annotations: { 'auth-type': 'oauth' } }));
      cluster.apply(slice('web', [NEXT_POD]));
      await refresh({ stray: 'shop' });
      expect(reach('/shop')).toBe(NEXT_POD);
    });

    test('is not rewritten while nothing changes, and follows a pod that is replaced', async (context) => {
      const { sync, refresh, cluster, gateway, reach } = await served(context);
      gateway.clearRequests();
      await sync();
      await refresh('shop');
      expect(gateway.writes()).toEqual([]);
      cluster.apply(slice('web', [NEXT_POD]));
      await refresh('shop');
      expect(reach('/shop')).toBe(NEXT_POD);
    });
  });
});

test('an instance that missed the first sync has its orphans counted when it is back', async (context) => {
  const { sync, cluster, gateway } = await createWorld(context, { mode: 'apisix-standalone', endpoints: 2 });
  const [emptied, away] = gateway.endpoints;
  await sync(
    web,
    names(12).map((name) => at(name)),
  );
  for (const name of names(12)) cluster.remove('Ingress', name);
  await Promise.all([emptied.restart(), away.down()]);
  await sync(withMetadata(proxyTo('main', gateway), { uid: 'restored' }));
  await away.up();
  expect([reasons(await sync()), away.list('routes').length]).toEqual([['DeletionsHeld'], 12]);
});
