import { once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import type { AddressInfo } from 'node:net';
import type { TLSSocket } from 'node:tls';

import { describe, expect, test } from 'vitest';

import { keyPair, slice, tlsSecret } from '../../../support/ingress-manifests.js';
import { configMap, HOST, nginxIngress } from '../../../support/nginx-manifests.js';
import { hasRealGateway } from '../../../support/real-gateway.js';
import { createRealSite } from './real-site.js';

const times = <T>(count: number, step: (index: number) => Promise<T>) =>
  Promise.all(Array.from({ length: count }, (_, index) => step(index)));

function upgrade(path: string) {
  const headers = { host: HOST, connection: 'upgrade', upgrade: 'websocket' };
  return http.get(new URL(path, process.env.APISIX_URL), { headers, agent: false });
}

function upload(path: string, headers = {}) {
  return http.request(new URL(path, process.env.APISIX_URL), {
    method: 'POST',
    headers: { host: HOST, ...headers },
    agent: false,
  });
}

describe.skipIf(!hasRealGateway)('backends on a real APISIX', () => {
  test("a backend gets the path as it was sent, and nginx's headers", async (context) => {
    const { sync, send } = await createRealSite(context);
    await sync(
      nginxIngress('shop'),
      nginxIngress('vhost', ['/vhost'], { 'upstream-vhost': '$service_name.$namespace.svc:80' }),
    );
    const { seen } = await send('/a%2Fb//c?x=%26', {
      headers: { 'x-forwarded-for': '192.0.2.1', X_Real_IP: '192.0.2.1', proxy: 'x' },
    });
    expect(seen).toMatchObject({
      url: '/a%2Fb//c?x=%26',
      headers: { host: HOST, 'x-forwarded-for': '127.0.0.1', 'x-scheme': 'http', 'x-request-id': expect.any(String) },
    });
    expect([seen?.headers.proxy, seen?.headers.x_real_ip]).toEqual([undefined, undefined]);
    expect((await send('/', { headers: { 'x-request-id': 'mine' } })).seen?.headers['x-request-id']).toBe('mine');
    expect((await send('/vhost')).seen?.headers.host).toBe('a.shop.svc:80');
  });

  test('WebSockets work without an annotation', async (context) => {
    const { sync, startPod, expose } = await createRealSite(context);
    const { server, port } = await startPod('chat');
    server.on('upgrade', (_, socket) =>
      socket.end('HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n'),
    );
    expose('chat', [port]);
    await sync(nginxIngress('chat', [{ service: 'chat' }]));
    const [response, socket] = await once(upgrade('/'), 'upgrade');
    socket.destroy();
    expect(response.statusCode).toBe(101);
  });

  test('a body over 1 MiB, or over proxy-body-size, gets 413', async (context) => {
    const { sync, reach } = await createRealSite(context);
    await sync(
      nginxIngress('usual'),
      nginxIngress('small', ['/small'], { 'proxy-body-size': '1K' }),
      nginxIngress('any', ['/any'], { 'proxy-body-size': '0' }),
    );
    const post = (path: string, size: number) => reach(path, { method: 'POST', body: 'x'.repeat(size) });
    const statusOf = async (request: http.ClientRequest) => {
      const [response] = await once(request, 'response');
      request.on('error', () => undefined).destroy();
      return response.statusCode;
    };
    const announced = upload('/', { 'content-length': 1024 ** 2 + 1 });
    announced.flushHeaders();
    expect([await statusOf(announced), await post('/', 1024 ** 2)]).toEqual([413, 'a']);
    expect([await post('/small', 1024), await post('/small', 1025)]).toEqual(['a', 413]);
    expect(await statusOf(upload('/small', { 'transfer-encoding': 'chunked' }).end('x'.repeat(1025)))).toBe(413);
    expect(await post('/any', 2 * 1024 ** 2)).toBe('a');
  });

  test('proxy-request-buffering off lets a backend see an upload before it ends', async (context) => {
    const { sync, startPod, expose } = await createRealSite(context);
    const { server, port } = await startPod('upload');
    expose('upload', [port]);
    await sync(nginxIngress('upload', [{ service: 'upload' }], { 'proxy-request-buffering': 'off' }));
    const request = upload('/');
    request.write('first');
    await once(server, 'request');
    const [response] = await once(request.end(), 'response');
    expect(response.resume().statusCode).toBe(200);
  });

  test('proxy-read-timeout ends the wait for a backend with 504', async (context) => {
    const { sync, reach, startPod, expose } = await createRealSite(context);
    expose('stuck', [(await startPod('stuck', () => true)).port]);
    await sync(
      nginxIngress('stuck', [{ service: 'stuck' }], { 'proxy-read-timeout': '1', 'proxy-next-upstream': 'off' }),
    );
    expect(await reach('/')).toBe(504);
  });

  test('a request is tried three times, or as the annotations say, and a sent POST once', async (context) => {
    const { sync, reach, startPod, expose } = await createRealSite(context);
    const tries: Record<string, number> = {};
    const drop = ({ url = '', socket }: http.IncomingMessage) => {
      tries[url] = (tries[url] ?? 0) + 1;
      return Boolean(socket.destroy());
    };
    expose('broken', await times(5, async () => (await startPod('broken', drop)).port));
    const broken = (name: string, annotations = {}) =>
      nginxIngress(name, [{ path: `/${name}`, service: 'broken' }], annotations);
    await sync(
      broken('usual'),
      broken('two', { 'proxy-next-upstream-tries': '2' }),
      broken('all', { 'proxy-next-upstream-tries': '0' }),
      broken('off', { 'proxy-next-upstream': 'off' }),
    );
    for (const path of ['/usual', '/two', '/all', '/off']) expect(await reach(path)).toBe(502);
    await reach('/usual/post', { method: 'POST' });
    expect(tries).toEqual({ '/usual': 3, '/two': 2, '/all': 5, '/off': 1, '/usual/post': 1 });
  });

  test('backend-protocol HTTPS is not verified, and shows the certificate of proxy-ssl-secret', async (context) => {
    const { sync, reach, startPod, expose } = await createRealSite(context);
    const clients: unknown[] = [];
    const note = ({ socket }: http.IncomingMessage) =>
      void clients.push((socket as TLSSocket).getPeerCertificate().subject?.CN);
    const tls = { ...keyPair('other.test'), requestCert: true, rejectUnauthorized: false };
    expose('secure', [(await startPod('secure', note, tls)).port]);
    expose('known', [(await startPod('known', note, tls)).port]);
    await sync(
      tlsSecret('client', keyPair('gateway')),
      nginxIngress('secure', [{ service: 'secure' }], { 'backend-protocol': 'HTTPS' }),
      nginxIngress('known', [{ path: '/known', service: 'known' }], {
        'backend-protocol': 'https',
        'proxy-ssl-secret': 'shop/client',
      }),
    );
    expect([await reach('/'), await reach('/known'), clients]).toEqual(['secure', 'known', [undefined, 'gateway']]);
  });

  test('backend-protocol GRPC and GRPCS speak HTTP/2 to the backend', async (context) => {
    const { sync, expectReach, expose } = await createRealSite(context);
    const servers = { grpc: http2.createServer(), grpcs: http2.createSecureServer(keyPair('other.test')) };
    for (const [name, server] of Object.entries(servers)) {
      server.on('stream', (stream) => stream.respond({ ':status': name === 'grpc' ? 201 : 202 }, { endStream: true }));
      server.on('session', (session) => context.onTestFinished(() => session.destroy()));
      await once(server.listen(0, '127.0.0.1'), 'listening');
      context.onTestFinished(() => void server.close());
      expose(name, [(server.address() as AddressInfo).port]);
      await sync(nginxIngress(name, [{ path: `/${name}`, service: name }], { 'backend-protocol': name.toUpperCase() }));
    }
    await expectReach({ '/grpc': 201, '/grpcs': 202 });
  });

  test('service-upstream uses the cluster IP, and default-backend stands in for a Service with no pod', async (context) => {
    const { sync, expectReach, startPod, expose } = await createRealSite(context);
    const [{ port }, pod] = [await startPod('cluster IP'), await startPod('pod')];
    expose('virtual', [pod.port], { clusterIP: '127.0.0.1', ports: [{ name: 'http', port }] });
    expose('empty', []);
    await sync(
      nginxIngress('virtual', [{ path: '/virtual', service: 'virtual', port }], { 'service-upstream': 'true' }),
      nginxIngress('sorry', ['/up', { path: '/down', service: 'empty' }], { 'default-backend': 'b' }),
    );
    await expectReach({ '/virtual': 'cluster IP', '/up': 'a', '/down': 'b' });
  });

  test('affinity issues a cookie, with which a client stays on the pod that it got', async (context) => {
    const { sync, send, startPod, expose } = await createRealSite(context);
    expose('many', await times(4, async () => (await startPod('many')).port));
    await sync(
      nginxIngress('usual', [{ path: '/usual', service: 'many' }], {
        affinity: 'cookie',
        'session-cookie-expires': '60',
      }),
      nginxIngress('own', [{ path: '/own', service: 'many' }], {
        affinity: 'cookie',
        'affinity-mode': 'balanced',
        'session-cookie-name': 'my-route',
        'session-cookie-path': '/',
        'session-cookie-domain': 'example.com',
        'session-cookie-max-age': '3600',
        'session-cookie-samesite': 'lax',
        'session-cookie-secure': 'true',
      }),
    );
    expect((await send('/usual')).headers['set-cookie']).toEqual([
      expect.stringMatching(/^INGRESSCOOKIE=\w{32}; Path=\/usual; Max-Age=60; HttpOnly$/),
    ]);
    const pods = await times(24, async () => {
      const first = await send('/own');
      const [cookie = '', ...attributes] = first.headers['set-cookie']?.[0]?.split('; ') ?? [];
      expect(attributes).toEqual([
        'Path=/',
        'Domain=example.com',
        'Max-Age=3600',
        'SameSite=Lax',
        'Secure',
        'HttpOnly',
      ]);
      const again = await send('/own', { headers: { cookie } });
      expect([again.seen?.port, again.headers['set-cookie']]).toEqual([first.seen?.port, undefined]);
      return first.seen?.port;
    });
    expect(new Set(pods).size).toBeGreaterThan(1);
  });

  test('upstream-hash-by keeps a key on one pod, and load-balance ewma serves', async (context) => {
    const { sync, send, reach, startPod, expose } = await createRealSite(context);
    expose('many', await times(4, async () => (await startPod('many')).port));
    await sync(
      nginxIngress('hashed', [{ service: 'many' }], { 'upstream-hash-by': '$host-${arg_user}' }),
      nginxIngress('ewma', [{ path: '/ewma', service: 'many' }], { 'load-balance': 'ewma' }),
    );
    const podOf = async (user: number) => (await send(`/?user=${user}`)).seen?.port;
    expect(new Set(await times(8, () => podOf(1))).size).toBe(1);
    expect(new Set(await times(24, podOf)).size).toBeGreaterThan(1);
    expect(await reach('/ewma')).toBe('many');
  });

  test("a canary is chosen by header, then cookie, then weight, under the main Ingress's annotations", async (context) => {
    const { sync, send, reach } = await createRealSite(context);
    const canary = (annotations: object) =>
      nginxIngress('canary', [{ service: 'b' }], { canary: 'true', ...annotations });
    const each = (...all: Record<string, string>[]) => Promise.all(all.map((headers) => reach('/', { headers })));
    await sync(
      nginxIngress('main', ['/'], { 'upstream-vhost': 'inner.test' }),
      canary({ 'canary-by-header': 'X-Try', 'canary-by-cookie': 'try', 'canary-weight': '100' }),
    );
    expect(
      await each(
        { 'x-try': 'never', cookie: 'try=always' },
        { 'x-try': 'always', cookie: 'try=never' },
        { 'x-try': 'x', cookie: 'try=never' },
        {},
      ),
    ).toEqual(['a', 'b', 'a', 'b']);
    expect((await send('/')).seen?.headers.host).toBe('inner.test');

    await sync(
      canary({ 'canary-by-header': 'X-Try', 'canary-by-header-value': '$ENV://PATH', 'canary-by-header-pattern': '.' }),
    );
    const ofGateway = process.env.PATH ?? '';
    expect(await each({ 'x-try': '$ENV://PATH' }, { 'x-try': ofGateway }, { 'x-try': 'always' })).toEqual([
      'b',
      'a',
      'a',
    ]);
    await sync(canary({ 'canary-by-header': 'X-Try', 'canary-by-header-pattern': '^v[23]' }));
    expect(await each({ 'x-try': 'v2.1' }, { 'x-try': 'v1' })).toEqual(['b', 'a']);
    await sync(canary({ 'canary-weight': '50', 'canary-weight-total': '200' }));
    expect((await times(40, () => reach('/'))).filter((service) => service === 'b')).toHaveLength(10);
  });

  test('a canary that loses its pods is passed over, with no route written', async (context) => {
    const { sync, reach, cluster, refresh, settle } = await createRealSite(context);
    await sync(
      nginxIngress('main'),
      nginxIngress('canary', [{ service: 'b' }], { canary: 'true', 'canary-weight': '100' }),
    );
    expect(await reach('/')).toBe('b');
    const emptied = slice('b', []);
    cluster.apply({ ...emptied, metadata: { ...emptied.metadata, name: 'b-0' } });
    await refresh('main');
    await settle();
    expect(await reach('/')).toBe('a');
  });

  test("custom-headers are added, and a backend's Location and cookies are edited", async (context) => {
    const { sync, send, startPod, expose } = await createRealSite(context);
    const cookies = ['a=1; Path=/inner/x; domain=.Inner.test', 'b=path=/inner; Path=/other'];
    const redirect = (_, response: http.ServerResponse) =>
      Boolean(response.writeHead(302, { location: 'http://inner.test/login', 'set-cookie': cookies }).end());
    expose('inner', [(await startPod('inner', redirect)).port]);
    await sync(
      configMap('headers', { 'Content-Security-Policy': "default-src 'self' https:" }),
      nginxIngress('inner', [{ service: 'inner' }], {
        'custom-headers': 'shop/headers',
        'proxy-redirect-from': 'http://inner.test/',
        'proxy-redirect-to': `https://${HOST}/app/`,
        'proxy-cookie-path': '/inner /app',
        'proxy-cookie-domain': `inner.test ${HOST}`,
      }),
    );
    expect((await send('/')).headers).toMatchObject({
      'content-security-policy': "default-src 'self' https:",
      location: `https://${HOST}/app/login`,
      'set-cookie': [`a=1; Path=/app/x; domain=${HOST}`, cookies[1]],
    });
  });

  test('mirror-target gets a copy of each request', async (context) => {
    const { sync, reach, startPod, seen } = await createRealSite(context);
    const { url } = await startPod('mirror');
    await sync(nginxIngress('shop', ['/'], { 'mirror-target': `${url}/copy$request_uri` }));
    expect(await reach('/cart?x=1', { method: 'POST', body: 'order' })).toBe('a');
    await expect
      .poll(() => seen.find(({ service }) => service === 'mirror'), { timeout: 30_000 })
      .toMatchObject({ url: '/copy/cart?x=1', body: 'order' });
  });
});
