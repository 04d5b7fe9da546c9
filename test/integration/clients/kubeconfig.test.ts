import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net, { type AddressInfo } from 'node:net';
import { delimiter, dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { TLSSocket } from 'node:tls';

import { dump } from 'js-yaml';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';

import { ApiConnection, type ApiRequest } from '../../../engine/clients/kubernetes/connection.js';
import { loadKubeConfig } from '../../../engine/clients/kubernetes/kubeconfig.js';
import { NAMESPACES } from '../../../engine/rules/kubernetes/core.js';
import { createAuthority } from '../../../sandbox/certificates.js';
import { output } from '../../../sandbox/child.js';
import { ensurePrograms } from '../../../sandbox/programs/ensure.js';
import { startForwardProxy } from '../../support/forward-proxy.js';
import { temporaryFolder } from '../../support/temporary-folder.js';

// The server here is a stand-in that tells each caller what it saw of them. The kubectl is real.

const { kubectl } = await ensurePrograms(['kubectl']);
const authority = createAuthority();
const serving = authority.issue({ commonName: 'api', dnsNames: ['api.localhost', 'inner'], ips: ['127.0.0.1'] });
const client = authority.issue({ commonName: 'robin' });
const base64 = (pem: string) => Buffer.from(pem).toString('base64');
const jwt = (exp: number) => `e30.${Buffer.from(JSON.stringify({ exp })).toString('base64url')}.c2ln`;
const [EXPIRED, VALID] = [jwt(1), jwt(4_000_000_000)];

/** It answers with its first argument as the status. `RUN` there becomes the number of this run. */
const PLUGIN = `#!${process.execPath}
const fs = require('node:fs');
const info = JSON.parse(process.env.KUBERNETES_EXEC_INFO);
fs.appendFileSync(__dirname + '/runs', JSON.stringify({ info, team: process.env.TEAM }) + '\\n');
const run = fs.readFileSync(__dirname + '/runs', 'utf8').trim().split('\\n').length;
const status = JSON.parse(process.argv[2].replace('"RUN"', '"run-' + run + '"'));
console.log(JSON.stringify({ apiVersion: info.apiVersion, kind: 'ExecCredential', status }));`;

let folder: string;
let server: string;
/** The refusals that the next requests get. */
let refusals: { status: number; headers?: Record<string, string> }[];
let requests: number;

function write(name: string, content: string | Buffer) {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { mode: 0o700 });
  return path;
}

async function listen(listener: net.Server) {
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void listener.close());
  return `127.0.0.1:${(listener.address() as AddressInfo).port}`;
}

function answer(request: http.IncomingMessage, response: http.ServerResponse) {
  requests++;
  const { status = 200, headers = {} } = refusals.shift() ?? {};
  const seen = Object.entries(request.headersDistinct).filter(([name]) => /^(authorization|impersonate)/.test(name));
  const certificate = (request.socket as Partial<TLSSocket>).getPeerCertificate?.().subject?.CN;
  response.writeHead(status, headers).end(JSON.stringify({ ...Object.fromEntries(seen), certificate }));
}

beforeEach(async () => {
  [folder, refusals, requests] = [temporaryFolder(), [], 0];
  const tls = { ...serving, ca: authority.cert, requestCert: true, rejectUnauthorized: false };
  server = `https://${await listen(https.createServer(tls, answer))}`;
  const files = { 'ca.crt': authority.cert, 'tls.crt': client.cert, 'tls.key': client.key, token: 'filed\n' };
  for (const [name, content] of Object.entries({ ...files, 'bin/plugin': PLUGIN })) write(name, content);
});

const configOf = (user: object, cluster: object = {}) => ({
  'current-context': 'lab',
  contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'me' } }],
  clusters: [{ name: 'lab', cluster: { server, 'certificate-authority': 'ca.crt', ...cluster } }],
  users: [{ name: 'me', user }],
});
const kubeconfigOf = (user: object, cluster?: object) => write('config', dump(configOf(user, cluster)));

