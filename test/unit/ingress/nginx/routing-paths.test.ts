import { describe, expect, test } from 'vitest';

import { HOST, nginxIngress } from '../../../support/nginx-manifests.js';
import { hasRealGateway } from '../../../support/real-gateway.js';
import { createRealSite, hasRealTls, TLS } from './real-site.js';

const specific = (path: string, service = 'a') => ({ path, service, type: 'ImplementationSpecific' as const });

describe.skipIf(!hasRealGateway)('paths on a real APISIX', () => {
  test('each path type matches what it does in nginx', async (context) => {
    const { sync, expectReach } = await createRealSite(context);
    await sync(
      nginxIngress('shop', [
        '/cart',
        { path: '/help', type: 'Exact', service: 'b' },
        specific('/img', 'c'),
        specific('/star*x', 'b'),
        specific('/docs/', 'b'),
        { path: '/blog/', service: 'c' },
        specific('/both/', 'b'),
        { path: '/both', type: 'Exact' },
      ]),
    );
    await expectReach({
      '/cart': 'a',
      '/cart/1': 'a',
      '/cartoon': 404,
      '/CART': 404,
      '/help': 'b',
      '/help/': 404,
      '/images': 404,
      '/imgur': 'c',
      '/star*xy': 'b',
      '/starrx': 404,
      '/docs/a': 'b',
      '/docs?q=1': `301 http://${HOST}/docs/?q=1`,
      '/blog': `301 http://${HOST}/blog/`,
      '/both': 'a',
    });
  });

  test('use-regex makes every path of the host a pattern, and the longest wins', async (context) => {
    const { sync, expectReach } = await createRealSite(context);
    await sync(
      nginxIngress('plain', ['/cart', { path: '/help', type: 'Exact' }, specific('/item/123')]),
      nginxIngress('patterns', [specific('/item/[0-9]{3}', 'b'), specific('/car.', 'c'), specific('/zar.', 'c')], {
        'use-regex': 'True',
      }),
    );
    await expectReach({
      '/HELPER': 'a',
      '/item/123': 'b',
      '/item/12': 404,
      '/cart/1': 'a',
      '/cartoon': 'a',
      '/cars': 'c',
      '/x/cart': 404,
    });
  });

  test('a plain Prefix in regex mode also enters with a final slash', async (context) => {
    const { sync, expectReach } = await createRealSite(context);
    await sync(
      nginxIngress('plain', ['/a']),
      nginxIngress('patterns', [specific('/[az]', 'b'), specific('/..', 'c')], { 'use-regex': 'true' }),
    );
    await expectReach({ '/a/1': 'b' });
    await sync(nginxIngress('patterns', [specific('/..', 'c')], { 'use-regex': 'true' }));
    await expectReach({ '/a/1': 'a', '/ab': 'c', '/a': 'a' });
  });

  test('a known host never falls through to a wildcard or to no host', async (context) => {
    const { sync, expectReach } = await createRealSite(context);
    await sync(
      nginxIngress('shop', ['/cart']),
      nginxIngress('blog', [{ host: 'blog.example.com', path: '/posts' }], {}, { defaultBackend: 'b' }),
      nginxIngress('wildcard', [{ host: '*.example.com', path: '/w', service: 'b' }]),
      nginxIngress('rest', [], {}, { defaultBackend: 'c' }),
    );
    await expectReach({
      '/w': 404,
      'http://blog.example.com/other': 'b',
      'http://any.example.com/w': 'b',
      'http://any.example.com/other': 404,
      'http://two.labels.example.com/w': 'c',
      'http://example.org/': 'c',
    });
  });

  test('rewrite-target replaces the whole path, keeps the query, and sets x-forwarded-prefix', async (context) => {
    const { sync, send, expectReach } = await createRealSite(context);
    await sync(
      nginxIngress('groups', [specific('/api(/|$)(.*)')], {
        'rewrite-target': '/v2/$2$7',
        'x-forwarded-prefix': '/api',
      }),
      nginxIngress('whole', ['/old'], { 'rewrite-target': '/$service_name' }),
      nginxIngress('same', ['/same'], { 'rewrite-target': '/same', 'x-forwarded-prefix': '/same' }),
      nginxIngress('away', [specific('/moved/(.*)')], { 'rewrite-target': 'https://new.example.com/$1' }),
      nginxIngress('host', ['/secure'], { 'rewrite-target': 'https://$host/in' }),
    );
    const seen = async (path: string) => (await send(path)).seen;
    expect(await seen('/API/a%20b?x=1')).toMatchObject({
      url: '/v2/a%20b?x=1',
      headers: { 'x-forwarded-prefix': '/api' },
    });
    expect((await seen('/api'))?.url).toBe('/v2/');
    expect((await seen('/old/page?x=1'))?.url).toBe('/a?x=1');
    expect((await seen('/same/page'))?.url).toBe('/same/page');
    expect((await seen('/same/page'))?.headers).not.toHaveProperty('x-forwarded-prefix');
    await expectReach({
      '/moved/a%20b?x=1': '302 https://new.example.com/a%20b?x=1',
      '/secure/x': `302 https://${HOST}/in`,
    });
  });

  test('redirect annotations answer with their URL and code, and the temporal one wins', async (context) => {
    const { sync, expectReach } = await createRealSite(context);
    const to = 'https://new.example.com';
    await sync(
      nginxIngress('one', ['/one'], { 'permanent-redirect': to, 'app-root': '/start' }),
      nginxIngress('two', ['/two'], { 'permanent-redirect': `${to}$request_uri`, 'permanent-redirect-code': '308' }),
      nginxIngress('three', ['/three'], { 'permanent-redirect': to, 'temporal-redirect': `${to}/now` }),
      nginxIngress('four', ['/four'], { 'temporal-redirect': to, 'temporal-redirect-code': '307' }),
      nginxIngress('five', ['/five'], { 'permanent-redirect': '/here', 'permanent-redirect-code': '200' }),
      nginxIngress('six', ['/six'], { 'permanent-redirect': '/here', 'relative-redirects': 'true' }),
    );
    await expectReach({
      '/one/x?y': `301 ${to}`,
      '/two/a%2Fb?y': `308 ${to}/two/a%2Fb?y`,
      '/three': `302 ${to}/now`,
      '/four': `307 ${to}`,
      '/five': `301 http://${HOST}/here`,
      '/six': '301 /here',
      '/': `302 http://${HOST}/start`,
      // nginx gives a host's other requests the annotations of its first Ingress.
      '/other': `301 ${to}`,
    });
  });

  test('server-alias and from-to-www-redirect add names that no rule has', async (context) => {
    const { sync, expectReach } = await createRealSite(context);
    await sync(
      nginxIngress('shop', ['/cart'], { 'server-alias': 'store.test, taken.test', 'from-to-www-redirect': 'true' }),
      nginxIngress('more', [{ path: '/more', service: 'b' }]),
      nginxIngress('taken', [{ host: 'taken.test', service: 'c' }]),
      nginxIngress('www', [{ host: 'www.blog.test' }], { 'from-to-www-redirect': 'true' }),
    );
    await expectReach({
      'http://store.test/cart': 'a',
      'http://store.test/more': 'b',
      'http://store.test/other': 404,
      'http://taken.test/cart': 'c',
      [`http://www.${HOST}/cart?x=1`]: `308 http://${HOST}/cart?x=1`,
      'http://blog.test/a': '308 http://www.blog.test/a',
    });
  });

  test.skipIf(!hasRealTls)('a host with TLS redirects HTTP for all its Ingresses, and sends HSTS', async (context) => {
    const { sync, send, expectReach } = await createRealSite(context);
    await sync(
      nginxIngress(
        'shop',
        ['/cart'],
        { 'from-to-www-redirect': 'true', 'preserve-trailing-slash': 'true' },
        { tls: TLS },
      ),
      nginxIngress('sibling', ['/help']),
      nginxIngress('open', ['/open'], { 'ssl-redirect': 'false' }),
      nginxIngress('solver', [specific('/.well-known/acme-challenge/t0k-en', 'b')]),
      nginxIngress('forced', [{ host: 'forced.test' }], { 'force-ssl-redirect': 'true' }),
    );
    await expectReach({
      '/cart/a%2Fb/?x=1': `308 https://${HOST}/cart/a%2Fb/?x=1`,
      '/help': `308 https://${HOST}/help`,
      '/none': `308 https://${HOST}/none`,
      '/open': 'a',
      '/.well-known/acme-challenge/t0k-en': 'b',
      'http://forced.test/': '308 https://forced.test/',
      [`https://${HOST}/help`]: 'a',
      [`https://${HOST}/none`]: 404,
      [`https://www.${HOST}/cart`]: `308 https://${HOST}/cart`,
    });
    const hsts = async (target: string) => (await send(target)).headers['strict-transport-security'];
    expect(await hsts(`https://${HOST}/cart`)).toBe('max-age=31536000; includeSubDomains');
    expect(await hsts('/open')).toBeUndefined();
  });

  test('a blocked path answers 503, and does not fall to the open path beside it', async (context) => {
    const { sync, expectReach } = await createRealSite(context);
    await sync(nginxIngress('shop'), nginxIngress('admin', ['/admin']), nginxIngress('blog', [{ host: 'blog.test' }]));
    await expectReach({ '/admin': 'a' });
    await sync(
      nginxIngress('admin', ['/admin'], { 'enable-modsecurity': 'true' }),
      nginxIngress('extra', [{ host: 'blog.test', path: '/x' }], { 'server-snippet': 'deny all;' }),
    );
    await expectReach({ '/admin/users': 503, '/cart': 'a', 'http://blog.test/': 503, 'http://blog.test/x': 503 });
  });

  test('a pattern that only the gateway finds broken answers 503, and one that it compiles is served', async (context) => {
    const { sync, expectReach } = await createRealSite(context);
    const patterns = ['/escape/\\y?', '/behind(?<=a+)?', '/named/(?<id>\\d+)'].map((path) => specific(path, 'b'));
    await sync(nginxIngress('shop'), nginxIngress('patterns', patterns, { 'use-regex': 'true' }));
    await expectReach({ '/escape/x': 503, '/behind/x': 503, '/named/1': 'b', '/named/x': 'a', '/other': 'a' });
  });

  test("another namespace's pattern leaves an incumbent its path", async (context) => {
    const { sync, expectReach } = await createRealSite(context);
    await sync(nginxIngress('shop', ['/cart']));
    // The newcomer has no pods, so what it takes gets 503.
    const patterns = [specific('/(cart|other).*'), specific('/CART'), specific('/cart/new')];
    const metadata = { creationTimestamp: '1960-01-01T00:00:00Z' };
    await sync(nginxIngress('late', patterns, { 'use-regex': 'true' }, { namespace: 'late', metadata }));
    await expectReach({ '/cart': 'a', '/cart/1': 'a', '/other': 503, '/cart/new': 503 });
  });
});
