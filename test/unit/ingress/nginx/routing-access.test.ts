import { createHash } from 'node:crypto';
import type http from 'node:http';

import { describe, expect, test } from 'vitest';

import { createAuthority } from '../../../../sandbox/certificates.js';
import { keyPair, secret, tlsSecret } from '../../../support/ingress-manifests.js';
import { configMap, HOST, nginxIngress } from '../../../support/nginx-manifests.js';
import { hasRealGateway } from '../../../support/real-gateway.js';
import { createRealSite, hasRealTls, TLS } from './real-site.js';

const [HERE, ELSEWHERE] = ['127.0.0.0/8', '192.0.2.0/24'];

const basic = (user: string, password: string) => ({
  headers: { authorization: `Basic ${btoa(`${user}:${password}`)}` },
});

/** A login service that admits the cookie `session=ok`, and names the user only to that. */
function login(request: http.IncomingMessage, response: http.ServerResponse) {
  if (request.headers.cookie === 'session=ok') return void response.setHeader('x-user', 'ada');
  if (request.headers.cookie === 'session=anonymous') return undefined;
  const status = request.headers.cookie === 'session=banned' ? 403 : 401;
  response.writeHead(status, { 'www-authenticate': 'Bearer', 'set-cookie': 'try=1' }).end();
  return true;
}

