import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { startGateway } from '../../support/gateway.js';
import { admin } from './admin-client.js';

const mode = 'apisix-standalone';
const routeTo = (uri, more = {}) => ({ id: 'r', uri, upstream: { nodes: { '10.0.0.1:80': 1 } }, ...more });
const send = (gateway, document) =>
  admin(gateway, 'PUT', 'configs', document, { headers: { 'x-digest': randomUUID() } });
const readiness = async ({ url }) => (await fetch(`${url}/status/ready`, { headers: { connection: 'close' } })).status;

test('a restart empties that instance alone, with its digest and versions', async () => {
  const { endpoints } = await startGateway({ mode, endpoints: 2 });
  for (const endpoint of endpoints) await send(endpoint, { routes: [routeTo('/a')] });
  await endpoints[0].restart();
  expect(endpoints.map((endpoint) => endpoint.route({ path: '/a' }).status)).toEqual([404, 200]);
  expect(await Promise.all(endpoints.map(readiness))).toEqual([503, 200]);
  const { headers, body } = await admin(endpoints[0], 'GET', 'configs');
  expect([headers['x-digest'], body.routes_conf_version]).toEqual([undefined, 0]);
});

test('a kind whose version is equal is accepted and ignored', async () => {
  const gateway = await startGateway({ mode });
  await send(gateway, { routes_conf_version: 5, routes: [routeTo('/a')] });
  expect((await send(gateway, { routes_conf_version: 5, routes: [routeTo('/b')] })).status).toBe(202);
  expect(gateway.list('routes')).toEqual([routeTo('/a')]);
});

test('an object whose modifiedIndex is unchanged is stored, but keeps its old behaviour', async () => {
  const gateway = await startGateway({ mode });
  await send(gateway, { routes: [routeTo('/a', { modifiedIndex: 1 })] });
  await send(gateway, { routes: [routeTo('/b', { modifiedIndex: 1 })] });
  expect(gateway.get('routes', 'r')?.uri).toBe('/b');
  expect(gateway.route({ path: '/a' }).status).toBe(200);
  await send(gateway, { routes: [routeTo('/b', { modifiedIndex: 2 })] });
  expect(gateway.route({ path: '/a' }).status).toBe(404);
});

test('a document that is too large erases the stored one, while its routes keep serving', async () => {
  const gateway = await startGateway({ mode });
  await send(gateway, { routes: [routeTo('/a')] });
  const huge = routeTo('/b', { plugins: { echo: { body: 'x'.repeat(11_000_000) } } });
  expect((await send(gateway, { routes: [huge] })).status).toBe(500);
  expect((await admin(gateway, 'HEAD', 'configs')).headers).not.toHaveProperty('x-digest');
  expect(gateway.route({ path: '/a' }).status).toBe(200);
});

test('a release before 3.14 neither needs a digest nor gives one', async () => {
  const gateway = await startGateway({ mode, version: '3.13.0' });
  expect((await admin(gateway, 'PUT', 'configs', { routes: [routeTo('/a')] })).status).toBe(202);
  const { headers, body } = await admin(gateway, 'GET', 'configs');
  expect([headers['x-digest'], body['X-Digest'], body.routes]).toEqual([undefined, undefined, [routeTo('/a')]]);
});

test('an edit by hand takes effect, and changes the digest and the version', async () => {
  const gateway = await startGateway({ mode });
  const { headers } = await send(gateway, { routes_conf_version: 5, routes: [routeTo('/a', { modifiedIndex: 5 })] });
  gateway.put('routes', { ...gateway.get('routes', 'r'), uri: '/b' });
  expect(gateway.route({ path: '/b' }).status).toBe(200);
  const { body } = await admin(gateway, 'GET', 'configs');
  expect(body.routes_conf_version).toBe(6);
  expect(body['X-Digest']).not.toBe(headers['x-digest']);
});

test('listeners hear of the objects that changed, once the whole document is in place', async () => {
  const gateway = await startGateway({ mode });
  const services = [{ id: 's' }];
  await send(gateway, { services, upstreams: [{ id: 'u', nodes: [] }] });
  const heard = [];
  gateway.onWrite(({ kind, value }) => heard.push([kind, value !== undefined, gateway.route({ path: '/a' }).status]));
  await send(gateway, { services, routes: [routeTo('/a')] });
  expect(heard).toEqual([
    ['upstreams', false, 200],
    ['routes', true, 200],
  ]);
});

test.each([
  ['3.16.0', 'invalid routes at index 0, err: unknown plugin [nothing]'],
  ['3.17.0', 'unknown plugin [nothing]'],
])('%s refuses a bad object with: %s', async (version, message) => {
  const gateway = await startGateway({ mode, version });
  expect((await send(gateway, { routes: [routeTo('/a', { plugins: { nothing: {} } })] })).body.error_msg).toBe(message);
});
