import { beforeAll, describe, test } from 'vitest';

import { gatewayUnderTest } from '../../support/gateway.js';
import {
  gatewayProxy,
  ingressClass,
  keyPair,
  pluginConfig,
  routePolicy,
  secret,
  service,
  slice,
  tlsSecret,
  trafficPolicy,
  workload,
} from '../../support/ingress-manifests.js';
import { useSandbox } from '../../support/sandbox.js';
import { ADDRESS, createSite, MODES, siteWithGateway, startController } from './site.js';

const sandbox = useSandbox({ crds: ['apisix'] });
const HOST = 'shop.example.com';

beforeAll(async () => void (await startController(sandbox)));

test('an Ingress is served, follows its endpoints and certificate, and leaves nothing behind', async (context) => {
  const { expect } = context;
  const gateway = await gatewayUnderTest(context);
  const site = await createSite(sandbox, context, { endpoints: [gateway.url], adminKey: gateway.adminKey });
  const host = `${site.namespace}.example.com`;
  const nodes = async () => (await gateway.route({ host, path: '/cart/1' })).nodes.map((node) => node.host);
  const shop = site.ingress('shop', { paths: [{ host, path: '/cart' }], tls: [{ hosts: [host], secretName: 'tls' }] });
  await site.apply(workload('web', '192.0.2.1'), tlsSecret('tls', keyPair('first')), shop);

  await expect.poll(() => site.addresses('shop')).toEqual([{ ip: ADDRESS }]);
  expect(await nodes()).toEqual(['192.0.2.1']);
  await site.apply(slice('web', ['192.0.2.2', '192.0.2.3']), tlsSecret('tls', keyPair('second')));
  await expect.poll(nodes).toEqual(['192.0.2.2', '192.0.2.3']);
  await expect.poll(async () => (await gateway.certificate(host))?.cert).toBe(keyPair('second').cert);

  // The Ingress's run hears the verdict after the gateway has the change.
  for (const step of ['resolve its class', 'check its translation', 'hand over to GatewayProxy', 'verdict: applied']) {
    await expect.poll(sandbox.histories).toContain(step);
  }

  await site.delete('Ingress', 'shop');
  const held = () =>
    Promise.all((['routes', 'services', 'upstreams', 'ssls'] as const).map((kind) => gateway.list(kind)));
  await expect.poll(async () => JSON.stringify(await held())).not.toContain(site.namespace);
  await site.idle();
});

