import { expect, test } from 'vitest';
import { createAuthority, LOOPBACK } from '../../../sandbox/certificates.js';
import { startGateway } from '../../support/gateway.js';
import { admin } from './admin-client.js';

const route = { id: 'r', uri: '/', service_id: 's' };

test('endpoints share one store, and a restart loses nothing', async () => {
  const { endpoints } = await startGateway({ endpoints: 2 });
  await admin(endpoints[0], 'PUT', 'services/s', {});
  await endpoints[1].restart();
  expect((await admin(endpoints[1], 'GET', 'services')).body.total).toBe(1);
});

test('a lagging in-use check refuses to delete a service whose last route has gone, until it catches up', async () => {
  const gateway = await startGateway();
  gateway.put('services', { id: 's' });
  gateway.put('routes', route);
  gateway.lagInUseCheck(2);
  const statuses = [];
  for (const path of ['routes/r', 'services/s', 'services/s', 'services/s']) {
    statuses.push((await admin(gateway, 'DELETE', path)).status);
  }
  expect(statuses).toEqual([200, 400, 400, 200]);
});

test('a lagging in-use check lets a service go that a route has just begun to use', async () => {
  const gateway = await startGateway();
  gateway.put('services', { id: 's' });
  gateway.lagInUseCheck();
  await admin(gateway, 'PUT', 'routes/r', route);
  expect((await admin(gateway, 'DELETE', 'services/s')).status).toBe(200);
  expect(gateway.route({ path: '/' })).toMatchObject({ status: 404, route: { id: 'r' } });
});

test('an object is in use only while something still refers to it', async () => {
  const gateway = await startGateway();
  gateway.put('upstreams', { id: 'u', nodes: [] });
  gateway.put('services', { id: 's', upstream_id: 'u' });
  expect((await admin(gateway, 'DELETE', 'upstreams/u')).status).toBe(400);
  gateway.put('services', { id: 's' });
  expect((await admin(gateway, 'DELETE', 'upstreams/u')).status).toBe(200);
});

test('with etcd down, a body that refers to another object gets a 400 that is not permanent', async () => {
  const gateway = await startGateway();
  gateway.put('services', { id: 's' });
  gateway.setEtcd('down');
  expect(await admin(gateway, 'PUT', 'routes/r', route)).toMatchObject({
    status: 400,
    text: expect.stringContaining('no healthy etcd'),
  });
  expect((await admin(gateway, 'DELETE', 'services/s')).status).toBe(503);
  gateway.setEtcd('up');
  expect((await admin(gateway, 'PUT', 'routes/r', route)).status).toBe(201);
});

test('with etcd frozen, a write waits and is applied on the thaw', async () => {
  const gateway = await startGateway();
  gateway.setEtcd('frozen');
  const reply = admin(gateway, 'PUT', 'services/s', {});
  await expect.poll(() => gateway.writes(), { timeout: 30_000 }).toHaveLength(1);
  expect(gateway.list('services')).toEqual([]);
  gateway.setEtcd('up');
  expect((await reply).status).toBe(201);
});

test('every kind can be listed, but stream routes are off as on a stock gateway', async () => {
  const gateway = await startGateway();
  for (const kind of ['consumers', 'consumer_groups', 'plugin_configs', 'plugin_metadata', 'global_rules', 'protos']) {
    expect((await admin(gateway, 'GET', kind)).body).toEqual({ list: [], total: 0 });
  }
  expect((await admin(gateway, 'GET', 'stream_routes')).body.error_msg).toContain('stream mode is disabled');
});

test("a consumer's credentials are listed under it, and not among the consumers", async () => {
  const gateway = await startGateway();
  await admin(gateway, 'PUT', 'consumers', { username: 'app' });
  await admin(gateway, 'PUT', 'consumers/app/credentials/c', { plugins: { 'key-auth': { key: 'k' } } });
  expect((await admin(gateway, 'GET', 'consumers')).body.list).toMatchObject([{ value: { username: 'app' } }]);
  expect((await admin(gateway, 'GET', 'consumers/app/credentials')).body.list).toMatchObject([{ value: { id: 'c' } }]);
});

test('a list can be narrowed by name and by reference', async () => {
  const gateway = await startGateway();
  gateway.put('routes', { ...route, name: 'shop_cart' });
  gateway.put('routes', { id: 'other', name: 'my_shop', uri: '/', service_id: 't' });
  for (const query of ['name=^shop', 'filter=service_id%3Ds']) {
    expect((await admin(gateway, 'GET', `routes?${query}`)).body.list).toMatchObject([{ value: { id: 'r' } }]);
  }
});

test('it serves HTTPS when given a certificate', async () => {
  const authority = createAuthority();
  const gateway = await startGateway({ tls: authority.issue(LOOPBACK) });
  await expect(admin(gateway, 'GET', 'routes')).rejects.toThrow('UNABLE_TO_VERIFY');
  expect((await admin(gateway, 'GET', 'routes', undefined, { ca: authority.cert })).status).toBe(200);
});

test('a list is filtered by an unanchored pattern on the name, which is "nil" where there is none', async () => {
  const gateway = await startGateway();
  gateway.put('upstreams', { id: 'named', name: 'shop_a.b_0-0', nodes: [] });
  gateway.put('upstreams', { id: 'nameless', nodes: [] });
  const found = async (pattern) => {
    const { status, body } = await admin(gateway, 'GET', `upstreams?name=${encodeURIComponent(pattern)}`);
    return body.list?.map(({ value }) => value.id) ?? status;
  };
  const answers = await Promise.all(['a\\.b', 'A', 'nil', '(', 'x'.repeat(9000)].map(found));
  expect(answers).toEqual([['named'], [], ['nameless'], [], 414]);
});
