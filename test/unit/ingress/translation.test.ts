import { describe, expect, test } from 'vitest';

import { OurClasses } from '../../../controllers/ingress/gateway/rules/classes.js';
import { shortId } from '../../../controllers/ingress/gateway/rules/ids.js';
import {
  CONTROLLER,
  ingress,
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
import { createWorld, HOST, MODES } from './world.js';

const desc = 'Created by apisix-ingress-controller, DO NOT modify it manually';
const managed = (backend) => ({ 'managed-by': 'apisix-ingress-controller', 'evenkeel.dev/backend': backend });
const owned = (namespace, name) => ({
  'k8s/kind': 'Ingress',
  'k8s/namespace': namespace,
  'k8s/name': name,
  'k8s/controller-name': CONTROLLER,
  'manager-by': 'apisix-ingress-controller',
});
const within = (namespace, ...manifests) =>
  manifests.flat().map((one) => ({ ...one, metadata: { ...one.metadata, namespace } }));

describe.for(MODES)("in mode %s the bodies are the Go controller's, but for the backend's label,", (mode) => {
  test('for a Prefix path with a host and TLS', async (context) => {
    const { sync, held } = await createWorld(context, { mode });
    const [host, id, name, labels] = ['store.example.com', 'c5ba0283', 'shop_store_0-0', owned('shop', 'store')];
    const endpoints = [{ addresses: ['10.1.0.4'] }, { addresses: ['10.1.0.5'], conditions: { ready: false } }];
    await sync(
      service('cart', { ports: [{ name: 'web', port: 80 }] }),
      slice('cart', [], {
        endpoints,
        ports: [
          { name: 'web', port: 8080 },
          { name: 'admin', port: 9000 },
        ],
      }),
      tlsSecret('tls', keyPair(host)),
      ingress('store', {
        paths: [{ host, path: '/cart', service: 'cart', port: 'web' }],
        tls: [{ hosts: [host], secretName: 'tls' }],
      }),
    );
    const nodes = [{ host: '10.1.0.4', port: 8080, weight: 1 }];
    expect(held('upstreams', id)).toEqual({
      id,
      name,
      labels: managed('shop/cart:name=web'),
      type: 'roundrobin',
      nodes,
    });
    expect(held('services', id)).toEqual({ id, name, labels, hosts: [host], upstream_id: id });
    expect(held('routes', id)).toEqual({
      id,
      name,
      desc,
      labels,
      uris: ['/cart', '/cart/*'],
      service_id: id,
      status: 1,
    });
    expect(held('ssls', '40cb7ef6')).toEqual({ id: '40cb7ef6', labels, snis: [host], ...keyPair(host), status: 1 });
  });

  test('for a regex path to an ExternalName, after a path that only uses up its index', async (context) => {
    const { sync, held } = await createWorld(context, { mode });
    const edge = ingress('edge', {
      annotations: { 'use-regex': 'true', 'upstream-read-timeout': '5s', 'http-allow-methods': 'GET, HEAD' },
      paths: [{ path: '^/v[0-9]+/', type: 'ImplementationSpecific', service: 'api', port: 8443 }],
    });
    edge.spec.rules[0].http.paths.unshift({
      path: '/',
      pathType: 'Prefix',
      backend: { resource: { kind: 'Bucket', name: 'b' } },
    });
    await sync(
      within(
        'ops',
        edge,
        service('api', {
          type: 'ExternalName',
          externalName: 'api.example.net',
          ports: [{ port: 8443, appProtocol: 'https' }],
        }),
      ),
    );
    const [id, name, labels] = ['a84769e', 'ops_edge_0-1', owned('ops', 'edge')];
    expect(held('upstreams', id)).toEqual({
      id,
      name,
      labels: managed('ops/api:8443'),
      type: 'roundrobin',
      scheme: 'https',
      timeout: { connect: 60, read: 5, send: 60 },
      nodes: [{ host: 'api.example.net', port: 8443, weight: 1 }],
    });
    expect(held('services', id)).toEqual({ id, name, labels, upstream_id: id });
    expect(held('routes', id)).toEqual({
      id,
      name,
      desc,
      labels,
      uris: ['/*'],
      vars: [['uri', '~~', '^/v[0-9]+/']],
      plugins: {
        'fault-injection': { abort: { http_status: 405, vars: [[['request_method', '!', 'in', ['GET', 'HEAD']]]] } },
      },
      service_id: id,
      status: 1,
    });
  });

  test('for a plugin config with a Secret, and both policies', async (context) => {
    const { sync, held } = await createWorld(context, { mode });
    const logger = { kafka_topic: 'pay', broker_list: { k0: 9092 } };
    await sync(
      within(
        'pay',
        workload('web'),
        secret('logging', { 'log_format.site': 'eu' }),
        pluginConfig('extra', [
          { name: 'cors', config: { max_age: 9 } },
          { name: 'kafka-logger', config: logger, secretRef: 'logging' },
          { name: 'key-auth', enable: false },
        ]),
        routePolicy('gold', ['api'], { priority: 7, vars: [['http_x_tier', '==', 'gold']] }),
        trafficPolicy('once', ['web'], { retries: 0 }),
        ingress('api', {
          paths: [{ path: '/charge', type: 'Exact' }],
          annotations: { 'enable-cors': 'true', 'plugin-config-name': 'extra' },
        }),
      ),
    );
    const [id, name] = ['78b1d73e', 'pay_api_0-0'];
    expect(held('upstreams', id)).toEqual({
      id,
      name,
      labels: managed('pay/web:80'),
      type: 'roundrobin',
      scheme: 'http',
      pass_host: 'pass',
      retries: 0,
      nodes: [],
    });
    expect(held('routes', id)).toEqual({
      id,
      name,
      desc,
      labels: owned('pay', 'api'),
      uris: ['/charge'],
      priority: 7,
      vars: [['http_x_tier', '==', 'gold']],
      plugins: { cors: {}, 'kafka-logger': { ...logger, log_format: { site: 'eu' } } },
      service_id: id,
      status: 1,
    });
  });
});

test('an ID is the one seen on a real installation', () => {
  expect(shortId('ai-infra_resource-manager-ingress_0-0')).toBe('3f62e9ff');
});

test('an Ingress with no annotations, no rules or no spec is no trouble', async (context) => {
  const { sync, reach } = await createWorld(context);
  const bare = {
    ...ingress('bare', { paths: [{ path: '/img/*', type: 'ImplementationSpecific' }] }),
    metadata: { name: 'bare' },
  };
  const { faults } = await sync(
    workload('web', '192.0.2.1'),
    bare,
    {
      ...bare,
      metadata: { name: 'ruleless' },
      spec: { ingressClassName: 'apisix', rules: [{ host: HOST }], tls: [{}] },
    },
    { kind: 'Ingress', metadata: { name: 'empty' } },
  );
  expect([faults, reach('/img/a.png')]).toEqual([[], '192.0.2.1']);
});

describe('classes', () => {
  const at = (name, creationTimestamp, controller = CONTROLLER) => ({
    ...ingressClass(name, { namespace: 'one', name: 'main' }, controller),
    metadata: { name, creationTimestamp, annotations: { 'ingressclass.kubernetes.io/is-default-class': 'true' } },
  });
  const classes = new OurClasses(
    [at('old', '2020'), at('new-b', '2022'), at('new-a', '2022'), at('nginx', '2023', 'other')],
    CONTROLLER,
  );
  const placed = (ingressClassName, annotation) =>
    classes.place({
      metadata: { name: 'x', annotations: { 'kubernetes.io/ingress.class': annotation } },
      spec: { ingressClassName },
    })?.className;

  test('the field beats the annotation, and a name never falls back on the default', () => {
    expect([placed('old', 'nginx'), placed('', 'old'), placed('nginx', 'old'), placed('missing', '')]).toEqual([
      'old',
      'old',
      undefined,
      undefined,
    ]);
  });

  test('the newest default class of ours wins', () => expect(placed('', '')).toBe('new-a'));

  test("a proxy's namespace comes from the annotation, then the parameters, then is default", () => {
    const proxyIn = (namespace, annotations) =>
      new OurClasses(
        [{ ...ingressClass('c', { namespace, name: 'p' }), metadata: { name: 'c', annotations } }],
        CONTROLLER,
      ).placeNamed('c').proxy;
    expect([proxyIn('a', { 'apisix.apache.org/parameters-namespace': 'b' }), proxyIn('a'), proxyIn()]).toEqual([
      'b/p',
      'a/p',
      'default/p',
    ]);
  });
});

describe('upstreams', () => {
  const upstream = (world) => world.held('upstreams', shortId('shop_shop_0-0'));

  test('nodes are sorted, listed once, and bracketed when they are IPv6', async (context) => {
    const world = await createWorld(context);
    const more = { ...slice('web', ['2001:db8::1', '192.0.2.1'], { ports: [{ port: 8080 }] }) };
    more.metadata.name = 'more';
    await world.sync(workload('web', '192.0.2.2', '192.0.2.1'), more, ingress('shop'));
    expect(world.reach('/')).toBe('192.0.2.1,192.0.2.2,[2001:db8::1]');
  });

  test.for([
    [443, 443],
    ['https', 80],
  ])('an ExternalName that lacks port %s gets %s', async ([port, expected], context) => {
    const world = await createWorld(context);
    await world.sync(
      service('web', { type: 'ExternalName', externalName: 'api.example.net' }),
      ingress('shop', { paths: [{ port }] }),
    );
    expect(upstream(world).nodes).toEqual([{ host: 'api.example.net', port: expected, weight: 1 }]);
  });

  test('the scheme comes from the annotation, then a policy, then appProtocol', async (context) => {
    const world = await createWorld(context);
    await world.sync(service('web', { ports: [{ port: 80, appProtocol: 'kubernetes.io/wss' }] }), ingress('shop'));
    expect([upstream(world).scheme, world.gateway.list('routes')[0].enable_websocket]).toEqual(['https', true]);
    await world.sync(trafficPolicy('plain', ['web']));
    expect(upstream(world).scheme).toBe('http');
    await world.sync(ingress('shop', { annotations: { 'upstream-scheme': 'GRPC' } }));
    expect(upstream(world).scheme).toBe('grpc');
  });

  test("a policy for the port beats the Service's, the oldest wins, and every health check field is sent", async (context) => {
    const world = await createWorld(context);
    const active = {
      httpPath: '/up',
      timeout: '2500ms',
      strictTLS: false,
      requestHeaders: ['X-Probe: 1'],
      healthy: { successes: 0, interval: '500ms' },
    };
    await world.sync(
      workload('web'),
      trafficPolicy('whole', ['web'], { retries: 1 }),
      trafficPolicy('older', ['web:http'], {
        loadbalancer: { type: 'chash', key: 'remote_addr' },
        timeout: { read: '5s' },
        healthCheck: { active, passive: { unhealthy: { httpCodes: [500], tcpFailures: 3 } } },
      }),
      trafficPolicy('a-younger', ['web:http'], { retries: 9 }),
      ingress('shop'),
    );
    const { id, name, labels, nodes, ...options } = upstream(world);
    expect(options).toEqual({
      type: 'chash',
      hash_on: 'vars',
      key: 'remote_addr',
      scheme: 'http',
      pass_host: 'pass',
      timeout: { connect: 60, read: 5, send: 60 },
      checks: {
        active: {
          type: 'http',
          timeout: 2,
          http_path: '/up',
          req_headers: ['X-Probe: 1'],
          https_verify_certificate: false,
          healthy: { interval: 1 },
          unhealthy: {},
        },
        passive: { type: 'http', healthy: {}, unhealthy: { http_statuses: [500], tcp_failures: 3 } },
      },
    });
  });
});
