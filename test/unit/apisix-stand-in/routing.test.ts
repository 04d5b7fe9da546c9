import { expect, test } from 'vitest';
import { findCertificate, findDestination } from '../../../controllers/ingress/gateway/rules/routing/router.js';
import { startGateway } from '../../support/gateway.js';

const holding = (objects) => (kind) => objects[kind] ?? [];
const nodes = [{ host: '10.0.0.1', port: 80, weight: 1 }];

test('host decides before path, and path before priority', () => {
  const gateway = holding({
    routes: [
      { id: 'hostless', uri: '/a/b', priority: 9 },
      { id: 'wildcard', uri: '/*', hosts: ['*.example.com'] },
      { id: 'short', uri: '/a*', host: 'a.example.com', priority: 9 },
      { id: 'long', uri: '/a/*', host: 'a.example.com' },
      { id: 'disabled', uri: '/a/b', host: 'a.example.com', status: 0 },
    ],
  });
  const winner = (host, path) => findDestination(gateway, { host, path }).route?.id;
  expect(winner('A.example.com:8080', '/x/../a//b')).toBe('long');
  expect(winner('a.example.com', '/other')).toBe('wildcard');
  expect(winner('x.y.example.com', '/a/b')).toBe('wildcard');
  expect(winner('example.com', '/a/b')).toBe('hostless');
  expect(winner('example.com', '/other')).toBeUndefined();
});

test.each([
  ['/a+b/*', '/a+b/c', false],
  ['/a.b/*', '/a.b/c', true],
  ['/a+b*', '/a+b/c', true],
  ['/a*b', '/ax', true],
  ['/a/*/b', '/a/x/y/b', true],
  ['/a/*/b', '/a/x/c', false],
  ['/a/', '/a/b/..', true],
])('that the uri %s takes %s is %s', (uri, path, isTaken) => {
  expect(findDestination(holding({ routes: [{ id: 'r', uri }] }), { path }).route !== undefined).toBe(isTaken);
});

test("a route reaches its service's upstream, with its own plugins over the service's", () => {
  const gateway = holding({
    upstreams: [{ id: 'u', nodes }],
    services: [{ id: 's', upstream_id: 'u', plugins: { cors: { max_age: 1 }, gzip: {} } }],
    routes: [
      { id: 'r', uri: '/', service_id: 's', plugins: { cors: {} } },
      { id: 'own', uri: '/own', service_id: 's', upstream: { nodes: { '[::1]:81': 2 } } },
      { id: 'dangling', uri: '/dangling', upstream_id: 'gone' },
    ],
  });
  expect(findDestination(gateway, {})).toMatchObject({ status: 200, upstream: { id: 'u' }, nodes });
  expect(findDestination(gateway, {}).plugins).toEqual({ cors: {}, gzip: {} });
  expect(findDestination(gateway, { path: '/own' }).nodes).toEqual([{ host: '[::1]', port: 81, weight: 2 }]);
  expect(findDestination(gateway, { path: '/dangling' }).status).toBe(502);
});

test.each([
  [['http_x_tier', '==', 'gold'], true],
  [['http_X-Tier', 'gold'], true],
  [['http_x_tier', '~=', 'gold'], false],
  [['http_absent', '~~', '.*'], false],
  [['arg_n', '==', 7], true],
  [['arg_n', '>', '10'], false],
  [['arg_tag', '==', 'a'], true],
  [['arg_tag', 'has', 'b'], false],
  [['cookie_b', '==', '2'], true],
  [['request_method', '!', 'in', ['GET', 'HEAD']], true],
  [['remote_addr', 'ipmatch', ['10.0.0.0/8']], true],
  [['uri', '~~', '(?i)\\A/[[:alpha:]]+/\\Qv1.0\\E\\z'], true],
  [['uri', '~~', '\\Qv.\\E'], false],
  [['OR', ['arg_n', '<', 0], ['scheme', '==', 'http']], true],
  [['!AND', ['arg_n', '>', 0], ['scheme', '==', 'http']], false],
])('the condition %j is %s', (condition, holds) => {
  const { route } = findDestination(holding({ routes: [{ id: 'r', uri: '/*', vars: [condition] }] }), {
    method: 'POST',
    path: '/api/V1.0?n=7&tag=a&tag=b',
    headers: { 'X-Tier': 'gold', Cookie: 'a=1; b=2' },
    remoteAddress: '10.1.2.3',
  });
  expect(route !== undefined).toBe(holds);
});

test('an exact SNI beats a wildcard, which covers one label', () => {
  const gateway = holding({
    ssls: [
      { id: 'wildcard', snis: ['*.example.com'] },
      { id: 'exact', snis: ['a.example.com'] },
    ],
  });
  const chosen = ['A.example.com', 'b.example.com', 'x.b.example.com', 'example.com', ''].map(
    (sni) => findCertificate(gateway, sni)?.id,
  );
  expect(chosen).toEqual(['exact', 'wildcard', undefined, undefined, undefined]);
});

test('a person can ask over HTTP, without a key, and is shown no secret', async () => {
  const gateway = await startGateway();
  const vars = [['http_x_tier', '==', 'gold']];
  gateway.put('routes', { id: 'r', uri: '/a', vars, upstream: { nodes }, plugins: { csrf: { key: 'marker' } } });
  gateway.put('ssls', { id: 'c', snis: ['a.example.com'], key: 'marker' });
  const ask = async (question) => (await fetch(`${gateway.url}/stand-in/${question}`)).json();
  const answers = await Promise.all(
    ['route?path=/a&header=X-Tier:gold', 'certificate?sni=a.example.com', 'objects'].map(ask),
  );
  expect(answers).toMatchObject([
    { status: 200, route: { id: 'r' }, nodes, plugins: ['csrf'] },
    { certificate: { id: 'c' } },
    { routes: [{ id: 'r' }], ssls: [{ id: 'c' }] },
  ]);
  expect(JSON.stringify(answers)).not.toContain('marker');
});