const execOf = (status: object, more: object = {}) => ({
  exec: {
    apiVersion: 'client.authentication.k8s.io/v1',
    interactiveMode: 'Never',
    command: './bin/plugin',
    args: [JSON.stringify(status)],
    ...more,
  },
});
const pluginRuns = () => readFileSync(join(folder, 'bin/runs'), 'utf8').trim().split('\n');

function connect(KUBECONFIG: string, env = {}) {
  const connection = new ApiConnection(loadKubeConfig({}, { KUBECONFIG }), env);
  onTestFinished(() => connection.close());
  return (request: Partial<ApiRequest> = {}) =>
    connection.send({ action: { verb: 'get', resource: NAMESPACES }, method: 'GET', path: '/who', ...request });
}

async function askKubectl(KUBECONFIG: string, env = {}) {
  return JSON.parse(
    await output({ file: kubectl, args: ['get', '--raw=/who'], env: { KUBECONFIG, HOME: folder, ...env } }),
  );
}

async function expectBoth(kubeconfig: string, seen: object, env = {}) {
  expect(await askKubectl(kubeconfig, env), 'kubectl').toEqual(seen);
  expect(await connect(kubeconfig, env)()).toEqual(seen);
}

const bearer = (token: string) => ({ authorization: [`Bearer ${token}`] });
const ROBIN = { certificate: 'robin' };

