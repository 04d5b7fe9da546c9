import { expect, test } from 'vitest';

import { apisixConsumer, apisixRoute, httpRule, to } from '../../support/apisix-manifests.js';
import { createRoutingWorld } from './routing-world.js';
import { HOST } from './world.js';

const rule = (name: string, service: string, fields = {}) => httpRule(name, { backends: [to(service)], ...fields });

test('each scope and operator of an expression selects the requests that it says', async (context) => {
  const { sync, reach } = await createRoutingWorld(context);
  const header = { scope: 'Header', name: 'X-Tier' };
  const cases = [
    [{ op: 'Equal', value: 'gold' }, 'gold', 'Gold'],
    [{ op: 'NotEqual', value: 'gold' }, 'free', 'gold'],
    [{ op: 'GreaterThan', value: '9' }, '10', '9'],
    [{ op: 'GreaterThanEqual', value: '9' }, '9', '8'],
    [{ op: 'LessThan', value: '10' }, '9', '10'],
    [{ op: 'LessThanEqual', value: '10' }, '10', '11'],
    [{ op: 'In', set: ['a', 'b'] }, 'b', 'c'],
    [{ op: 'NotIn', set: ['a', 'b'] }, 'c', 'b'],
    [{ op: 'RegexMatch', value: '^g' }, 'gold', 'Gold'],
    [{ op: 'RegexNotMatch', value: '^g' }, 'Gold', 'gold'],
    [{ op: 'RegexMatchCaseInsensitive', value: '^g' }, 'Gold', 'free'],
    [{ op: 'RegexNotMatchCaseInsensitive', value: '^g' }, 'free', 'Gold'],
  ] as const;
  const scoped = (name: string, subject, value: string) =>
    rule(name, 'b', { match: { paths: ['/scoped/*'], exprs: [{ subject, op: 'Equal', value }] } });
  await sync(
    apisixRoute('shop', {
      http: [
        ...cases.map(([expression]) =>
          rule(expression.op, 'a', { match: { exprs: [{ subject: header, ...expression }] } }),
        ),
        scoped('query', { scope: 'Query', name: 'v' }, '2'),
        scoped('cookie', { scope: 'Cookie', name: 'beta' }, 'yes'),
        scoped('path', { scope: 'Path' }, '/scoped/here'),
        scoped('variable', { scope: 'Variable', name: 'request_method' }, 'PUT'),
      ],
    }),
  );

  for (const [{ op }, taken, left] of cases) {
    const answers = await Promise.all([taken, left].map((tier) => reach(`/${op}`, HOST, { 'x-tier': tier })));
    expect(answers, op).toEqual(['a', 404]);
  }
  const answers = [
    reach('/scoped/?v=2'),
    reach('/scoped/', HOST, { cookie: 'beta=yes' }),
    reach('/scoped/here'),
    reach('/scoped/', HOST, {}, 'PUT'),
    reach('/scoped/?v=3'),
  ];
  expect(await Promise.all(answers)).toEqual(['b', 'b', 'b', 'b', 404]);
});

test('hosts, methods, addresses and priorities count as they are written', async (context) => {
  const { sync, reach } = await createRoutingWorld(context);
  const paths = ['/cart*'];
  const http = [
    rule('low', 'a', { match: { paths, hosts: ['*.example.com'] } }),
    rule('high', 'b', { priority: 1, match: { paths, hosts: ['*.example.com'], methods: ['POST'] } }),
    rule('office', 'c', { priority: 2, match: { paths, hosts: ['*.example.com'], remoteAddrs: ['198.51.100.0/24'] } }),
  ];
  await sync(apisixRoute('shop', { http }));
  const answers = [reach('/carts'), reach('/cart', 'deep.shop.example.com', {}, 'POST'), reach('/cart', 'example.org')];
  expect(await Promise.all(answers)).toEqual(['a', 'b', 404]);
});

test("a login admits its consumer's key, and refuses a request without one", async (context) => {
  const { sync, explain, reach } = await createRoutingWorld(context);
  await sync(
    apisixRoute('shop', {
      http: [rule('cart', 'a', { authentication: { enable: true, type: 'keyAuth', keyAuth: { header: 'x-key' } } })],
    }),
    apisixConsumer('ann', { authParameter: { keyAuth: { value: { key: 'of-ann' } } } }),
  );
  expect([(await explain('/cart')).status, await reach('/cart', HOST, { 'x-key': 'of-ann' })]).toEqual([401, 'a']);
});
