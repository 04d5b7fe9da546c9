import { describe, expect, test } from 'vitest';

import { ingress, service, slice, workload } from '../../support/ingress-manifests.js';
import { createWorld } from './world.js';

const [A, B] = ['192.0.2.1', '192.0.2.2'];
const CONSENT = 'evenkeel.dev/allow-ingress-namespaces';

describe("another namespace's Service", () => {
  const billing = (consent) =>
    workload('web', A).map((object) => ({
      ...object,
      metadata: { ...object.metadata, namespace: 'billing', annotations: consent && { [CONSENT]: consent } },
    }));
  const far = (annotations = {}) => ingress('shop', { annotations: { 'svc-namespace': 'billing', ...annotations } });

  test.for([
    [undefined, undefined, 503],
    [['ledger'], 'shopping, other', 503],
    [undefined, 'other, shop', A],
    [undefined, '*', A],
    [['billing'], undefined, A],
    [['*'], undefined, A],
  ])('with the operator allowing %j and its owner %j gives %s', async ([backendNamespaces, consent, end], context) => {
    const { sync, reach } = await createWorld(context, { settings: { backendNamespaces } });
    const { faults } = await sync(billing(consent), far());
    const told = end === 503 ? [expect.stringContaining(CONSENT)] : [];
    expect([reach('/'), faults.map(({ problem }) => problem.fix)]).toEqual([end, told]);
  });

  test('loses its pods with its consent, also behind last good routes', async (context) => {
    const { sync, reach } = await createWorld(context);
    await sync(billing('shop'), far());
    await sync(far({ 'auth-type': 'unknown' }));
    expect(reach('/')).toBe(A);
    await sync(billing(undefined));
    expect(reach('/')).toBe(503);
  });

  test('loses them behind a paused Ingress too, which follows nothing else', async (context) => {
    const { sync, refresh, cluster, reach } = await createWorld(context);
    await sync(billing('shop'), far());
    cluster.find('Ingress', 'shop').metadata.annotations['evenkeel.dev/paused'] = 'incident';
    cluster.find('EndpointSlice', 'web', 'billing').endpoints = [{ addresses: [B] }];
    await refresh('shop');
    expect(reach('/')).toBe(A);
    cluster.apply(billing(undefined));
    await refresh('shop');
    expect(reach('/')).toBe(503);
  });

  test.for(['web.billing.svc.cluster.local.', 'web.billing.svc', 'web-0.web.billing.svc', 'web.billing'])(
    'needs the same consent behind the ExternalName %s',
    async (externalName, context) => {
      const { sync, reach } = await createWorld(context);
      await sync(billing(undefined), service('web', { type: 'ExternalName', externalName }), ingress('shop'));
      expect(reach('/')).toBe(503);
      await sync(billing('shop'));
      expect(reach('/')).toBe(externalName);
      await sync(service('web', { type: 'ExternalName', externalName: 'example.com' }));
      expect(reach('/')).toBe('example.com');
    },
  );

  test('is refused in the same words whether or not it exists', async (context) => {
    const { sync } = await createWorld(context);
    const { faults } = await sync(far());
    expect([faults.length, (await sync(billing(undefined))).faults]).toEqual([1, faults]);
  });
});

test('pods that still serve as they end are used until one is ready', async (context) => {
  const { sync, reach } = await createWorld(context);
  const ending = (address, serving) => ({
    addresses: [address],
    conditions: { ready: false, serving, terminating: true },
  });
  await sync(
    service('web'),
    slice('web', [], { endpoints: [ending(A, true), ending('192.0.2.3', false)] }),
    ingress('shop'),
  );
  expect(reach('/')).toBe(A);
  const next = slice('web', [B]);
  await sync({ ...next, metadata: { ...next.metadata, name: 'next' } });
  expect(reach('/')).toBe(B);
});

test('a port number means the TCP port, and a UDP port alone is no backend', async (context) => {
  const { sync, gateway, reach } = await createWorld(context);
  const ports = (udp, tcp) => [
    { name: 'quic', port: udp, protocol: 'UDP' },
    { name: 'http', port: tcp, protocol: 'TCP' },
  ];
  await sync(
    service('web', { ports: ports(80, 80) }),
    slice('web', [A], { ports: ports(4433, 8080) }),
    ingress('shop'),
  );
  expect(gateway.list('upstreams')[0].nodes).toEqual([{ host: A, port: 8080, weight: 1 }]);
  const { faults } = await sync(ingress('shop', { paths: [{ port: 'quic' }] }));
  expect([reach('/'), faults[0].problem.message]).toEqual([503, expect.stringContaining('has no TCP port "quic"')]);
});

test.for([
  ['kubernetes.io/h2c', 'grpc'],
  ['grpc', 'grpc'],
  ['HTTPS', 'https'],
  ['example.com/other', undefined],
])('appProtocol %s gives the scheme %s', async ([appProtocol, scheme], context) => {
  const { sync, gateway } = await createWorld(context);
  await sync(service('web', { ports: [{ port: 80, appProtocol }] }), ingress('shop'));
  expect(gateway.list('upstreams')[0].scheme).toBe(scheme);
});

test.for([
  [{ type: 'NodePort', externalIPs: ['203.0.113.7'] }, [{ ip: '203.0.113.7' }], []],
  [{ type: 'LoadBalancer', externalIPs: ['203.0.113.7'] }, [{ ip: '203.0.113.7' }], []],
  [{ type: 'ExternalName', externalName: 'edge.example.com.' }, [{ hostname: 'edge.example.com' }], []],
  [{ type: 'NodePort' }, undefined, ['PublishServiceNoAddress']],
])('a published Service with %j gives the addresses %j', async ([spec, addresses, reasons], context) => {
  const { sync, cluster } = await createWorld(context, { spec: { publishService: 'shop/edge' } });
  const { problems } = await sync(service('edge', spec), ingress('shop'));
  expect(cluster.find('Ingress', 'shop').status?.loadBalancer.ingress).toEqual(addresses);
  expect(problems.map(({ reason }) => reason)).toEqual(reasons);
});
