import { expect, test } from 'vitest';

import { ingress, routePolicy } from '../../support/ingress-manifests.js';
import { createRoutingWorld } from './routing-world.js';
import { createWorld, HOST } from './world.js';

const [A, B, C] = ['a', 'b', 'c'];
const prefix = (path, service = 'a', host = HOST) => ({ host, path, service });
const exact = (path, service = 'a') => ({ ...prefix(path, service), type: 'Exact' });
const specific = (path, service = 'a') => ({ ...prefix(path, service), type: 'ImplementationSpecific' });
const regex = { 'use-regex': 'true' };

// The cases of the Kubernetes documentation's table of path types, and a few of our own.
test.for([
  [[prefix('/')], { '/': A, '/any/thing': A }],
  [[exact('/foo')], { '/foo': A, '/bar': 404, '/foo/': 404 }],
  [[exact('/foo/')], { '/foo': 404, '/foo/': A }],
  [[prefix('/foo')], { '/foo': A, '/foo/': A, '/FOO': 404 }],
  [[prefix('/foo/')], { '/foo': A, '/foo/': A }],
  [[prefix('/aaa/bb')], { '/aaa/bbb': 404 }],
  [[prefix('/aaa/bbb')], { '/aaa/bbb/ccc': A, '/aaa/bbbxyz': 404 }],
  [[prefix('/'), prefix('/aaa', 'b'), prefix('/aaa/bbb', 'c')], { '/ccc': A, '/aaa/ccc': B, '/aaa/bbb': C }],
  [[prefix('/foo'), exact('/foo', 'b')], { '/foo': B, '/foo/x': A }],
  [[specific('')], { '/': A, '/x': A }],
])('paths %j send requests where Kubernetes says', async ([paths, expected], context) => {
  const { sync, reachAll } = await createRoutingWorld(context);
  await sync(ingress('shop', { paths }));
  expect(await reachAll(Object.keys(expected))).toEqual(expected);
});

test.for([
  ['one-label', 404],
  ['any-depth', A],
])('a wildcard host under %s gives a deeper name %s', async ([wildcardHosts, deeper], context) => {
  const { sync, reach } = await createRoutingWorld(context, { settings: { wildcardHosts } });
  await sync(ingress('shop', { paths: [prefix('/', 'a', '*.foo.com'), prefix('/', 'b', 'www.foo.com')] }));
  const hosts = ['bar.foo.com', 'www.foo.com', 'foo.com', 'baz.bar.foo.com'];
  expect(await Promise.all(hosts.map((host) => reach('/', host)))).toEqual([A, B, 404, deeper]);
});

test("a host's dots stay dots in the condition built from it", async (context) => {
  const { sync, gateway } = await createWorld(context);
  await sync(ingress('shop', { paths: [prefix('/', 'a', '*.foo.com')] }));
  expect(gateway.list('routes')[0].vars).toEqual([['host', '~~', '^[^.]+\\.foo\\.com$']]);
});

test('a default backend takes what no path does, on the hosts of its rules alone', async (context) => {
  const { sync, reach } = await createRoutingWorld(context);
  const paths = [prefix('/a'), prefix('/a', 'a', '*.foo.com')];
  await sync(ingress('shop', { paths, defaultBackend: 'b' }), routePolicy('high', ['shop'], { priority: 9 }));
  expect([
    await reach('/a'),
    await reach('/x'),
    await reach('/x', 'x.foo.com'),
    await reach('/x', 'y.x.foo.com'),
    await reach('/x', 'other.com'),
  ]).toEqual([A, B, B, 404, 404]);
  await sync(ingress('root', { paths: [prefix('/', 'c')] }));
  expect(await reach('/x')).toBe(C);
});

test("of two default backends for every host the oldest Ingress's wins, until it goes", async (context) => {
  const { sync, syncOnly, cluster, reach } = await createRoutingWorld(context);
  const fallback = (name, defaultBackend, year) =>
    ingress(name, { paths: [], defaultBackend, metadata: { creationTimestamp: year } });
  await sync(fallback('young', 'b', '2024'));
  cluster.apply(fallback('old', 'a', '2020'));
  await syncOnly('old');
  expect(await reach('/x')).toBe(A);
  cluster.remove('Ingress', 'old');
  await syncOnly('old');
  expect(await reach('/x')).toBe(B);
});

test('across Ingresses Exact beats a regex, which beats Prefix /, whichever came first', async (context) => {
  const { sync, syncOnly, cluster, reach } = await createRoutingWorld(context);
  await sync(ingress('root', { paths: [prefix('/')] }));
  cluster.apply(ingress('pattern', { paths: [specific('^/(v[0-9]+)?$', 'b')], annotations: regex }));
  await syncOnly('pattern');
  expect([await reach('/v1'), await reach('/'), await reach('/x')]).toEqual([B, B, A]);
  cluster.apply(ingress('home', { paths: [exact('/', 'c')] }));
  await syncOnly('home');
  expect([await reach('/v1'), await reach('/'), await reach('/x')]).toEqual([B, C, A]);
});

test("a policy's priority overrides, its numbers pass through, and its own Ingress's ties stay settled", async (context) => {
  const { sync, reach } = await createRoutingWorld(context);
  await sync(
    ingress('main', { paths: [exact('/a')] }),
    ingress('canary', { paths: [prefix('/a', 'b'), exact('/a', 'c')] }),
    routePolicy('canary', ['canary'], { priority: 1, vars: [['http_x_build', '>', 5]] }),
  );
  const [old, next] = [{ 'x-build': '5' }, { 'x-build': '6' }];
  expect([await reach('/a', HOST, old), await reach('/a', HOST, next), await reach('/a/x', HOST, next)]).toEqual([
    A,
    C,
    B,
  ]);
});

test('policies that disagree on priority are both left out, and the Ingress is told', async (context) => {
  const { sync, gateway } = await createWorld(context);
  const { faults } = await sync(
    ingress('shop'),
    routePolicy('one', ['shop'], { priority: 0 }),
    routePolicy('two', ['shop']),
  );
  expect([gateway.list('routes')[0].priority, faults[0].problem.reason]).toEqual([undefined, 'PolicyConflict']);
});
