import { expect, test, type TestContext } from 'vitest';
import { parseJson } from '../../../sandbox/apisix/messages.js';
import { asBody } from '../../../sandbox/apisix/objects.js';
import { createAuthority } from '../../../sandbox/certificates.js';
import { startGateway } from '../../support/gateway.js';
import { borrowRealGateway } from '../../support/real-gateway.js';
import { admin } from './admin-client.js';

const { cert, key } = createAuthority();
const NOT_PEM = 'x'.repeat(200);

/** A real gateway with etcd and stream mode answers instead of the stand-in, if the environment names one. */
async function connect(context: TestContext) {
  const real = await borrowRealGateway(context);
  if (real?.hasStreamMode) {
    const send = async (method: string, path: string, body?) => {
      const { status, text } = await real.send(method, path, body);
      return { status, body: asBody(parseJson(text)) };
    };
    return { send, settle: real.settle };
  }
  const standIn = await startGateway({ stream: true }, context);
  return { send: admin.bind(undefined, standIn), settle: () => Promise.resolve() };
}

const refusal = (message: string) => ({ status: 400, body: { error_msg: expect.stringContaining(message) } });
const consumer = (plugins, username = 'x') => ({ username, plugins });
const split = (...weighted_upstreams) => ({ plugins: { 'traffic-split': { rules: [{ weighted_upstreams }] } } });
const route = (plugins) => ({ uri: '/', plugins });

test.for([
  ['consumers', consumer({ 'jwt-auth': { key: 'k', secret: 's' }, 'wolf-rbac': {}, 'ldap-auth': { user_dn: 'cn=x' } })],
  ['consumers', consumer({ 'hmac-auth': { key_id: 'i', secret_key: 's', clock_skew: 5 } })],
  [
    'stream_routes',
    {
      name: 'x',
      server_port: 9100,
      sni: '*.example.com',
      plugins: { 'mqtt-proxy': { protocol_name: 'MQTT', protocol_level: 4 } },
    },
  ],
  ['services', split({ weight: 0 }, { upstream_id: 'missing', weight: 100 })],
  ['upstreams', { discovery_type: 'dns', service_name: 'cart.invalid', discovery_args: { group_name: 'a' } }],
  ['ssls', { snis: ['a.example'], cert, key, client: { ca: cert, depth: 0, skip_mtls_uri_regex: ['^/health'] } }],
  ['routes', route({ 'limit-req': { rate: 0.5, burst: 2.5, key: 'remote_addr', _meta: { priority: 2100 } } })],
])('accepts one of the %s, case %#', async ([kind, body], context) => {
  const { send } = await connect(context);
  expect(await send('PUT', `${kind}/x`, body)).toMatchObject({ status: 201 });
});

