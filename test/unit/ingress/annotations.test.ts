import fc from 'fast-check';
import { expect, test } from 'vitest';

import { annotationPlugins } from '../../../controllers/ingress/sources/ingress/rules/translate/annotation-plugins.js';
import { annotationsOf } from '../../../controllers/ingress/sources/ingress/rules/translate/annotations.js';
import { upstreamOverrides } from '../../../controllers/ingress/sources/ingress/rules/translate/upstream.js';
import { ingress, pluginConfig, routePolicy, workload } from '../../support/ingress-manifests.js';
import { createWorld, HOST } from './world.js';

const read = (annotations) => annotationsOf(ingress('shop', { annotations }));

const PLUGINS = [
  [{ 'http-to-https': 'true', 'http-redirect': '/x' }, { redirect: { http_to_https: true } }],
  [{ 'http-redirect': '/new', 'http-redirect-code': '308' }, { redirect: { uri: '/new', ret_code: 308 } }],
  [{ 'http-redirect': '/new\n' }, { redirect: { uri: '/new', ret_code: 301 } }],
  [{ 'enable-csrf': 'FALSE', 'csrf-key': 'k', 'auth-uri': '', 'auth-ssl-verify': 'false' }, {}],
  [
    { 'enable-csrf': 'True', 'csrf-key': 'k', 'http-to-https': ' TRUE' },
    { csrf: { key: 'k' }, redirect: { http_to_https: true } },
  ],
  [
    {
      'enable-cors': 'true',
      'cors-allow-origin': 'https://a.example.com, https://b.example.com,',
      'cors-allow-methods': 'get',
    },
    { cors: { allow_origins: 'https://a.example.com,https://b.example.com', allow_methods: 'GET' } },
  ],
  [{ 'rewrite-target': '/v2' }, { 'proxy-rewrite': { uri: '/v2' } }],
  [
    { 'rewrite-target-regex': '^/(?!a)(.*)', 'rewrite-target-regex-template': '/$1' },
    { 'proxy-rewrite': { regex_uri: ['^/(?!a)(.*)', '/$1'] } },
  ],
  [
    {
      'enable-cors': 'true',
      'cors-allow-origin': 'https://a.example.com',
      'cors-allow-methods': 'GET, PUT',
      'cors-allow-headers': 'x',
    },
    { cors: { allow_origins: 'https://a.example.com', allow_methods: 'GET, PUT', allow_headers: 'x' } },
  ],
  [{ 'enable-csrf': 'true', 'csrf-key': 'k' }, { csrf: { key: 'k' } }],
  [
    { 'http-block-methods': 'put,, Post' },
    { 'fault-injection': { abort: { http_status: 405, vars: [[['request_method', 'in', ['PUT', 'POST']]]] } } },
  ],
  [{ 'auth-type': 'basicAuth' }, { 'basic-auth': {} }],
  [{ 'auth-type': 'keyAuth' }, { 'key-auth': {} }],
  [{ 'allowlist-source-range': '10.0.0.0/8, ::1' }, { 'ip-restriction': { whitelist: ['10.0.0.0/8', '::1'] } }],
  [{ 'blocklist-source-range': '192.0.2.1' }, { 'ip-restriction': { blacklist: ['192.0.2.1'] } }],
  [{ 'auth-uri': 'http://auth.example.com' }, { 'forward-auth': { uri: 'http://auth.example.com', ssl_verify: true } }],
  [
    {
      'auth-uri': 'https://a.example.com',
      'auth-ssl-verify': 'false',
      'auth-request-headers': 'A',
      'auth-upstream-headers': 'B',
      'auth-client-headers': 'C,D',
    },
    {
      'forward-auth': {
        uri: 'https://a.example.com',
        ssl_verify: false,
        request_headers: ['A'],
        upstream_headers: ['B'],
        client_headers: ['C', 'D'],
      },
    },
  ],
  [
    {
      'enable-response-rewrite': 'true',
      'response-rewrite-status-code': '404',
      'response-rewrite-body': 'aGk=',
      'response-rewrite-body-base64': 'true',
      'response-rewrite-add-header': 'A: one',
      'response-rewrite-set-header': 'B: x:y, https://z, w,D:e,',
      'response-rewrite-remove-header': 'C',
    },
    {
      'response-rewrite': {
        status_code: 404,
        body: 'aGk=',
        body_base64: true,
        headers: { add: ['A: one'], set: { B: ' x:y, https://z, w', D: 'e' }, remove: ['C'] },
      },
    },
  ],
];

