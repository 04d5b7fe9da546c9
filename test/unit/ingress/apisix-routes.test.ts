import { describe, expect, test } from 'vitest';

import {
  apisixRoute,
  apisixUpstream,
  endpointOf,
  httpRule,
  pod,
  streamRule,
  to,
} from '../../support/apisix-manifests.js';
import {
  CONTROLLER,
  keyPair,
  pluginConfig,
  secret,
  service,
  slice,
  tlsSecret,
} from '../../support/ingress-manifests.js';
import { createApisixWorld, elsewhere } from './apisix-world.js';
import { HOST, MODES } from './world.js';

const MANAGED = { 'managed-by': 'apisix-ingress-controller' };
const OWNER = {
  'k8s/kind': 'ApisixRoute',
  'k8s/namespace': 'shop',
  'k8s/name': 'shop',
  'k8s/controller-name': CONTROLLER,
  'manager-by': 'apisix-ingress-controller',
};

const cart = (fields = {}, metadata = {}) => apisixRoute('shop', { http: [httpRule('cart', fields)] }, metadata);
const when = (expression) =>
  cart({ match: { exprs: [{ subject: { scope: 'Header', name: 'X-Tier' }, ...expression }] } });
const external = () => cart({ backends: [], upstreams: [{ name: 'far' }] });
const nested = (levels: number) => (levels === 0 ? {} : { inner: nested(levels - 1) });
const hostsOf = (upstream) => upstream.nodes.map(({ host }) => host).join();

const tracks = [
  pod('one', { track: 'stable' }),
  pod('two', { track: 'canary' }),
  slice('web', [], { endpoints: [endpointOf('one', '192.0.2.11'), endpointOf('two', '192.0.2.12')] }),
  apisixUpstream('web', { subsets: ['stable', 'canary'].map((track) => ({ name: track, labels: { track } })) }),
];

