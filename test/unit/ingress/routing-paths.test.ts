import fc from 'fast-check';
import { expect, test } from 'vitest';

import { ingress, routePolicy } from '../../support/ingress-manifests.js';
import { createRoutingWorld } from './routing-world.js';
import { HOST } from './world.js';

const prefix = (path, service = 'a') => ({ host: HOST, path, service, type: 'Prefix' });
const exact = (path, service = 'a') => ({ ...prefix(path, service), type: 'Exact' });
const specific = (path, service = 'a') => ({ ...prefix(path, service), type: 'ImplementationSpecific' });

/** One Ingress for each path, in both orders of age. */
async function expectRouting(context, paths, annotations, expected) {
  const { sync, reachAll } = await createRoutingWorld(context);
  for (const step of [1, -1]) {
    const aged = (index) => ({ creationTimestamp: String(2020 + step * index) });
    const { faults } = await sync(
      paths.map((path, index) => ingress(`n${index}`, { paths: [path], annotations, metadata: aged(index) })),
    );
    expect([faults, await reachAll(Object.keys(expected))]).toEqual([[], expected]);
  }
}

test.for([
  [[prefix('/a+b')], { '/a+b': 'a', '/a+b/c': 'a', '/a+bc': 404, '/aab/c': 404, '/a+b%0A': 404 }],
  [[prefix('/a.b(c')], { '/a.b(c/d': 'a', '/axb(c': 404 }],
  [[prefix('/odata/$metadata/')], { '/odata/$metadata': 'a', '/odata/$metadata/x': 'a' }],
  [[prefix('/:id/v[1]'), prefix('/:id', 'b')], { '/:id/v[1]/x': 'a', '/:id/v1/x': 'b', '/7/v[1]/x': 404 }],
  [[prefix('/*'), prefix('/', 'b')], { '/*': 'a', '/*/x': 'a', '/x': 'b', '/': 'b' }],
  [[prefix('/c++'), prefix('/c++/v2', 'b'), exact('/c++', 'c')], { '/c++/x': 'a', '/c++/v2/x': 'b', '/c++': 'c' }],
  [[exact('/a*'), exact('/a/*', 'b'), prefix('/a', 'c')], { '/a*': 'a', '/ab': 404, '/a/*': 'b', '/a/x': 'c' }],
  [[prefix('/my%20docs'), exact('/caf%C3%A9', 'b')], { '/my%20docs/x': 'a', '/caf%C3%A9': 'b' }],
  [[specific('/a+b/*'), specific('/x/*/y', 'b')], { '/a+b/c': 'a', '/aab/c': 404, '/x/1/2/y': 'b', '/x/1/z': 404 }],
  [[specific('/img/*.png'), prefix('/img', 'b')], { '/img/x/y.png': 'a', '/img/y.txt': 'b', '/img/ypng': 'b' }],
])('the paths %j are text', ([paths, expected], context) => expectRouting(context, paths, {}, expected));

test.for([
  [[specific('/api(/|$)(.*)'), prefix('/', 'b')], { '/api/x': 'a', '/api': 'a', '/docs/api/x': 'b', '/apis': 'b' }],
  [[specific('/one|/two')], { '/one': 'a', '/two': 'a', '/x/two': 404 }],
  [[specific('/api/.*'), specific('/api/bbb/.*', 'b')], { '/api/bbb/x': 'b', '/api/x': 'a' }],
  [
    [specific('/shop/[^/]+/r'), prefix('/shop/books', 'b'), exact('/shop/books/r', 'c')],
    { '/shop/books/r1': 'a', '/shop/books/r': 'c', '/shop/books/x': 'b', '/shop/books': 'b', '/shop/pens/r': 'a' },
  ],
  [[specific('/api/v[0-9]+'), prefix('/api', 'b')], { '/api/v1': 'a', '/api/x': 'b' }],
  [[specific('/(?i)shop/\\w++/r'), prefix('/shop/books', 'b')], { '/shop/books/x': 'b' }],
  [
    [specific('/c\\+\\+/\\d+'), prefix('/c++', 'b'), specific('/.*', 'c')],
    { '/c++/17': 'a', '/c++/x': 'b', '/x': 'c' },
  ],
  // A long pattern that demands little takes nothing from a Prefix within it.
  [[specific('/api(/|$)(.*)'), prefix('/api/admin', 'b')], { '/api/admin/x': 'b', '/api/admin': 'b', '/api/x': 'a' }],
  [[specific('/.*\\.(json|yaml)'), prefix('/admin', 'b')], { '/admin/x.json': 'b', '/x.json': 'a' }],
])('of the patterns and paths %j, the most specific wins', ([paths, expected], context) =>
  expectRouting(context, paths, { 'use-regex': 'True' }, expected),
);

test('a pattern keeps its requests when a Prefix comes beneath it, and a policy can give them to the Prefix', async (context) => {
  const { sync, syncOnly, cluster, reach } = await createRoutingWorld(context);
  await sync(ingress('reviews', { paths: [specific('/shop/[^/]+/reviews')], annotations: { 'use-regex': 'true' } }));
  for (const item of ['books', 'pens']) {
    cluster.apply(ingress('item', { paths: [prefix(`/shop/${item}`, 'b')] }));
    await syncOnly('item');
    expect([await reach(`/shop/${item}/reviews`), await reach(`/shop/${item}/1`)]).toEqual(['a', 'b']);
  }
  await sync(routePolicy('first', ['item'], { priority: 1 }));
  expect(await reach('/shop/pens/reviews')).toBe('b');
});

test('whatever characters the paths hold, a request goes to its Exact path or else its longest Prefix', async (context) => {
  const { sync, reachAll } = await createRoutingWorld(context);
  const segment = fc.constantFrom(
    'a',
    'aa',
    'a+',
    '*',
    'a*',
    '*a',
    ':a',
    'a.a',
    '(a',
    '[a]',
    '$a',
    'a|a',
    'a{2}',
    '{a}',
  );
  const segments = fc.array(segment, { minLength: 1, maxLength: 2 });
  const rule = fc.record({ segments, isExact: fc.boolean() });
  const rules = fc.uniqueArray(rule, { minLength: 4, maxLength: 4, selector: (one) => JSON.stringify(one) });

  for (const [index, chosen] of fc.sample(rules, { seed: 1, numRuns: 25 }).entries()) {
    // Every other rule lies beneath the one before it, so that they compete.
    const paths = chosen.map(({ segments, isExact }, at) => {
      const path = `/${[...(at % 2 ? chosen[at - 1].segments : []), ...segments].join('/')}`;
      return (isExact ? exact : prefix)(path, 'abcd'[at]);
    });
    const others = fc.sample(segments, { seed: index, numRuns: 4 }).map((each) => `/${each.join('/')}`);
    const requests = [...others, ...paths.flatMap(({ path }) => [path, `${path}/`, `${path}a`, path + others[0]])];
    const winner = (request) =>
      paths.find(({ type, path }) => type === 'Exact' && path === request) ??
      paths
        .filter(({ type, path }) => type === 'Prefix' && `${request}/`.startsWith(`${path}/`))
        .sort((left, right) => right.path.length - left.path.length)[0];

    await sync(ingress('shop', { paths }));
    const expected = requests.map((request) => [request, winner(request)?.service ?? 404]);
    expect(await reachAll(requests), JSON.stringify(paths)).toEqual(Object.fromEntries(expected));
  }
});