describe.concurrent.for(MODES)('in mode %s', (mode) => {
  test('a bad Ingress harms only itself, keeps its last good routes, and recovers', async (context) => {
    const { expect } = context;
    const site = await siteWithGateway(sandbox, context, { mode });
    const paths = [
      { path: '/a', service: 'a' },
      { path: '/b', service: 'b' },
    ];
    await site.apply(workload('a', '192.0.2.1'), workload('b', '192.0.2.2'), site.ingress('shop', { paths }));
    await expect.poll(() => site.reach('/b')).toBe('192.0.2.2');

    const annotations = { 'plugin-config-name': 'extra' };
    await site.apply(
      pluginConfig('extra', [{ name: 'no-such-plugin' }]),
      site.ingress('shop', { paths: paths.toReversed(), annotations }),
      site.ingress('new', { paths: [{ path: '/new', service: 'a' }], annotations: { 'enable-csrf': 'true' } }),
      site.ingress('good', { paths: [{ path: '/good', service: 'a' }] }),
    );
    await expect
      .poll(() => site.warnings('shop'))
      .toMatch(/GatewayRejected: .*"no-such-plugin", from ApisixPluginConfig/);
    await expect.poll(() => site.warnings('new')).toMatch(/enable-csrf is on, but csrf-key is missing/);
    await expect.poll(() => site.addresses('good')).toEqual([{ ip: ADDRESS }]);
    await site.apply(slice('a', ['192.0.2.11']));
    await expect
      .poll(() => ['/a', '/b', '/good', '/new'].map((path) => site.reach(path)))
      .toEqual(['192.0.2.11', '192.0.2.2', '192.0.2.11', 404]);
    expect(await site.addresses('new')).toBeUndefined();
    await expect.poll(() => site.run('Ingress', 'shop')).toBe('Blocked GatewayRejected');

    await site.apply(pluginConfig('extra', [{ name: 'key-auth' }]));
    await site.delete('Ingress', 'new');
    await expect.poll(() => site.gateway.route({ host: HOST, path: '/a' }).plugins).toEqual({ 'key-auth': {} });
    await site.idle();
    expect(site.gateway.list('upstreams')).toHaveLength(3);
  });

  test('global plugins follow the proxy, drift is repaired, and what is not ours stays', async (context) => {
    const { expect } = context;
    const plugins = [{ name: 'prometheus', enabled: true }, { name: 'cors' }];
    const pluginMetadata = { cors: { allow_origins: { site: 'https://example.com' } } };
    const site = await siteWithGateway(sandbox, context, { mode }, { plugins, pluginMetadata });
    const { gateway } = site;
    await site.apply(workload('web', '192.0.2.1'), site.ingress('shop'));
    await expect.poll(() => site.addresses('shop')).toBeDefined();
    await site.idle();
    expect(gateway.list('global_rules')).toMatchObject([{ id: 'prometheus', plugins: { prometheus: {} } }]);
    expect(gateway.list('plugin_metadata')).toMatchObject([{ id: 'cors', ...pluginMetadata.cors }]);

    const [route] = gateway.list('routes');
    gateway.put('routes', { ...route, uris: ['/edited'] });
    gateway.put('routes', { ...route, id: 'orphan', labels: { ...route.labels, 'k8s/name': 'gone' } });
    gateway.put('routes', { id: 'theirs', uri: '/theirs', upstream: { nodes: [] } });
    gateway.put('global_rules', { id: 'theirs', plugins: { 'ip-restriction': { blacklist: ['192.0.2.9'] } } });
    await sandbox.cluster.patch(site.proxy, { spec: { plugins: null, pluginMetadata: null } });

    await expect.poll(() => gateway.list('routes').map(({ id }) => id)).toEqual([route.id, 'theirs']);
    await expect.poll(() => gateway.list('global_rules').map(({ id }) => id)).toEqual(['theirs']);
    await expect.poll(() => JSON.stringify(gateway.list('plugin_configs'))).not.toMatch(/prometheus|cors/);
    expect(site.reach('/')).toBe('192.0.2.1');
    expect(gateway.list('plugin_metadata')).toEqual([]);
  });
});