describe.for(MODES)('in mode %s', (mode) => {
  test("an HTTP rule becomes the Go controller's route, service and upstreams, once", async (context) => {
    const { sync, body, accepted, gateway } = await createApisixWorld(context, { mode });
    const rule = {
      priority: 4,
      websocket: false,
      timeout: { read: '1m30.5s' },
      match: {
        hosts: [' Shop.Example.com', HOST, '*.example.org'],
        methods: ['GET'],
        remoteAddrs: ['198.51.100.0/24', '::1'],
        filter_func: 'function(vars) return true end',
        exprs: [{ subject: { scope: 'Body', name: 'plan' }, op: 'NotIn', set: ['free'] }],
      },
      authentication: { enable: true, type: 'jwtAuth', jwtAuth: { header: 'x-token', query: '' } },
      backends: [to('web', { weight: 70 }), to('next', { servicePort: 'http' })],
      upstreams: [{ name: 'far', weight: 0 }],
    };
    const far = apisixUpstream('far', {
      scheme: 'https',
      externalNodes: [{ type: 'Domain', name: 'api.example.net' }],
    });
    await sync(cart(rule, { labels: { team: 'web', 'k8s/name': 'forged', blank: '' } }), far);

    const [first, second, third] = ['shop_shop_0', 'shop_shop_0_1', 'shop_far'].map((name) => body('upstreams', name));
    expect(body('routes')).toEqual({
      id: expect.any(String),
      name: 'shop_shop_cart',
      desc: 'Created by apisix-ingress-controller, DO NOT modify it manually',
      labels: { team: 'web', ...OWNER },
      uris: ['/cart'],
      methods: ['GET'],
      remote_addrs: ['198.51.100.0/24', '::1'],
      filter_func: rule.match.filter_func,
      vars: [['post_arg.plan', '!', 'in', ['free']]],
      priority: 4,
      timeout: { connect: 60, read: 90, send: 60 },
      enable_websocket: false,
      plugins: { 'jwt-auth': { header: 'x-token' } },
      service_id: first.id,
      status: 1,
    });
    const shares = [{ weight: 70 }, { upstream_id: second.id, weight: 100 }, { upstream_id: third.id, weight: 0 }];
    expect(body('services')).toEqual({
      id: first.id,
      name: 'shop_shop_0',
      labels: OWNER,
      hosts: [HOST, '*.example.org'],
      upstream_id: first.id,
      plugins: { 'traffic-split': { rules: [{ weighted_upstreams: shares }] } },
    });
    expect([first, second, third]).toMatchObject([
      { labels: { ...MANAGED, meta_weight: '70' }, nodes: [{ host: '192.0.2.1', port: 8080, weight: 70 }] },
      { labels: { __ADC_UPSTREAM_SERVICE_ID: first.id }, nodes: [{ host: '192.0.2.2', port: 8080, weight: 100 }] },
      { scheme: 'https', nodes: [{ host: 'api.example.net', port: 443, weight: 100 }] },
    ]);
    expect(accepted('ApisixRoute', 'shop')).toBe('Accepted: Accepted');
    gateway.clearRequests();
    expect([(await sync()).changes, gateway.writes()]).toEqual([[], []]);
  });

  test('a stream rule takes the port of its protocol, and follows its pods', async (context) => {
    const { sync, refresh, body, cluster } = await createApisixWorld(context, { mode });
    const ports = (tcp: number, udp: number) => [
      { name: 'tcp', port: tcp },
      { name: 'udp', port: udp, protocol: 'UDP' },
    ];
    const rule = streamRule('dns', 9200, { protocol: 'UDP', backend: to('dns', { servicePort: 53 }) });
    const pods = (address: string) => slice('dns', [address], { ports: ports(1053, 2053) });
    await sync(service('dns', { ports: ports(53, 53) }), pods('192.0.2.5'), apisixRoute('shop', { stream: [rule] }));
    const name = 'shop_shop_dns_UDP';
    const named = mode === 'apisix' ? { labels: { ...MANAGED, __ADC_NAME: name } } : { labels: MANAGED, name };
    expect(body('stream_routes')).toMatchObject({ ...named, server_port: 9200, service_id: body('services', name).id });
    cluster.apply(pods('192.0.2.6'));
    await refresh('ApisixRoute/shop/shop');
    expect(body('upstreams').nodes).toEqual([{ host: '192.0.2.6', port: 2053, weight: 100 }]);
  });

  test("an ApisixUpstream's settings apply, and a port's entry resets some and inherits the rest", async (context) => {
    const { reported, refresh, body, cluster, plan } = await createApisixWorld(context, { mode });
    const upstream = apisixUpstream(
      'web',
      {
        scheme: 'https',
        retries: 0,
        passHost: 'rewrite',
        upstreamHost: 'web.internal',
        timeout: { connect: '250ms' },
        loadbalancer: { type: 'chash', hashOn: 'header', key: 'x-user' },
        tlsSecret: { name: 'client', namespace: 'shop' },
        healthCheck: {
          active: { timeout: 2_500_000_000, httpPath: '/up', strictTLS: false, unhealthy: { timeout: 3 } },
          passive: { unhealthy: { httpCodes: [502], timeout: 4 } },
        },
        portLevelSettings: [{ port: 81, retries: 2 }],
      },
      { labels: { tier: 'gold' } },
    );
    const http = [httpRule('a'), httpRule('b', { backends: [to('web', { servicePort: 81 })] })];
    const ports = [80, 81].map((port) => ({ name: port === 80 ? 'http' : 'admin', port }));
    const manifests = [
      service('web', { ports }),
      tlsSecret('client', keyPair('client')),
      apisixRoute('shop', { http }),
    ];
    expect(await reported(manifests, upstream)).toMatch(
      /portLevelSettings\[0] has no scheme, so port 81 is reached in/,
    );

    const inherited = {
      labels: { ...MANAGED, tier: 'gold' },
      timeout: { connect: 0.25, read: 60, send: 60 },
      tls: { client_cert: keyPair('client').cert },
      checks: {
        active: {
          timeout: 2,
          http_path: '/up',
          https_verify_certificate: false,
          unhealthy: { timeouts: 3, interval: 1 },
        },
        passive: { unhealthy: { http_statuses: [502], timeouts: 4 } },
      },
    };
    cluster.apply(slice('web', ['192.0.2.9']));
    await refresh('ApisixRoute/shop/shop');
    expect(body('upstreams', 'shop_shop_0')).toMatchObject({
      ...inherited,
      ...{ scheme: 'https', retries: 0, pass_host: 'rewrite', upstream_host: 'web.internal' },
      ...{ type: 'chash', hash_on: 'header', key: 'x-user', nodes: [{ host: '192.0.2.9' }] },
    });
    expect(body('upstreams', 'shop_shop_1')).toMatchObject({
      ...inherited,
      scheme: 'http',
      type: 'roundrobin',
      retries: 2,
    });
    expect(body('upstreams', 'shop_shop_1')).not.toHaveProperty('upstream_host');
    expect((await plan()).flatMap(({ changes }) => changes)).toEqual([]);
  });

  test('a held route keeps following the subset and weight that were published', async (context) => {
    const { sync, refresh, body, cluster } = await createApisixWorld(context, { mode });
    await sync(tracks, cart({ backends: [to('web', { subset: 'stable', weight: 7 })] }));
    await sync(cart({ backends: [to('web')], plugin_config_name: 'missing' }));
    const endpoints = [endpointOf('one', '192.0.2.21'), endpointOf('two', '192.0.2.22')];
    cluster.apply(slice('web', [], { endpoints }));
    await refresh('ApisixRoute/shop/shop');
    expect(body('upstreams').nodes).toEqual([{ host: '192.0.2.21', port: 8080, weight: 7 }]);
  });
});

