import { afterAll, beforeAll, expect, test } from 'vitest';
import { createAuthority } from '../../../sandbox/certificates.js';
import { openGateway, startGateway, type ApisixStandIn } from '../../support/gateway.js';
import { admin } from './admin-client.js';

let gateway: ApisixStandIn;
beforeAll(async () => void (gateway = await openGateway()));
afterAll(() => gateway.close());

const putPlugin = (name, config) => admin(gateway, 'PUT', 'routes/r', { uri: '/', plugins: { [name]: config } });

test.each([
  ['redirect', { http_to_https: true }],
  ['redirect', { uri: '/new', ret_code: 308 }],
  ['proxy-rewrite', {}],
  ['proxy-rewrite', { uri: '/a', regex_uri: ['(?i)^/(?>api)/(?P<rest>\\w++)\\z', '/$1/${1}$$'] }],
  ['cors', { allow_origins: 'https://a.example,http://b.example', allow_methods: 'GET,PUT' }],
  ['cors', []],
  ['csrf', { key: 'k' }],
  ['fault-injection', { abort: { http_status: 405, vars: [[['request_method', '!', 'in', ['GET']]]] } }],
  ['basic-auth', {}],
  ['key-auth', {}],
  ['ip-restriction', { whitelist: ['10.0.0.0/8', '::1', 'fd00::/8'] }],
  ['forward-auth', { uri: 'http://auth.example', ssl_verify: false, client_headers: ['Location'] }],
  ['response-rewrite', { body: 'aGk=', body_base64: true, headers: { add: ['A: b'], set: { C: 'd' }, remove: ['E'] } }],
  ['request-id', { anything: 1 }],
])('accepts %s %j', async (name, config) => {
  expect((await putPlugin(name, config)).body).toHaveProperty(['value', 'plugins', name]);
});

test.each([
  ['constructor', {}, 'unknown plugin [constructor]'],
  ['redirect', { uri: '/new', http_to_https: true }, 'matches both schemas 1 and 3'],
  ['proxy-rewrite', { uri: 'relative' }, 'with "relative"'],
  ['proxy-rewrite', { regex_uri: ['(', '/'] }, 'pcre_compile() failed'],
  ['proxy-rewrite', { regex_uri: ['(.*)', '/$host'] }, 'replacement template'],
  ['cors', { allow_origins: 'a.example' }, 'property "allow_origins"'],
  ['csrf', {}, 'property "key" is required'],
  ['fault-injection', { abort: { http_status: 405, vars: [['uri', '==', '/']] } }, 'wrapped inside brackets'],
  ['ip-restriction', { whitelist: ['10.0.0.1'], blacklist: ['10.0.0.2'] }, 'matches both schemas 1 and 2'],
  ['ip-restriction', { whitelist: ['10.0.0.0/33'] }, 'failed to validate item 1'],
  ['forward-auth', { uri: null }, 'expected string, got userdata'],
  ['response-rewrite', { status_code: 100 }, 'expected 100 to be at least 200'],
  ['response-rewrite', { body: 'not base64', body_base64: true }, 'invalid base64 content'],
  ['response-rewrite', { headers: { add: ['no-colon'] } }, 'property "headers"'],
])('refuses %s %j', async (name, config, message) => {
  expect(await putPlugin(name, config)).toMatchObject({
    status: 400,
    body: { error_msg: expect.stringContaining(message) },
  });
});

const { cert } = createAuthority();

test.each([
  ['upstreams', 'missing key', { nodes: [], type: 'chash' }],
  ['upstreams', 'with "cookie_a"', { nodes: [], type: 'chash', key: 'cookie_a' }],
  ['upstreams', '`upstream_host`', { nodes: [], pass_host: 'rewrite' }],
  ['upstreams', 'property "active" is required', { nodes: [], checks: { passive: {} } }],
  ['upstreams', 'wrong upstream id', { id: 'other', nodes: [] }],
  ['services', 'expected unique items', { hosts: ['a.example', 'a.example'] }],
  ['services', 'with "two words"', { labels: { a: 'two words' } }],
  ['routes', "invalid operator 'like'", { uri: '/', plugins: {}, vars: [['OR', ['a', '==', 1], ['b', 'like', 2]]] }],
  ['routes', 'greater than the maximum size', { uri: '/', plugins: { echo: { body: 'x'.repeat(1_600_000) } } }],
  ['ssls', 'failed to parse key', { snis: ['a.example'], cert, key: 'x'.repeat(64) }],
])('refuses one of the %s with: %s', async (kind, message, body) => {
  const reply = await admin(gateway, 'PUT', `${kind}/bad`, body);
  expect(reply).toMatchObject({ status: 400, body: { error_msg: expect.stringContaining(message) } });
  expect(gateway.get(kind, 'bad')).toBeUndefined();
});

test('a release before 3.14 stores defaults, and lists the same ones in its plugin schemas', async () => {
  const old = await startGateway({ version: '3.13.0' });
  await admin(old, 'PUT', 'upstreams/u', { nodes: [{ host: '10.0.0.1', weight: 1 }] });
  await admin(old, 'PUT', 'routes/r', { uri: '/', upstream_id: 'u', plugins: { csrf: { key: 'k' } } });
  expect(old.get('upstreams', 'u')).toMatchObject({ scheme: 'http', pass_host: 'pass', nodes: [{ priority: 0 }] });
  expect(old.get('routes', 'r')).toMatchObject({
    priority: 0,
    status: 1,
    plugins: { csrf: { key: 'k', expires: 7200 } },
  });
  expect((await admin(old, 'GET', 'schema/plugins/csrf')).body).toMatchObject({
    properties: { expires: { default: 7200 } },
  });
  expect((await admin(old, 'GET', 'schema/plugins/nothing')).status).toBe(404);
});

test.each([
  ['apisix', '3.16.0', 404],
  ['apisix', '3.17.0', 200],
  ['apisix-standalone', '3.14.1', 404],
  ['apisix-standalone', '3.15.0', 200],
] as const)('in mode %s, %s answers a request to validate with %i', async (mode, version, status) => {
  expect((await admin(await startGateway({ mode, version }), 'POST', 'configs/validate', {})).status).toBe(status);
});

test('a document of more than 1.5 MiB cannot be validated', async () => {
  const reply = await admin(gateway, 'POST', 'configs/validate', { padding: 'x'.repeat(1_600_000) });
  expect(reply.body).toEqual({ error_msg: expect.stringContaining('greater than the maximum size') });
});

test('a version that is not APISIX 3 is refused by name', async () => {
  await expect(openGateway({ version: 'latest' })).rejects.toThrow('not "latest"');
});
