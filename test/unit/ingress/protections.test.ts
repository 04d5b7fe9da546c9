import { expect, test } from 'vitest';

import {
  ingress,
  PREFIX,
  pluginConfig,
  routePolicy,
  slice,
  trafficPolicy,
  workload,
} from '../../support/ingress-manifests.js';
import { createWorld, HOST } from './world.js';

const NGINX = 'nginx.ingress.kubernetes.io/';
const [OLD, NEW] = ['192.0.2.1', '192.0.2.2'];

const ours = (annotations, others = []) => [ingress('shop', { annotations }), ...others];
const keyed = (annotations, options = {}) => [ingress('shop', { ...options, metadata: { annotations } })];
const withPolicy = (spec, ...more) => ours({}, [routePolicy('gate', ['shop'], spec), ...more]);
const withPlugins = (annotations, ...plugins) =>
  ours({ ...annotations, 'plugin-config-name': 'extra' }, [pluginConfig('extra', plugins)]);
const gold = ['http_x_tier', '==', 'gold'];

test.for([
  [/enable-csrf is "yes", which is neither true nor false/, ours({ 'enable-csrf': 'yes', 'csrf-key': 'k' })],
  [/auth-ssl-verify is "no"/, ours({ 'auth-uri': 'https://login.example.com', 'auth-ssl-verify': 'no' })],
  [/lists "DELTE", which is no HTTP method/, ours({ 'http-block-methods': 'put, delte' })],
  [/lists "PUT POST"/, ours({ 'http-block-methods': 'PUT POST' })],
  [/http-allow-methods lists no item/, ours({ 'http-allow-methods': ',' })],
  [/"PUT", which http-allow-methods allows/, ours({ 'http-allow-methods': 'GET,PUT', 'http-block-methods': 'put' })],
  [/blocklist-source-range lists no address/, ours({ 'blocklist-source-range': ' ' })],
  [/cors-allow-origin lists no item/, ours({ 'enable-cors': 'true', 'cors-allow-origin': ',' })],
  [/auth-uri is blank/, ours({ 'auth-uri': '\n' })],
  [/upstream-scheme is "htps"/, ours({ 'upstream-scheme': 'htps' })],
  [/http-redirect-code is "32"/, ours({ 'http-redirect': '/new', 'http-redirect-code': '32' })],
  [/rewrite-target refers to a group/, ours({ 'rewrite-target': '/$2' })],
  [/status-code is "soon"/, ours({ 'enable-response-rewrite': 'true', 'response-rewrite-status-code': 'soon' })],
  [/not a list of Name:value/, ours({ 'enable-response-rewrite': 'true', 'response-rewrite-set-header': 'A=b' })],
  [/own environment/, ours({ 'enable-response-rewrite': 'true', 'response-rewrite-body': '$env://ADMIN_KEY' })],
  [/own environment/, ours({ 'enable-response-rewrite': 'true', 'response-rewrite-set-header': 'A:$secret://v/1/k' })],

  [/csrf-key needs enable-csrf/, ours({ 'csrf-key': 'k' })],
  [/auth-upstream-headers needs auth-uri/, ours({ 'auth-upstream-headers': 'X-User' })],
  [/remove-header needs enable-response-rewrite/, ours({ 'response-rewrite-remove-header': 'X-Debug' })],
  [/http-redirect-code needs http-redirect/, ours({ 'http-redirect-code': '302' })],
  [/rewrite-target-regex needs/, ours({ 'rewrite-target': '/v2', 'rewrite-target-regex': '^/a' })],

  [/did you mean \S+\/allowlist-source-range\?/, ours({ 'allowlist-source-ranges': '10.0.0.0/8' })],
  [/did you mean \S+\/allowlist-source-range\?/, ours({ 'whitelist-source-range': '10.0.0.0/8' })],
  [/did you mean \S+\/blocklist-source-range\?/, ours({ 'denylist-source-range': '10.0.0.0/8' })],
  [/did you mean \S+\/auth-uri\?/, ours({ 'auth-url': 'https://login.example.com' })],
  [/did you mean \S+\/auth-type\?/, ours({ 'Auth-Type': 'keyAuth' })],
  [/org\/firewall" is not one that Evenkeel knows$/, ours({ firewall: 'on' })],
  [/did you mean evenkeel.dev\/paused\?/, keyed({ 'evenkeel.dev/pause': 'incident' })],
  [/did you mean k8s\S+\/auth-type\?/, keyed({ 'evenkeel.dev/auth-type': 'keyAuth' })],
  [/did you mean k8s\S+\/auth-type\?/, keyed({ 'apisix.apache.org/auth-type': 'keyAuth' })],
  [/did you mean k8s\S+\/auth-type\?/, keyed({ 'k8s.apsiix.apache.org/auth-type': 'keyAuth' })],

  [/auth-type asks ingress-nginx for a login/, keyed({ [`${NGINX}auth-type`]: 'basic' })],
  [/for a login/, keyed({ 'ingress.kubernetes.io/auth-url': 'https://login.example.com' })],
  [/for a client certificate/, keyed({ [`${NGINX}auth-tls-secret`]: 'shop/ca' })],
  [/for an address list/, keyed({ [`${NGINX}whitelist-source-range`]: '10.0.0.0/8' })],
  [
    /for an address list/,
    keyed({ [`${NGINX}denylist-source-range`]: '::1', [`${PREFIX}blocklist-source-range`]: '::2' }),
  ],
  [/for a redirect to HTTPS/, keyed({ [`${NGINX}force-ssl-redirect`]: 'true' })],
  [/for a rate limit/, keyed({ [`${NGINX}limit-rps`]: '5' })],
  [/for nginx configuration/, keyed({ [`${NGINX}server-snippet`]: 'deny all;' })],

  [/disagree on spec.priority/, withPolicy({ priority: 1, vars: [gold] }, routePolicy('other', ['shop']))],
  [/wrong group or kind/, withPolicy({ vars: [gold], targetRefs: [{ group: '', kind: 'Ingress', name: 'shop' }] })],
  [/wrong group or kind/, withPolicy({ targetRefs: [{ group: 'networking.k8s.io', kind: 'ingress', name: 'shop' }] })],
  [/needs a list after "in"/, withPolicy({ vars: [['remote_addr', '!', 'in', '192.0.2.9']] })],
  [/needs a regular expression/, withPolicy({ vars: [['OR', gold, ['uri', '!', '~~', '/(admin']]] })],
  [/not a variable, an operator and a value/, withPolicy({ vars: [[...gold, ...gold]] })],
  [/name of a variable/, withPolicy({ vars: [[{ name: 'x' }]] })],
  [/asks for TLS.*no port named "htps"/, ours({}, [trafficPolicy('tls', ['web:htps'], { scheme: 'https' })])],
  [
    /asks for TLS.*group or kind/,
    ours({}, [
      trafficPolicy('tls', [], { scheme: 'https', targetRefs: [{ group: 'core', kind: 'Service', name: 'web' }] }),
    ]),
  ],
  [
    /asks for TLS.*older policy/,
    ours({}, [trafficPolicy('plain', ['web']), trafficPolicy('tls', ['web'], { scheme: 'https' })]),
  ],

  [
    /drop its blacklist/,
    withPlugins(
      { 'allowlist-source-range': '10.0.0.0/8' },
      { name: 'ip-restriction', config: { blacklist: ['10.0.0.9'] } },
    ),
  ],
  [
    /drop its allow_origins/,
    withPlugins({ 'enable-cors': 'true' }, { name: 'cors', config: { allow_origins: 'https://a.example.com' } }),
  ],
  [
    /"\/\(admin" is not a regular expression/,
    [
      ingress('shop', {
        annotations: { 'use-regex': 'true' },
        paths: [{}, { path: '/(admin', type: 'ImplementationSpecific' }],
      }),
    ],
  ],
])('a slip is told (%s), and the last good route stays and follows its pods (%#)', async ([cause, slip], context) => {
  const { sync, gateway, reach } = await createWorld(context);
  await sync(workload('web', OLD), ingress('shop', { annotations: { 'auth-type': 'basicAuth' } }));
  const routes = gateway.list('routes');
  const { faults } = await sync(slip, slice('web', [NEW]));
  expect(faults[0].problem).toMatchObject({ message: expect.stringMatching(cause), fix: expect.any(String) });
  expect([gateway.list('routes'), reach('/')]).toEqual([routes, NEW]);
});

test.for([
  ["cert-manager's mark of a solver", { [`${NGINX}whitelist-source-range`]: '0.0.0.0/0,::/0' }],
  ['a setting that protects nothing', { [`${NGINX}proxy-body-size`]: '8m', [`${NGINX}auth-realm`]: 'Staff' }],
  [
    'a protection that is turned off',
    { [`${NGINX}auth-tls-verify-client`]: 'off', [`${NGINX}enable-global-auth`]: 'false' },
  ],
  ['a redirect that needs TLS, without TLS', { [`${NGINX}ssl-redirect`]: 'true' }],
  [
    'an address list that both controllers are given',
    { [`${NGINX}whitelist-source-range`]: '::1, 10.0.0.0/8', [`${PREFIX}allowlist-source-range`]: '10.0.0.0/8,::1' },
  ],
  ['a key of ours for another kind', { 'evenkeel.dev/max-deletions': '5' }],
  ["another tool's key", { 'haproxy.org/use-regex': 'true', 'cert-manager.io/issuer': 'acme' }],
])('%s blocks nothing', async ([, annotations], context) => {
  const { sync, reach } = await createWorld(context);
  const { faults } = await sync(workload('web', OLD), keyed(annotations));
  expect([faults, reach('/')]).toEqual([[], OLD]);
});

test.for([
  [/cors-allow-origin needs enable-cors/, { annotations: { 'cors-allow-origin': 'https://a.example.com' } }],
  [/is matched as text/, { paths: [{}, { path: '/api/(.*)', type: 'ImplementationSpecific' }] }],
])('a slip that lets nobody more in is told (%s), and the Ingress is served', async ([cause, options], context) => {
  const { sync, reach } = await createWorld(context);
  const { faults } = await sync(workload('web', OLD), ingress('shop', options));
  expect([faults[0].problem.message, reach('/')]).toEqual([expect.stringMatching(cause), OLD]);
});

test('policies that conflict publish no open route, and their conditions hold once they agree', async (context) => {
  const { sync, reach } = await createWorld(context);
  await sync(workload('web', OLD), withPolicy({ priority: 1, vars: [gold] }, routePolicy('other', ['shop'])));
  expect(reach('/')).toBe(404);
  await sync(routePolicy('other', ['shop'], { priority: 1 }));
  expect([reach('/'), reach('/', HOST, { 'x-tier': 'gold' })]).toEqual([404, OLD]);
});