describe('backends', () => {
  test('each gets the pods of its own subset, and an endpoint that names no Pod is in all', async (context) => {
    const { sync, gateway } = await createApisixWorld(context);
    const backends = ['stable', 'canary'].map((subset) => to('web', { subset }));
    const unnamed = { ...slice('web', ['192.0.2.13']), metadata: { ...slice('web', []).metadata, name: 'more' } };
    await sync(tracks, unnamed, cart({ backends }));
    expect(gateway.list('upstreams').map(hostsOf).sort()).toEqual(['192.0.2.11,192.0.2.13', '192.0.2.12,192.0.2.13']);
  });

  test.for([
    [
      'the cluster IP',
      { clusterIP: '10.96.0.7' },
      { resolveGranularity: 'service' },
      { nodes: [{ host: '10.96.0.7', port: 80 }] },
    ],
    [
      'an external name',
      { type: 'ExternalName', externalName: 'a.example.net' },
      { servicePort: 8443 },
      { nodes: [{ host: 'a.example.net', port: 8443 }] },
    ],
    [
      "its appProtocol's scheme",
      { ports: [{ name: 'http', port: 80, appProtocol: 'kubernetes.io/wss' }] },
      {},
      { scheme: 'https' },
    ],
  ])('a Service can give %s', async ([, spec, fields, upstream], context) => {
    const { reported, body } = await createApisixWorld(context);
    expect(await reported(service('web', spec), cart({ backends: [to('web', fields)] }))).toBe('');
    expect(body('upstreams')).toMatchObject(upstream);
    expect(body('routes').enable_websocket).toBe('scheme' in upstream || undefined);
  });

  test("an external node stays as written, also when it is a pod's address", async (context) => {
    const { sync, refresh, cluster, body } = await createApisixWorld(context);
    const http = [httpRule('far', { backends: [], upstreams: [{ name: 'far' }] }), httpRule('cart')];
    const far = apisixUpstream('far', { externalNodes: [{ type: 'Domain', name: '192.0.2.1', port: 8080 }] });
    await sync(apisixRoute('shop', { http }), far);
    cluster.apply(slice('web', ['192.0.2.1', '192.0.2.9']));
    await refresh('ApisixRoute/shop/shop');
    expect(['shop_shop_0', 'shop_shop_1'].map((name) => hostsOf(body('upstreams', name)))).toEqual([
      '192.0.2.1',
      '192.0.2.1,192.0.2.9',
    ]);
  });

  test.for([
    ['paths[0] does not begin with /', { match: { paths: ['cart'] } }],
    ['resolveGranularity is "Service"', { backends: [to('web', { resolveGranularity: 'Service' })] }],
    ['replaces the split', { backends: [to('web'), to('next')], plugins: [{ name: 'traffic-split' }] }],
  ])('a rule is served, with the report: %s', async ([cause, fields], context) => {
    const { reported, accepted } = await createApisixWorld(context);
    expect([await reported(cart(fields)), accepted('ApisixRoute', 'shop')]).toEqual([
      expect.stringContaining(cause),
      'Accepted: Accepted',
    ]);
  });

  test('a discovery has no nodes', async (context) => {
    const { sync, body } = await createApisixWorld(context);
    await sync(
      external(),
      apisixUpstream('far', { discovery: { type: 'nacos', serviceName: 'pay', args: { group_name: 'eu' } } }),
    );
    expect(body('upstreams')).toMatchObject({
      discovery_type: 'nacos',
      service_name: 'pay',
      discovery_args: { group_name: 'eu' },
    });
    expect(body('upstreams')).not.toHaveProperty('nodes');
  });

  test.for([
    ['Service shop/gone does not exist', to('gone')],
    ['Service shop/web has no port 81', to('web', { servicePort: 81 })],
    ['Service shop/web has no port "80"', to('web', { servicePort: '80' })],
    ['Service shop/web has no cluster IP', to('web', { resolveGranularity: 'service' })],
  ])('one is skipped, with a report, when %s', async ([cause, backend], context) => {
    const { reported, reach, accepted } = await createApisixWorld(context);
    const report = await reported(cart({ backends: [backend, to('next')] }));
    expect(report).toBe(`BackendSkipped: spec.http[0].backends[0] gets no requests: ${cause}`);
    expect([reach('/cart'), accepted('ApisixRoute', 'shop')]).toEqual(['192.0.2.2', 'Accepted: Accepted']);
  });

  test('an unknown subset gets no pod, and a broken stream rule costs only itself', async (context) => {
    const { reported, reach, body } = await createApisixWorld(context);
    const http = [httpRule('cart', { backends: [to('web', { subset: 'stabel' })] }), httpRule('help')];
    const stream = [streamRule('db', 9100, { backend: to('gone') })];
    expect(await reported(apisixRoute('shop', { http, stream }))).toMatch(/^SubsetMissing: .*"stabel" \(and 1 more\)/);
    expect([reach('/cart'), reach('/help'), body('upstreams', 'shop_shop_db_TCP').nodes]).toEqual([
      503,
      '192.0.2.1',
      [],
    ]);
  });

  test.for([
    ['a domain', { externalNodes: [{ type: 'Domain', name: 'db.vault.svc.cluster.local' }] }],
    ['an ExternalName', { externalNodes: [{ type: 'Service', name: 'alias' }] }],
    ['a DNS discovery', { discovery: { type: 'dns', serviceName: 'db.vault.svc.cluster.local:80' } }],
    ['a Kubernetes discovery', { discovery: { type: 'kubernetes', serviceName: 'vault/db:http' } }],
  ])("%s reaches another namespace's Service only with consent", async ([, spec], context) => {
    const { reported, body } = await createApisixWorld(context);
    const alias = service('alias', { type: 'ExternalName', externalName: 'db.vault.svc' });
    const report = await reported(alias, elsewhere(service('db')), external(), apisixUpstream('far', spec));
    expect(report).toMatch(/^ReferenceNotAllowed: .* names Service vault\/db, which does not allow namespace shop/);
    expect(JSON.stringify(body('upstreams') ?? {})).not.toContain('vault');
    expect(await reported(elsewhere(service('db'), 'blog, shop'))).toBe('');
    expect(JSON.stringify(body('upstreams'))).toContain('vault');
  });
});