describe.skipIf(!hasRealGateway)('protections on a real APISIX', () => {
  test('address lists refuse with 403, and a deny list beats an allow list', async (context) => {
    const { sync, expectReach } = await createRealSite(context);
    await sync(
      nginxIngress('one', ['/allowed'], { 'allowlist-source-range': `${ELSEWHERE}, ${HERE}, ::/0` }),
      nginxIngress('two', ['/not-allowed'], { 'whitelist-source-range': ELSEWHERE }),
      nginxIngress('three', ['/denied'], { 'denylist-source-range': '127.0.0.1' }),
      nginxIngress('four', ['/both'], { 'allowlist-source-range': HERE, 'denylist-source-range': '127.0.0.1' }),
      nginxIngress('five', ['/spared'], { 'allowlist-source-range': HERE, 'denylist-source-range': ELSEWHERE }),
    );
    const headers = { 'x-forwarded-for': '192.0.2.1' };
    await expectReach(
      { '/allowed': 'a', '/not-allowed': 403, '/denied': 403, '/both': 403, '/spared': 'a' },
      { headers },
    );
  });

  test('basic auth admits the password of each hash that nginx reads, and never the hash', async (context) => {
    const { sync, send, reach } = await createRealSite(context);
    const sha1 = (text: string) => createHash('sha1').update(text).digest();
    const hashes = {
      apr1: '$apr1$h7Kq2xZp$496.ZLw2MUcIsN6UVoMIT/',
      bcrypt: '$2y$05$abcdefghijklmnopqrstuup2F9n1GfYnSjm0cOADofBHTZptM0KeS',
      sha512: '$6$pepper$vNgxiJR3vtlPeMLSn9YcmfD.8myyBXcsaV5DtG9OvFyVXCaavMwIZ//erSssK0cgLPtxQILBUpCtEyHQaS72z0',
      sha: `{SHA}${sha1('open: sesame').toString('base64')}`,
      ssha: `{SSHA}${Buffer.concat([sha1('open: sesamesalt'), Buffer.from('salt')]).toString('base64')}`,
    };
    const file = Object.entries(hashes).map(([user, hash]) => `${user}:${hash}:a comment\r\n`);
    await sync(
      secret('file', { auth: `# staff\n${file.join('')}` }),
      secret('map', { ada: '{PLAIN}lovelace' }),
      nginxIngress('file', ['/file'], {
        'auth-type': 'basic',
        'auth-secret': 'file',
        'auth-realm': 'Staff $ENV://HOME',
      }),
      nginxIngress('map', ['/map'], {
        'auth-type': 'basic',
        'auth-secret': 'shop/map',
        'auth-secret-type': 'auth-map',
      }),
    );
    expect(await send('/file')).toMatchObject({
      status: 401,
      headers: { 'www-authenticate': 'Basic realm="Staff $ENV://HOME"' },
    });
    for (const [user, hash] of Object.entries(hashes)) {
      const tries = ['open: sesame', 'open: sesame', 'open: sesamE', '', hash];
      const outcomes = [];
      for (const password of tries) outcomes.push(await reach('/file', basic(user, password)));
      expect(outcomes, user).toEqual(['a', 'a', 401, 401, 401]);
    }
    expect(await reach('/file', basic('ada', 'lovelace'))).toBe(401);
    expect(await reach('/file', { headers: { authorization: 'Basic !' } })).toBe(401);
    const { seen } = await send('/map', basic('ada', 'lovelace'));
    expect([seen?.service, seen?.headers.authorization]).toEqual(['a', undefined]);
  });

  test('auth-url asks the service, and only that names the user to the backend', async (context) => {
    const { sync, send, reach, startPod, seen } = await createRealSite(context);
    const { url } = await startPod('login', login);
    const closed = await startPod('gone');
    closed.server.close();
    await sync(
      configMap('extra', { 'X-Tenant': '$namespace via $host' }),
      nginxIngress('app', ['/app'], {
        'auth-url': `${url}/check/$service_name`,
        'auth-response-headers': 'X-User',
        'auth-proxy-set-headers': 'shop/extra',
        'auth-request-redirect': '/back',
        'auth-always-set-cookie': 'true',
        'auth-keepalive': '8',
        'auth-keepalive-timeout': '30',
      }),
      nginxIngress('posts', ['/posts'], { 'auth-url': url, 'auth-method': 'POST' }),
      nginxIngress('down', ['/down'], { 'auth-url': closed.url }),
    );
    const as = (session: string) => ({ headers: { cookie: `session=${session}`, 'x-user': 'root', X_User: 'root' } });
    expect(await send('/app')).toMatchObject({
      status: 401,
      headers: { 'www-authenticate': 'Bearer', 'set-cookie': ['try=1'] },
    });
    expect([await reach('/app', as('banned')), await reach('/down', as('ok'))]).toEqual([403, 500]);
    expect((await send('/app/a%2Fb?x=1', as('ok'))).seen?.headers['x-user']).toBe('ada');
    expect(seen.at(-2)).toMatchObject({
      method: 'GET',
      url: '/check/a',
      headers: {
        'x-original-url': `http://${HOST}/app/a%2Fb?x=1`,
        'x-original-method': 'GET',
        'x-auth-request-redirect': '/back',
        'x-tenant': `shop via ${HOST}`,
      },
    });
    const anonymous = (await send('/app', as('anonymous'))).seen;
    expect([anonymous?.service, anonymous?.headers['x-user'], anonymous?.headers.x_user]).toEqual([
      'a',
      undefined,
      undefined,
    ]);
    expect([await reach('/posts', as('ok')), seen.at(-2)?.method]).toEqual(['a', 'POST']);
  });

  test("auth-signin redirects the login's 401, and not the backend's", async (context) => {
    const { sync, expectReach, startPod, expose } = await createRealSite(context);
    const { url } = await startPod('login', login);
    expose('strict', [(await startPod('strict', (_, response) => Boolean(response.writeHead(401).end()))).port]);
    const signIn = { 'auth-url': url, 'auth-signin': 'https://login.test/start' };
    await sync(
      nginxIngress('one', ['/one', { path: '/strict', service: 'strict' }], signIn),
      nginxIngress('two', ['/two'], { ...signIn, 'auth-signin-redirect-param': 'next' }),
      nginxIngress('three', ['/three'], { ...signIn, 'auth-signin': 'https://$host/in?rd=$escaped_request_uri' }),
    );
    await expectReach({
      '/one?x=1': `302 https://login.test/start?rd=http://${HOST}/one?x=1`,
      '/two': `302 https://login.test/start?next=http://${HOST}/two`,
      '/three': `302 https://${HOST}/in?rd=/three`,
    });
    await expectReach({ '/one': 'a', '/strict': 401 }, { headers: { cookie: 'session=ok' } });
  });

  test('with satisfy any, an address or a login is enough', async (context) => {
    const { sync, send, expectReach, startPod } = await createRealSite(context);
    const { url } = await startPod('login', login);
    const external = { 'auth-url': url, 'auth-response-headers': 'X-User' };
    const password = { 'auth-type': 'basic', 'auth-secret': 'users' };
    await sync(
      secret('users', { auth: 'ada:{PLAIN}lovelace' }),
      nginxIngress('one', ['/near'], { ...external, satisfy: 'any', 'allowlist-source-range': HERE }),
      nginxIngress('two', ['/far'], { ...external, satisfy: 'any', 'allowlist-source-range': ELSEWHERE }),
      nginxIngress('three', ['/all'], { ...external, 'allowlist-source-range': ELSEWHERE }),
      nginxIngress('four', ['/basic-near'], { ...password, satisfy: 'any', 'allowlist-source-range': HERE }),
      nginxIngress('five', ['/basic-far'], { ...password, satisfy: 'any', 'allowlist-source-range': ELSEWHERE }),
    );
    await expectReach({ '/near': 'a', '/far': 401, '/basic-near': 'a', '/basic-far': 401 });
    const headers = { cookie: 'session=ok', ...basic('ada', 'lovelace').headers };
    await expectReach({ '/far': 'a', '/all': 403, '/basic-far': 'a' }, { headers });
    expect((await send('/near', { headers: { 'x-user': 'root' } })).seen?.headers).not.toHaveProperty('x-user');
  });

  test.skipIf(!hasRealTls)(
    'auth-tls-secret demands a certificate on its whole host, and on no other',
    async (context) => {
      const { sync, send, reach } = await createRealSite(context);
      const authority = createAuthority('Clients');
      const [ada, bob] = ['ada', 'bob'].map((commonName) => authority.issue({ commonName }));
      const stranger = createAuthority('Others').issue({ commonName: 'ada' });
      const tls = [{ hosts: [HOST, 'open.test'], secretName: 'both' }];
      await sync(
        secret('clients', { 'ca.crt': authority.cert }),
        tlsSecret('both', keyPair(HOST, 'open.test')),
        nginxIngress('front', ['/', { host: 'open.test' }], {}, { tls }),
        nginxIngress('secure', ['/secure'], {
          'auth-tls-secret': 'shop/clients',
          'auth-tls-verify-client': 'on',
          'auth-tls-verify-depth': '2',
          'auth-tls-match-cn': 'CN=(ada|eve)',
          'auth-tls-pass-certificate-to-upstream': 'true',
          'ssl-redirect': 'false',
        }),
      );
      const refused = (options?: object) => reach(`https://${HOST}/`, options).catch(() => 400);
      expect([await refused(), await refused(stranger), await refused(bob)]).toEqual([400, 400, 403]);
      expect([await reach('/'), await reach('/secure')]).toEqual([`308 https://${HOST}/`, 403]);
      expect(await reach('https://open.test/')).toBe('a');
      const { seen } = await send(`https://${HOST}/secure`, {
        ...ada,
        headers: { 'ssl-client-subject-dn': 'CN=root', 'ssl_client-subject_dn': 'CN=root' },
      });
      expect(seen?.headers).toMatchObject({ 'ssl-client-verify': 'SUCCESS', 'ssl-client-subject-dn': 'CN=ada' });
      expect(JSON.stringify(seen?.headers)).not.toContain('CN=root');
      expect(decodeURIComponent(String(seen?.headers['ssl-client-cert']))).toContain('BEGIN CERTIFICATE');

      await sync(
        nginxIngress(
          'secure',
          ['/secure'],
          { 'auth-tls-secret': 'shop/clients', 'auth-tls-verify-client': 'off' },
          { tls: TLS },
        ),
      );
      expect(await reach(`https://${HOST}/secure`)).toBe('a');
    },
  );

  test.skipIf(!hasRealTls)(
    "a host that lacks its certificate does not admit another host's clients",
    async (context) => {
      const { sync, reach } = await createRealSite(context);
      const [ours, theirs] = [createAuthority('Ours'), createAuthority('Theirs')];
      const checked = (host: string, ca: string, secretName: string) =>
        nginxIngress(ca, [{ host }], { 'auth-tls-secret': ca }, { tls: [{ hosts: [host], secretName }] });
      await sync(
        secret('ours', { 'ca.crt': ours.cert }),
        secret('theirs', { 'ca.crt': theirs.cert }),
        checked('bank.test', 'ours', 'not-issued-yet'),
        checked(HOST, 'theirs', 'tls'),
      );
      expect(await reach('https://bank.test/', { ...theirs.issue({ commonName: 'eve' }), servername: HOST })).toBe(503);
    },
  );

  test('rate limits admit a burst and then answer 503, before any login and not to listed addresses', async (context) => {
    const { sync, reach, startPod } = await createRealSite(context);
    const { url } = await startPod('login', login);
    await sync(
      nginxIngress('one', ['/rpm'], { 'limit-rpm': '1' }),
      nginxIngress('two', ['/burst'], { 'limit-rpm': '1', 'limit-burst-multiplier': '1', 'auth-url': url }),
      nginxIngress('three', ['/both'], { 'limit-rps': '100', 'limit-rpm': '1', 'limit-burst-multiplier': '2' }),
      nginxIngress('four', ['/exempt'], { 'limit-rpm': '1', 'limit-whitelist': HERE }),
      nginxIngress('five', ['/exempt-too'], { 'limit-rpm': '1', 'limit-allowlist': HERE }),
      nginxIngress('six', ['/rps'], { 'limit-rps': '1', 'limit-burst-multiplier': '1' }),
    );
    const admitted = async (path: string, requests = 9) =>
      (await Promise.all(Array.from({ length: requests }, () => reach(path)))).filter((each) => each !== 503).length;
    expect(
      await Promise.all(['/rpm', '/burst', '/both', '/exempt', '/exempt-too'].map((path) => admitted(path))),
    ).toEqual([6, 2, 3, 9, 9]);
    expect(await admitted('/rps', 40)).toBeLessThan(40);
  });

  test('limit-connections refuses a request while another is in flight', async (context) => {
    const { sync, reach, startPod, expose } = await createRealSite(context);
    const waiting: http.ServerResponse[] = [];
    expose('slow', [(await startPod('slow', (_, response) => waiting.push(response) > 0)).port]);
    await sync(nginxIngress('slow', [{ service: 'slow' }], { 'limit-connections': '1' }));
    const first = reach('/');
    await expect.poll(() => waiting.length, { timeout: 30_000 }).toBe(1);
    expect(await reach('/')).toBe(503);
    waiting[0]?.end();
    expect(await first).toBe(200);
  });

  test('CORS answers only the listed origins, and never grants credentials to all', async (context) => {
    const { sync, send } = await createRealSite(context);
    await sync(
      nginxIngress('open', ['/open'], { 'enable-cors': 'true' }),
      nginxIngress('listed', ['/listed'], {
        'enable-cors': 'true',
        'cors-allow-origin': 'https://app.test, https://*.shop.test:8443',
        'cors-allow-methods': 'GET, PUT',
        'cors-allow-headers': 'X-Token',
        'cors-expose-headers': 'X-Total',
        'cors-max-age': '60',
        'allowlist-source-range': ELSEWHERE,
      }),
      nginxIngress('plain', ['/plain'], {
        'enable-cors': 'true',
        'cors-allow-origin': 'https://app.test',
        'cors-allow-credentials': 'false',
      }),
    );
    const granted = async (path: string, origin: string) => {
      const { status, headers } = await send(path, { method: 'OPTIONS', headers: { origin } });
      const own = Object.entries(headers).filter(([name]) => name.startsWith('access-control-'));
      return {
        status,
        ...Object.fromEntries(own.map(([name, value]) => [name.replace('access-control-', ''), value])),
      };
    };
    expect(await granted('/open', 'https://any.test')).toEqual({
      status: 200,
      'allow-origin': '*',
      'allow-methods': 'GET, PUT, POST, DELETE, PATCH, OPTIONS',
      'allow-headers': expect.stringContaining('Authorization'),
      'max-age': '1728000',
    });
    expect(await granted('/listed', 'https://eu.shop.test:8443')).toEqual({
      status: 200,
      'allow-origin': 'https://eu.shop.test:8443',
      'allow-credentials': 'true',
      'allow-methods': 'GET, PUT',
      'allow-headers': 'X-Token',
      'expose-headers': 'X-Total',
      'max-age': '60',
    });
    for (const origin of ['https://a.b.shop.test:8443', 'https://app.test.evil.test', 'https://appxtest', 'null']) {
      expect(await granted('/listed', origin), origin).toEqual({ status: 200 });
    }
    const plain = await granted('/plain', 'https://app.test');
    expect([plain['allow-origin'], plain['allow-credentials']]).toEqual(['https://app.test', undefined]);
  });
});