test.for([
  ['consumers', 'wrong username', consumer({}, 'y')],
  ['consumers', 'property "key" is required', consumer({ 'key-auth': {} })],
  ['consumers', 'property "password" is required', consumer({ 'basic-auth': { username: 'u' } })],
  ['consumers', 'property "key_id" is required', consumer({ 'hmac-auth': { access_key: 'a', secret_key: 's' } })],
  ['consumers', 'property "secret" is required', consumer({ 'jwt-auth': { key: 'k' } })],
  ['consumers', 'dependent schema for "algorithm"', consumer({ 'jwt-auth': { key: 'k', algorithm: 'RS256' } })],
  ['stream_routes', 'property "server_port"', { server_port: 0 }],
  ['stream_routes', 'unknown plugin [cors]', { plugins: { cors: {} } }],
  ['stream_routes', 'stream plugin [ip-restriction]', { plugins: { 'ip-restriction': {} } }],
  ['stream_routes', 'failed to fetch service info', { service_id: 'missing' }],
  ['services', 'at most 20 items', split(...Array.from({ length: 21 }, () => ({ weight: 1 })))],
  ['services', 'property "weight"', split({ weight: -1 })],
  ['upstreams', 'matches none', { service_name: 'cart.invalid' }],
  ['upstreams', 'dependent schema', { nodes: [], tls: { client_cert: cert } }],
  ['upstreams', 'failed to parse cert', { nodes: [], tls: { client_cert: NOT_PEM, client_key: key } }],
  ['ssls', 'failed to validate client_cert', { snis: ['a.example'], cert, key, client: { ca: NOT_PEM } }],
  ['ssls', 'property "depth"', { snis: ['a.example'], cert, key, client: { ca: cert, depth: -1 } }],
  ['routes', 'property "ldap_uri" is required', route({ 'ldap-auth': { base_dn: 'dc=x' } })],
  ['routes', 'property "max_body_size"', route({ 'client-control': { max_body_size: 1.5 } })],
  ['routes', 'property "rate"', route({ 'limit-req': { rate: 0, burst: 0, key: 'remote_addr' } })],
  ['routes', 'plugin limit-conn', route({ 'limit-conn': { conn: 1, burst: 0, key: 'remote_addr' } })],
])('refuses one of the %s with: %s', async ([kind, message, body], context) => {
  const { send } = await connect(context);
  expect(await send('PUT', `${kind}/x`, body)).toMatchObject(refusal(message));
});

test('a consumer has no ID, is listed in the clear, and keeps its credential to itself', async (context) => {
  const { send, settle } = await connect(context);
  const plugins = { 'key-auth': { key: 'open sesame' } };
  await send('PUT', 'consumers/ann', consumer(plugins, 'ann'));
  await settle();
  const [{ value }] = (await send('GET', 'consumers')).body.list;
  expect([value.id, value.plugins]).toEqual([undefined, plugins]);
  expect(await send('PUT', 'consumers/bob', consumer(plugins, 'bob'))).toMatchObject(
    refusal('duplicate key of plugin key-auth found with consumer: ann'),
  );
  expect((await send('PUT', 'consumers/ann', consumer(plugins, 'ann'))).status).toBe(200);
});

test("an upstream's private key is read encrypted, and can be sent back that way", async (context) => {
  const { send } = await connect(context);
  await send('PUT', 'upstreams/u', { nodes: [], tls: { client_cert: cert, client_key: key } });
  const { tls } = (await send('GET', 'upstreams/u')).body.value;
  expect(tls).toEqual({ client_cert: cert, client_key: expect.stringMatching(/^[A-Za-z\d+/=]+$/) });
  expect((await send('PUT', 'upstreams/u', { nodes: [], tls })).status).toBe(200);
  expect((await send('GET', 'upstreams/u')).body.value.tls).toEqual(tls);
});

test('what a split or a stream route uses cannot be deleted', async (context) => {
  const { send, settle } = await connect(context);
  await send('PUT', 'upstreams/u', { nodes: [] });
  await send('PUT', 'services/s', split({ upstream_id: 'u' }));
  await send('PUT', 'stream_routes/r', { server_port: 9100, service_id: 's' });
  await settle();
  expect(await send('DELETE', 'upstreams/u')).toMatchObject(refusal('plugin in service [s] is still using it'));
  expect(await send('DELETE', 'services/s')).toMatchObject(refusal('stream_route [r] is still using it'));
});

test('a plugin has one schema on a route, another on a consumer, and none outside its subsystem', async (context) => {
  const { send } = await connect(context);
  const schema = async (query: string) => (await send('GET', `schema/plugins/${query}`)).body;
  expect(await schema('jwt-auth')).toHaveProperty('properties.cookie.default', 'jwt');
  expect(await schema('jwt-auth?schema_type=consumer')).toHaveProperty('properties.exp.default', 86_400);
  expect(await schema('cors?schema_type=consumer')).toEqual({ error_msg: 'not found schema' });
  expect(await schema('cors?subsystem=stream')).toEqual({ error_msg: 'plugin not found in subsystem stream' });
});