describe('plugins', () => {
  test("a rule's own replace the plugin config's, and its login is laid over its namesake", async (context) => {
    const { sync, body } = await createApisixWorld(context);
    const shared = pluginConfig('shared', [
      { name: 'cors', config: { max_age: 9 } },
      { name: 'key-auth', config: { hide_credentials: true, header: 'old', _meta: { disable: true } } },
      { name: 'gzip', enable: false },
    ]);
    const plugins = [{ name: 'cors' }, { name: 'csrf', secretRef: 'csrf' }];
    const authentication = { enable: true, type: 'keyAuth', keyAuth: { header: 'x-key' } };
    await sync(shared, secret('csrf', { key: 'k' }), cart({ plugin_config_name: 'shared', plugins, authentication }));
    expect(body('routes').plugins).toEqual({
      cors: {},
      csrf: { key: 'k' },
      'key-auth': { hide_credentials: true, header: 'x-key' },
    });
  });

  test.for([
    ['its owner', 'shop', {}],
    ['the operator', undefined, { backendNamespaces: ['vault'] }],
  ])(
    "another namespace's plugin config, with the Secrets beside it, is allowed by %s",
    async ([, allowed, settings], context) => {
      const { sync, body } = await createApisixWorld(context, { settings });
      const config = elsewhere(pluginConfig('shared', [{ name: 'csrf', secretRef: 'csrf' }]), allowed);
      const secrets = [elsewhere(secret('csrf', { key: 'theirs' })), secret('csrf', { key: 'ours' })];
      await sync(config, secrets, cart({ plugin_config_name: 'shared', plugin_config_namespace: 'vault' }));
      expect(body('routes').plugins).toEqual({ csrf: { key: 'theirs' } });
    },
  );

  test('without consent, the refusal does not tell whether the plugin config exists', async (context) => {
    const { reported, reach } = await createApisixWorld(context);
    const absent = await reported(cart({ plugin_config_name: 'shared', plugin_config_namespace: 'vault' }));
    expect(absent).toMatch(
      /^ReferenceNotAllowed: spec.http\[0].plugin_config_name names ApisixPluginConfig vault\/shared/,
    );
    expect([await reported(elsewhere(pluginConfig('shared', []), 'blog')), reach('/cart')]).toEqual([absent, 404]);
  });
});

