import { expect, test } from 'vitest';

import { compact } from '../../../util/json.js';
import { ingress, service, slice, workload } from '../../support/ingress-manifests.js';
import { createWorld } from './world.js';

// Each case puts back what an earlier release wrote for a manifest, field by field.

const [OLD, NEW] = ['192.0.2.1', '192.0.2.2'];
const nodes = (port) => ({ nodes: [{ host: OLD, port, weight: 1 }] });
const regex = (path, flag = 'true') => ({
  paths: [{ path, type: 'ImplementationSpecific' }],
  annotations: { 'use-regex': flag },
});

const ROUTES = [
  ['RegexAnchor', regex('/api/.*'), { vars: [['uri', '~~', '/api/.*']] }],
  ['RegexAnchor', regex('/api'), { vars: [['uri', '~~', '/api']] }],
  ['RegexAnchor', regex('/a|/b'), { vars: [['uri', '~~', '/a|/b']] }],
  ['AnnotationValues', regex('/api/.*', 'True'), { uris: ['/api/.*'], vars: undefined }],
  ['AnnotationValues', { annotations: { 'enable-csrf': 'True', 'csrf-key': 'k' } }, { plugins: undefined }],
  ['LiteralPath', { paths: [{ path: '/a+b' }] }, { uris: ['/a+b', '/a+b/*'], vars: undefined }],
  ['LiteralPath', { paths: [{ path: '/*' }] }, { uris: ['/*', '/*/*'], vars: undefined }],
  ['LiteralPath', { paths: [{ path: '/a%20b' }] }, { uris: ['/a%20b', '/a%20b/*'] }],
  ['LiteralPath', { paths: [{ path: '/a*b', type: 'Exact' }] }, { uris: ['/a*b'], vars: undefined }],
  [
    'LiteralPath',
    { paths: [{ path: '/*.png', type: 'ImplementationSpecific' }] },
    { uris: ['/*.png'], vars: undefined },
  ],
];

async function upgraded(context, manifests, kind, ...before) {
  const world = await createWorld(context);
  await world.sync(workload('web', OLD), manifests);
  const objects = world.gateway.list(kind).sort((left, right) => left.name.localeCompare(right.name));
  for (const [index, object] of objects.entries()) world.gateway.put(kind, compact({ ...object, ...before[index] }));
  const changes = (await world.plan()).flatMap((plan) => plan.changes);
  return { ...world, corrections: changes.map(({ correction }) => correction?.reroutes && correction.id) };
}

test.for(ROUTES)('a plan names %s for %j, whose old route follows its pods while it is kept', async (row, context) => {
  const [name, options, before] = row;
  const { corrections, sync, gateway } = await upgraded(context, ingress('shop', options), 'routes', before);
  expect(corrections).toEqual([name]);
  const routes = gateway.list('routes');
  await sync(ingress('shop', { ...options, annotations: { ...options.annotations, typo: 'x' } }), slice('web', [NEW]));
  expect([gateway.list('routes'), gateway.list('upstreams')[0].nodes[0].host]).toEqual([routes, NEW]);
});

test('a plan names the patterns and the Prefix that change rank', async (context) => {
  const manifests = [
    ingress('a', regex('/api/.*')),
    ingress('b', regex('/api/v1/.*')),
    ingress('c', { paths: [{ path: '/api' }] }),
  ];
  const old = (pattern, priority) => ({ uris: ['/*'], vars: [['uri', '~~', pattern]], priority });
  const before = [old('/api/.*', undefined), old('/api/v1/.*', -1), { priority: undefined }];
  const { corrections } = await upgraded(context, manifests, 'routes', ...before);
  expect(corrections).toEqual(['RegexAnchor', 'RegexAnchor', 'RegexPrecedence']);
});

const twins = (udp, tcp) => [
  { name: 'quic', port: udp, protocol: 'UDP' },
  { name: 'http', port: tcp },
];
const ending = { addresses: [OLD], conditions: { ready: false, serving: true, terminating: true } };

test.for([
  ['DrainingEndpoints', [slice('web', [], { endpoints: [ending] })], { nodes: [] }],
  [
    'PortProtocol',
    [service('web', { ports: twins(80, 80) }), slice('web', [OLD], { ports: twins(53, 8080) })],
    nodes(53),
  ],
  ['AppProtocol', [service('web', { ports: [{ port: 80, appProtocol: 'kubernetes.io/h2c' }] })], { scheme: undefined }],
  [
    'BackendNamespace',
    [
      ingress('shop', { className: 'other' }),
      ingress('far', { annotations: { 'svc-namespace': 'shop' }, metadata: { namespace: 'far' } }),
    ],
    nodes(8080),
  ],
])('a plan names %s for an upstream', async ([name, manifests, before], context) => {
  const { corrections } = await upgraded(context, [ingress('shop'), ...manifests], 'upstreams', before);
  expect(corrections).toEqual([name]);
});

test.for([
  ['Prefix', '/v1.0/a-b_c~d/{id}/:x@y,z=1', ['/v1.0/a-b_c~d/{id}/:x@y,z=1', '/v1.0/a-b_c~d/{id}/:x@y,z=1/*']],
  ['Exact', '/a+b(c)', ['/a+b(c)']],
  ['Exact', '/100%', ['/100%']],
  ['ImplementationSpecific', '/a+b*', ['/a+b*']],
  ['ImplementationSpecific', '/v1.0/*/files/*name', ['/v1.0/*/files/*name']],
])('the %s path %s, which the router reads as written, is passed on unchanged', async ([type, path, uris], context) => {
  const { sync, gateway } = await createWorld(context);
  await sync(ingress('shop', { paths: [{ type, path }] }));
  expect(gateway.list('routes').map((route) => [route.uris, route.vars])).toEqual([[uris, undefined]]);
});