describe('the server sees the same caller as it does from kubectl', () => {
  test.for<[string, object, object]>([
    ['a token', { token: 'plain' }, bearer('plain')],
    ['a token file', { tokenFile: 'token' }, bearer('filed')],
    ['a token and a token file', { token: 'plain', tokenFile: 'token' }, bearer('filed')],
    ['a token and a missing token file', { token: 'plain', tokenFile: 'gone' }, bearer('plain')],
    ['a password', { username: 'me', password: 'a:b' }, { authorization: [`Basic ${base64('me:a:b')}`] }],
    ['certificate files', { 'client-certificate': 'tls.crt', 'client-key': 'tls.key', token: '', exec: null }, ROBIN],
    [
      'certificate data',
      { 'client-certificate-data': base64(client.cert), 'client-key-data': base64(client.key) },
      ROBIN,
    ],
    ["a plugin's token", execOf({ token: 'issued' }), bearer('issued')],
    ["a plugin's certificate", execOf({ clientCertificateData: client.cert, clientKeyData: client.key }), ROBIN],
    ['a token beside a plugin', { token: 'plain', ...execOf({ token: 'issued' }) }, bearer('plain')],
    [
      'impersonation',
      { token: 't', as: 'zoë', 'as-uid': '7', 'as-groups': ['a', 'b,c'], 'as-user-extra': { 'x.io/team': ['1', '2'] } },
      {
        ...bearer('t'),
        'impersonate-user': [Buffer.from('zoë').toString('latin1')],
        'impersonate-uid': ['7'],
        'impersonate-group': ['a', 'b,c'],
        'impersonate-extra-x.io%2fteam': ['1', '2'],
      },
    ],
  ])('with %s', ([, user, seen]) => expectBoth(kubeconfigOf(user), seen));

  test('over plain HTTP, which carries no credential', async () => {
    const address = await listen(http.createServer(answer));
    for (const plain of [`http://${address}`, address]) {
      const cluster = { server: plain, 'certificate-authority': null };
      await expectBoth(kubeconfigOf({ token: 'plain', as: 'robin' }, cluster), { 'impersonate-user': ['robin'] });
    }
  });

  test('from several files, where the first name wins and each path starts from its own file', async () => {
    write('other/token', 'nearby');
    const first = write('other/config', dump({ users: [{ name: 'me', user: { tokenFile: 'token' } }] }));
    const files = [write('empty', ''), join(folder, 'absent'), first, kubeconfigOf({ token: 'second' })];
    await expectBoth(files.join(delimiter), bearer('nearby'));
  });

  test('from a file as Windows saves it, or in JSON', async () => {
    const config = configOf({ token: 'plain' });
    const windows = `\ufeff${dump(config).replaceAll('\n', '\r\n')}`;
    for (const content of [windows, Buffer.from(windows, 'utf16le'), JSON.stringify(config, null, '\t')])
      await expectBoth(write('config', content), bearer('plain'));
  });

  test('through HTTPS_PROXY unless the server is on loopback, or through a proxy-url, which wins', async () => {
    const [general, own] = [await startForwardProxy(), await startForwardProxy()];
    const env = { HTTPS_PROXY: general.url };
    const named = server.replace('127.0.0.1', 'api.localhost');
    for (const ask of [askKubectl, (kubeconfig: string) => connect(kubeconfig, env)()]) {
      const used = [];
      for (const cluster of [{ server: named }, {}, { server: named, 'proxy-url': own.url }]) {
        expect(await ask(kubeconfigOf({ token: 't' }, cluster), env)).toEqual(bearer('t'));
        used.push([general, own].findIndex(({ requests: tunnels }) => tunnels.splice(0).length > 0));
      }
      expect(used).toEqual([0, -1, 1]);
    }
  });

  test("only if the server's certificate has the right name and authority, or the check is off", async () => {
    const { url } = await startForwardProxy();
    for (const route of [{}, { 'proxy-url': url }]) {
      const via = (cluster: object) => kubeconfigOf({ token: 't' }, { ...route, ...cluster });
      await expectBoth(via({ 'tls-server-name': 'inner' }), bearer('t'));
      await expectBoth(via({ 'certificate-authority': null, 'insecure-skip-tls-verify': true }), bearer('t'));
      await expect(connect(via({ 'tls-server-name': 'other' }))()).rejects.toThrow('ERR_TLS_CERT_ALTNAME_INVALID');
      await expect(connect(via({ 'certificate-authority': null }))()).rejects.toThrow(/CERT|VERIFY/);
    }
  });

  test('with an OIDC token that either of them has renewed and stored', async () => {
    const spent: unknown[] = [];
    const issuer: string = `https://${await listen(
      https.createServer(serving, (request, response) => {
        void text(request).then((body) => {
          if (body) spent.push(new URLSearchParams(body).get('refresh_token'));
          const tokens = { access_token: 'a', id_token: VALID, refresh_token: 'next' };
          response.setHeader('content-type', 'application/json');
          response.end(JSON.stringify(body ? tokens : { token_endpoint: `${issuer}/token` }));
        });
      }),
    )}`;
    const config = {
      'idp-issuer-url': issuer,
      'idp-certificate-authority-data': base64(authority.cert),
      'client-id': 'cli',
      'id-token': EXPIRED,
      'refresh-token': 'first',
    };
    const user = { 'auth-provider': { name: 'oidc', config } };
    await expectBoth(kubeconfigOf(user), bearer(VALID));

    const kubeconfig = write('config', dump({ ...configOf(user), preferences: { colors: true } }));
    expect(await connect(kubeconfig)()).toEqual(bearer(VALID));
    expect(readFileSync(kubeconfig, 'utf8')).toMatch(/refresh-token: next[^]*colors: true/);
    expect(await askKubectl(kubeconfig)).toEqual(bearer(VALID));
    expect(spent).toEqual(['first', 'first']);
  });
});