describe.concurrent('triggers and statuses', () => {
  test('policies and plugin configs apply, report their status, and let go when retargeted', async (context) => {
    const { expect } = context;
    const site = await siteWithGateway(sandbox, context);
    const served = () => site.gateway.route({ host: HOST, path: '/' });
    const reasons = async (kind: string, name: string) =>
      (await site.get(kind, name))?.status?.ancestors?.map(
        (one) => `${one.ancestorRef.name} ${one.conditions[0].reason}`,
      );
    await site.apply(
      workload('web', '192.0.2.1'),
      secret('origins', { allow_origins: 'https://one.example.com' }),
      pluginConfig('shared', [{ name: 'cors', secretRef: 'origins' }], { ingressClassName: site.namespace }),
      site.ingress('shop', { annotations: { 'plugin-config-name': 'shared' } }),
    );
    await expect.poll(() => served().plugins).toEqual({ cors: { allow_origins: 'https://one.example.com' } });
    await expect
      .poll(async () => (await site.get('ApisixPluginConfig', 'shared'))?.status?.conditions)
      .toMatchObject([{ type: 'Accepted', status: 'True', observedGeneration: 1 }]);

    await site.apply(
      secret('origins', { allow_origins: 'https://two.example.com' }),
      routePolicy('first', ['shop'], { priority: 5 }),
      trafficPolicy('retry', ['web:http'], { retries: 2 }),
      trafficPolicy('stray', ['web:nope']),
    );
    await expect.poll(served).toMatchObject({
      route: { priority: 5 },
      upstream: { retries: 2 },
      plugins: { cors: { allow_origins: 'https://two.example.com' } },
    });
    await expect.poll(() => reasons('HTTPRoutePolicy', 'first')).toEqual([`${site.namespace} Accepted`]);
    await expect.poll(() => reasons('BackendTrafficPolicy', 'stray')).toEqual([`${site.namespace} Invalid`]);

    await site.apply(routePolicy('first', ['other'], { priority: 5 }));
    await site.delete('BackendTrafficPolicy', 'retry');
    await expect.poll(() => [served().route?.priority, served().upstream?.retries]).toEqual([undefined, undefined]);
    await expect.poll(() => reasons('HTTPRoutePolicy', 'first')).toEqual([]);
  });

  test('a missing certificate or port holds back nothing else, and their arrival is noticed', async (context) => {
    const { expect } = context;
    const site = await siteWithGateway(sandbox, context);
    const paths = [{ host: HOST }, { host: HOST, path: '/api', service: 'api', port: 443 }];
    await site.apply(
      workload('web', '192.0.2.1'),
      service('api'),
      site.ingress('shop', { paths, tls: [{ hosts: [HOST], secretName: 'tls' }] }),
    );
    await expect.poll(() => site.warnings('shop')).toMatch(/spec\.tls\[0\]: Secret .*\/tls does not exist/);
    await expect.poll(() => site.warnings('shop')).toMatch(/paths\[1\]: Service .*\/api has no port 443/);
    expect([site.reach('/'), site.reach('/api')]).toEqual(['192.0.2.1', 503]);

    await site.delete('Service', 'api');
    await site.apply(
      tlsSecret('tls', keyPair('first')),
      service('api', { type: 'ExternalName', externalName: 'api.example.net' }),
    );
    await expect
      .poll(() => site.gateway.route({ host: HOST, path: '/api' }).nodes)
      .toEqual([{ host: 'api.example.net', port: 443, weight: 1 }]);
    await expect.poll(() => site.gateway.certificate(HOST)?.cert).toBe(keyPair('first').cert);
    await site.idle();
  });

  test('the oldest Ingress wins a server name, and the next takes over when it goes', async (context) => {
    const { expect } = context;
    const site = await siteWithGateway(sandbox, context);
    const claiming = (name: string) =>
      site.ingress(name, { paths: [{ path: `/${name}` }], tls: [{ hosts: [HOST], secretName: name }] });
    await site.apply(
      tlsSecret('first', keyPair('first')),
      tlsSecret('second', keyPair('second')),
      claiming('first'),
      claiming('second'),
    );
    await expect.poll(() => site.warnings('second')).toMatch(/CertificateConflict: .* from Ingress .*\/first/);
    await expect.poll(() => site.gateway.list('ssls').map(({ cert }) => cert)).toEqual([keyPair('first').cert]);

    await site.delete('Ingress', 'first');
    await expect.poll(() => site.gateway.list('ssls').map(({ cert }) => cert)).toEqual([keyPair('second').cert]);
    await site.idle();
  });

  test('an Ingress follows its class between gateways, and loses routes and address only on approval', async (context) => {
    const { expect } = context;
    const site = await siteWithGateway(sandbox, context);
    const other = await siteWithGateway(sandbox, context, {}, { statusAddress: ['lb.example.com'] });
    await site.apply(workload('web', '192.0.2.1'), site.ingress('shop'));
    await expect.poll(() => site.addresses('shop')).toEqual([{ ip: ADDRESS }]);

    await site.apply(site.ingress('shop', { className: other.namespace }));
    await expect.poll(() => [site.reach('/'), other.reach('/')]).toEqual([404, '192.0.2.1']);
    await expect.poll(() => site.addresses('shop')).toEqual([{ hostname: 'lb.example.com' }]);

    await site.apply(
      ingressClass(other.namespace, { namespace: other.namespace, name: 'mistyped' }),
      slice('web', ['192.0.2.2']),
    );
    await expect.poll(() => site.warnings('shop')).toMatch(/GatewayProxyMissing/);
    await expect.poll(() => other.reach('/')).toBe('192.0.2.2');

    await site.apply(ingressClass(other.namespace));
    await expect.poll(() => site.warnings('shop')).toMatch(/ClassWithoutGateway/);
    await expect.poll(() => other.run('GatewayProxy', 'main')).toBe('Blocked DeletionsHeld');
    expect(other.reach('/')).toBe('192.0.2.2');

    await sandbox.evenkeel(['approve', `gatewayproxy/${other.namespace}/main`, '--yes']);
    await expect.poll(() => other.reach('/')).toBe(404);
    await expect.poll(() => site.addresses('shop')).toBeUndefined();
  });

  test('a deleted class takes nothing away, is reported, and its return clears the report', async (context) => {
    const { expect } = context;
    const site = await siteWithGateway(sandbox, context);
    const { namespace } = site;
    await site.apply(workload('web', '192.0.2.1'), site.ingress('shop'));
    await expect.poll(() => site.addresses('shop')).toEqual([{ ip: ADDRESS }]);

    await sandbox.cluster.delete(`IngressClass/${namespace}`);
    await expect.poll(() => site.run('Ingress', 'shop')).toBe('Blocked IngressClassMissing');
    await expect.poll(() => site.warnings('main')).toMatch(/DeletionsHeld: .*IngressClass ".*" does not exist/);
    await site.apply(slice('web', ['192.0.2.2']));
    await expect.poll(() => site.reach('/')).toBe('192.0.2.2');
    expect(await site.addresses('shop')).toEqual([{ ip: ADDRESS }]);

    await site.apply(ingressClass(namespace, { namespace, name: 'main' }));
    await site.idle();
    expect(site.gateway.writes().filter(({ method }) => method === 'DELETE')).toEqual([]);
  });

  test.for(['deleted', 'given a wrong key'])(
    'routes follow their pods after their proxy is %s',
    async (slip, context) => {
      const { expect } = context;
      const site = await siteWithGateway(sandbox, context);
      await site.apply(workload('web', '192.0.2.1'), site.ingress('shop'));
      await expect.poll(() => site.reach('/')).toBe('192.0.2.1');
      if (slip === 'deleted') {
        await site.delete('GatewayProxy', 'main');
        await expect.poll(() => site.run('Ingress', 'shop')).toBe('Blocked GatewayProxyMissing');
      } else {
        await site.apply(gatewayProxy('main', { mode: 'apisix', endpoints: site.gateway.urls, adminKey: 'wrong' }));
        await expect.poll(() => site.run('GatewayProxy', 'main')).toBe('Retrying GatewayUnauthorized');
      }
      await site.apply(slice('web', ['192.0.2.2']));
      await expect.poll(() => site.reach('/')).toBe('192.0.2.2');
    },
  );

  test('the address follows the published Service, and the Ingress in front of it', async (context) => {
    const { expect } = context;
    const site = await siteWithGateway(sandbox, context, {}, { statusAddress: [], publishService: 'gateway' });
    const announce = (kind: string, name: string, address: object) =>
      sandbox.cluster.patch(
        `${kind}/${site.namespace}/${name}`,
        { status: { loadBalancer: { ingress: [address] } } },
        'status',
      );
    await site.apply(workload('web', '192.0.2.1'), site.ingress('shop'));
    await expect.poll(() => site.run('GatewayProxy', 'main')).toBe('Blocked PublishServiceMissing');
    await expect.poll(() => site.reach('/')).toBe('192.0.2.1');

    await site.apply(service('gateway', { type: 'LoadBalancer' }));
    await announce('Service', 'gateway', { ip: '203.0.113.1' });
    await expect.poll(() => site.addresses('shop')).toEqual([{ ip: '203.0.113.1' }]);

    await site.delete('Service', 'gateway');
    await site.apply(
      service('gateway'),
      site.ingress('front', { className: 'cloud', paths: [{ service: 'gateway' }] }),
    );
    await announce('Ingress', 'front', { hostname: 'front.example.com' });
    await expect.poll(() => site.addresses('shop')).toEqual([{ hostname: 'front.example.com' }]);
  });

  test('of two proxies for one gateway, the younger is blocked and deletes nothing', async (context) => {
    const { expect } = context;
    const site = await siteWithGateway(sandbox, context);
    const { namespace, gateway } = site;
    await site.apply(workload('web', '192.0.2.1'), site.ingress('shop'));
    await expect.poll(() => site.reach('/')).toBe('192.0.2.1');
    await site.apply(
      gatewayProxy('second', {
        endpoints: [gateway.url.replace('127.0.0.1', 'localhost')],
        adminKey: gateway.adminKey,
      }),
      ingressClass(`${namespace}-2`, { namespace, name: 'second' }),
    );
    await expect.poll(() => site.run('GatewayProxy', 'second')).toBe('Blocked GatewayShared');
    expect(gateway.writes().filter(({ method }) => method === 'DELETE')).toEqual([]);
    await site.delete('GatewayProxy', 'second');
  });
});