test.for(PLUGINS)('%j makes plugins that the gateway takes', async ([annotations, plugins], context) => {
  const { sync, gateway } = await createWorld(context);
  expect((await sync(ingress('shop', { annotations }))).faults).toEqual([]);
  expect(gateway.route({ host: HOST }).plugins).toEqual(plugins);
});

test('enable-websocket is set on the route', async (context) => {
  const { sync, gateway } = await createWorld(context);
  await sync(ingress('shop', { annotations: { 'enable-websocket': 'true' } }));
  expect(gateway.list('routes')).toMatchObject([{ enable_websocket: true }]);
});

const named = { 'plugin-config-name': 'extra' };

test.for([
  [{ 'enable-csrf': 'true' }, [], /csrf-key is missing/],
  [{ 'auth-type': 'oauth' }, [], /auth-type is "oauth"/],
  [{ 'allowlist-source-range': '10.0.0.0/33' }, [], /allowlist-source-range lists "10.0.0.0\/33"/],
  [{ 'allowlist-source-range': ' , ' }, [], /allowlist-source-range lists no address/],
  [{ 'allowlist-source-range': '::1', 'blocklist-source-range': '::2' }, [], /cannot be combined/],
  [{ 'rewrite-target-regex': '.*' }, [], /needs rewrite-target-regex-template/],
  [
    { 'enable-cors': 'true', 'cors-allow-origin': 'nowhere' },
    [],
    /annotation \S+cors-allow-origin: field allow_origins/,
  ],
  [{ 'plugin-config-name': 'a\nb' }, [], /^ApisixPluginConfig "shop\/a\\nb", which/],
  [named, [], /ApisixPluginConfig shop\/extra, which .* does not exist/],
  [named, [pluginConfig('extra', [{ name: 'key-auth' }], { ingressClassName: 'nginx' })], /no class of ours/],
  [named, [pluginConfig('extra', [{ name: 'key-auth', secretRef: 'gone' }])], /Secret shop\/gone/],
  [named, [pluginConfig('extra', [{ name: 'key-auth', config: [1] }])], /config is not an object/],
  [{}, [routePolicy('odd', ['shop'], { vars: ['x'] })], /vars\[0\] is not a list/],
])('no route is published without what %j asks for (%#)', async ([annotations, others, message], context) => {
  const { sync, gateway } = await createWorld(context);
  const { faults } = await sync(workload('web', '192.0.2.1'), others, ingress('shop', { annotations }));
  expect(faults[0].problem.message).toMatch(message);
  expect(gateway.list('routes')).toEqual([]);
  // Only a route that the gateway itself refused keeps its upstream, so that a retry is one request.
  expect(gateway.list('upstreams')).toHaveLength(faults[0].problem.reason === 'GatewayRejected' ? 1 : 0);
});

test('each upstream annotation is judged alone, and zero retries is written', () => {
  const { fields, problems } = upstreamOverrides(
    read({
      'upstream-scheme': 'ftp',
      'upstream-retries': '0',
      'upstream-connect-timeout': '3',
      'upstream-read-timeout': '1m',
      'upstream-send-timeout': '0s',
    }),
  );
  expect(fields).toEqual({ retries: 0, timeout: { connect: 3, read: 60, send: 60 } });
  expect(problems.map(({ message }) => /upstream-[a-z-]+/.exec(message)[0])).toEqual([
    'upstream-scheme',
    'upstream-read-timeout',
  ]);
});

test('any text in any annotation gives plain JSON or a problem that names an annotation', () => {
  const names = [
    ...PLUGINS.flatMap(([annotations]) => Object.keys(annotations)),
    'upstream-retries',
    'upstream-read-timeout',
    'upstream-scheme',
  ];
  const values = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('true', '-1', '1e400', '__proto__:x', ','));
  const property = fc.property(fc.dictionary(fc.constantFrom(...names), values), (annotations) => {
    const [{ plugins, problems }, overrides] = [
      annotationPlugins(read(annotations)),
      upstreamOverrides(read(annotations)),
    ];
    expect(JSON.parse(JSON.stringify([plugins, overrides.fields]))).toEqual([plugins, overrides.fields]);
    for (const { message } of [...problems, ...overrides.problems]) expect(message).toMatch(/^annotation k8s\./);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