describe('a plugin', () => {
  test('is told what kubectl tells it', async () => {
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'lab' } }];
    const user = execOf({ token: 't' }, { provideClusterInfo: true, env: [{ name: 'TEAM', value: 'ops' }] });
    await expectBoth(kubeconfigOf(user, { extensions }), bearer('t'));
    const runs = pluginRuns().map((line) => JSON.parse(line));
    expect(runs.at(-1)).toEqual(runs.at(-2));
  });

  test('runs once for many requests, and once more for many that get a 401', async () => {
    const ask = connect(kubeconfigOf(execOf({ token: 'RUN' })));
    const many = () => Promise.all(Array.from({ length: 5 }, () => ask()));
    expect(await many()).toEqual(Array(5).fill(bearer('run-1')));

    refusals = [{ status: 401 }, { status: 401 }];
    expect(await many()).toContainEqual(bearer('run-2'));
    expect(pluginRuns()).toHaveLength(2);
  });

  test('runs again once its token has expired', async () => {
    const ask = connect(kubeconfigOf(execOf({ token: 'RUN', expirationTimestamp: '2001-01-01T00:00:00Z' })));
    await expect.poll(ask).toEqual(bearer('run-2'));
  });

  test.for<[object, object]>([
    [
      { command: './bin/gone', installHint: 'Get it\nthere.' },
      { message: /is not installed$/, fix: /^Get it there.$/ },
    ],
    [{ command: process.execPath, args: ['-e', 'process.exit(3)'] }, { message: /failed with exit code 3$/ }],
    [{ command: process.execPath, args: ['-p', '"hunter2"'] }, { message: /" printed no ExecCredential[a-z ,]+$/ }],
  ])('that gives no credential is named, and nothing is sent (%#)', async ([exec, report]) => {
    const matchers = Object.entries(report).map(([key, pattern]) => [key, expect.stringMatching(pattern)]);
    await expect(connect(kubeconfigOf(execOf({}, exec)))()).rejects.toMatchObject({
      report: Object.fromEntries(matchers),
    });
    expect(requests).toBe(0);
  });
});

test('a rotated token file is picked up, and at once if the old token is refused', async () => {
  const ask = connect(kubeconfigOf({ tokenFile: 'token' }));
  await ask();
  write('token', 'second');
  await expect.poll(ask).toEqual(bearer('second'));

  write('token', 'third');
  refusals = [{ status: 401 }];
  expect(await ask()).toEqual(bearer('third'));
});

test('a mistyped field is named without its value, and spoils only its own context', async () => {
  const config = configOf({ token: 'plain' });
  config.users.push({ name: 'broken', user: { token: ['hunter2'] } });
  config.contexts.push({ name: 'broken', context: { cluster: 'lab', user: 'broken' } });
  const kubeconfig = write('config', dump(config));

  expect(await connect(kubeconfig)()).toEqual(bearer('plain'));
  expect(() => loadKubeConfig({ kubeconfig, context: 'broken' })).toThrow(
    /"broken" has a missing or mistyped user.token$/,
  );
});

test('a proxy that never answers fails the request at its deadline', async () => {
  const silent = await listen(net.createServer((socket) => socket.resume().unref()));
  await expect(connect(kubeconfigOf({}, { 'proxy-url': silent }))({ timeoutMs: 200 })).rejects.toThrow('timed out');
});

test.for<[string, Partial<ApiRequest>, number, string, boolean]>([
  ['a read after a 429', {}, 429, '1', true],
  ['a read after a 503', {}, 503, '1', true],
  ["a command's write after a 429", { method: 'POST' }, 429, '1', true],
  ['a write after a 503', { method: 'POST' }, 503, '1', false],
  ["a step's write after a 429", { method: 'POST', signal: new AbortController().signal }, 429, '1', false],
  ['a read that would have to wait ten minutes', {}, 429, '600', false],
])('%s is repeated, or else passes Retry-After on', async ([, request, status, seconds, isRepeated]) => {
  refusals = [{ status, headers: { 'retry-after': seconds } }];
  const outcome = await connect(kubeconfigOf({}))(request).catch(({ report }) => report.retryAfterMs);
  expect({ outcome, requests }).toEqual(
    isRepeated ? { outcome: {}, requests: 2 } : { outcome: Number(seconds) * 1000, requests: 1 },
  );
});