const withStream = (rule) => apisixRoute('shop', { http: [httpRule('cart')], stream: [rule] });
const many = (count: number, make) => Array.from({ length: count }, (_, index) => make(`n${index}`));
const large = pluginConfig('large', [{ name: 'response-rewrite', config: { body: 'x'.repeat(200_000) } }]);

test.for([
  ['authentication.type has the unknown value "oauth"', cart({ authentication: { enable: true, type: 'oauth' } })],
  ['spec.http[0].match.paths is empty', cart({ match: { paths: [] } })],
  ['match.hosts[0] is " ", which is no host', cart({ match: { hosts: [' '] } })],
  ['match.methods[0] has the unknown value "get". Write GET.', cart({ match: { methods: ['get'] } })],
  ['match.remoteAddrs[0] is "10.0.0.0/33"', cart({ match: { remoteAddrs: ['10.0.0.0/33'] } })],
  ['exprs[0].op has the unknown value "Equals". Write Equal.', when({ op: 'Equals', value: 'a' })],
  ['exprs[0].value is missing', when({ op: 'Equal', set: ['a'] })],
  ['exprs[0].set is empty', when({ op: 'NotIn', value: 'a' })],
  ['exprs[0].value is not a regular expression', when({ op: 'RegexNotMatch', value: '(' })],
  ['exprs[0].subject.name is missing', when({ subject: { scope: 'Query' }, op: 'Equal', value: '' })],
  ['spec.http[0].timeout.read: "5" is not a duration', cart({ timeout: { read: '5' } })],
  ['backends[0].weight is negative', cart({ backends: [to('web', { weight: -1 })] })],
  ['backends[1] repeats an earlier backend', cart({ backends: [to('web'), to('web', { weight: 1 })] })],
  ['spec.stream[0].name is "cart", as another', withStream(streamRule('cart', 9100))],
  ['ingressPort is not a port', withStream(streamRule('db', 0))],
  [
    'Secret shop/gone, which spec.http[0].plugins[0].secretRef names',
    cart({ plugins: [{ name: 'csrf', secretRef: 'gone' }] }),
  ],
  ['spec.http[0].plugins[0].config is not an object', cart({ plugins: [{ name: 'cors', config: 'on' }] })],
  [
    'is no class of ours',
    [pluginConfig('theirs', [], { ingressClassName: 'nginx' }), cart({ plugin_config_name: 'theirs' })],
  ],
  ['ApisixUpstream shop/web: spec.retries is negative', apisixUpstream('web', { retries: -1 })],
  ['spec.loadbalancer.key is missing', apisixUpstream('web', { loadbalancer: { type: 'chash' } })],
  [
    'spec.tlsSecret: Secret shop/gone does not exist',
    apisixUpstream('web', { tlsSecret: { name: 'gone', namespace: 'shop' } }),
  ],
  [
    'spec.tlsSecret names Secret vault/client',
    [
      elsewhere(tlsSecret('client', keyPair('client'))),
      apisixUpstream('web', { tlsSecret: { name: 'client', namespace: 'vault' } }),
    ],
  ],
  ['config is nested more than 32 levels', cart({ plugins: [{ name: 'cors', config: nested(40) }] })],
  ['spec.http has more than 1000 entries', apisixRoute('shop', { http: many(1001, httpRule) })],
  ['has more than 20 entries', cart({ backends: many(21, to) })],
  ['more than 20000 pairs', cart({ match: { hosts: many(200, String), paths: many(101, (name) => `/${name}`) } })],
  [
    'is larger than 4 MiB',
    [large, apisixRoute('shop', { http: many(30, (name) => httpRule(name, { plugin_config_name: 'large' })) })],
  ],
  [
    'is larger than 4 MiB',
    [
      apisixUpstream('far', { externalNodes: many(1000, (name) => ({ type: 'Domain', name })) }),
      apisixRoute('shop', {
        http: many(200, (name) => httpRule(name, { backends: [], upstreams: [{ name: 'far' }] })),
      }),
    ],
  ],
])('a route is held, and harms no other, when %s', async ([cause, manifests], context) => {
  const { sync, accepted, reach, body } = await createApisixWorld(context);
  await sync(cart());
  const before = body('routes');
  await sync(
    manifests,
    slice('web', ['192.0.2.9']),
    apisixRoute('other', { http: [httpRule('other', { backends: [to('next')] })] }),
  );
  expect(accepted('ApisixRoute', 'shop')).toMatch(/^InvalidSpec: /);
  expect(accepted('ApisixRoute', 'shop')).toContain(cause);
  expect([body('routes', before.name), reach('/cart'), reach('/other')]).toEqual([before, '192.0.2.9', '192.0.2.2']);
});

test("a status names the present cause, and an ApisixUpstream's depends on its own spec alone", async (context) => {
  const { sync, accepted } = await createApisixWorld(context);
  const tlsSecret = { name: 'client', namespace: 'shop' };
  await sync(cart(), apisixUpstream('web', { retries: -1, tlsSecret }));
  expect(accepted('ApisixUpstream', 'web')).toBe('InvalidSpec: spec.retries is negative. Correct the field.');
  await sync(apisixUpstream('web', { tlsSecret }));
  expect(accepted('ApisixUpstream', 'web')).toBe('Accepted: Accepted');
  expect(accepted('ApisixRoute', 'shop')).toContain('Secret shop/client does not exist');
});

test('removing the ApisixUpstream CRD changes no upstream, and holds only the routes that used one', async (context) => {
  const { sync, refresh, cluster, gateway, accepted } = await createApisixWorld(context);
  const secure = apisixRoute('secure', { http: [httpRule('secure', { backends: [to('next')] })] });
  const plain = apisixRoute('plain', { http: [httpRule('plain')] });
  await sync(
    tracks,
    cart({ backends: [to('web', { subset: 'stable' })] }),
    secure,
    plain,
    apisixUpstream('next', { scheme: 'https' }),
  );
  const shapes = () => gateway.list('upstreams').map(({ name, scheme = 'http', nodes }) => [name, scheme, nodes]);
  const before = shapes();
  for (const name of ['web', 'next']) cluster.remove('ApisixUpstream', name);
  cluster.serves = async (resource?) => resource.kind !== 'ApisixUpstream';
  await refresh('ApisixRoute/shop/shop', 'ApisixRoute/shop/secure');
  await sync();
  expect(shapes()).toEqual(before);
  const reasons = ['shop', 'secure', 'plain'].map((name) => accepted('ApisixRoute', name).split(':')[0]);
  expect(reasons).toEqual(['InvalidSpec', 'InvalidSpec', 'Accepted']);
});

test("an ApisixUpstream's own managed-by label does not disown its upstream", async (context) => {
  const { sync, cluster, gateway } = await createApisixWorld(context);
  await sync(
    cart({ backends: [to('web'), to('next')] }),
    apisixUpstream('next', {}, { labels: { 'managed-by': 'terraform' } }),
  );
  expect((await sync()).changes).toEqual([]);
  cluster.remove('ApisixRoute', 'shop');
  await sync();
  expect(gateway.list('upstreams')).toEqual([]);
});
