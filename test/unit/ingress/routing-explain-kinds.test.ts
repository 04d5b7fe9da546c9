import { expect, test } from 'vitest';

import { apisixConsumer, apisixGlobalRule, apisixRoute, httpRule, to } from '../../support/apisix-manifests.js';
import { createRoutingWorld } from './routing-world.js';
import { HOST } from './world.js';

const rule = (name: string, match = {}, fields = {}) =>
  httpRule(name, { match: { hosts: [HOST], paths: ['/*'], ...match }, backends: [to('a')], ...fields });
const missesOf = ({ nearMisses }) => nearMisses.map(({ route, why }) => [route?.name, why]);

test("an ApisixRoute's conditions choose its rule, and the rules that lost say why", async (context) => {
  const { sync, explain } = await createRoutingWorld(context);
  const exprs = [{ subject: { scope: 'Header', name: 'X-Tier' }, op: 'In', set: ['gold'] }];
  const http = [
    rule('office', { remoteAddrs: ['10.0.0.0/8'] }, { priority: 2 }),
    rule('gold', { exprs }, { priority: 1, backends: [to('b', { weight: 3 }), to('c', { weight: 1 })] }),
    rule('rest'),
  ];
  await sync(apisixRoute('store', { http }));

  const usual = await explain('/');
  expect(usual).toMatchObject({ status: 200, object: { kind: 'ApisixRoute' }, backend: { service: 'shop/a' } });
  expect(missesOf(usual)).toEqual([
    ['shop_store_office', 'it takes only other client addresses'],
    ['shop_store_gold', 'the request fails its condition ["http_x_tier","in","(secret)"]'],
  ]);
  expect((await explain('/', { headers: { 'x-tier': 'gold' } })).split).toMatchObject([
    { service: 'shop/b', share: 0.75 },
    { service: 'shop/c', share: 0.25 },
  ]);
});

test('it cannot tell what a filter_func does, and names an ApisixRoute that never reached the gateway', async (context) => {
  const { sync, explain } = await createRoutingWorld(context);
  await sync(
    apisixRoute('coded', { http: [rule('all', { filter_func: 'function(vars) return true end' })] }),
    apisixRoute('broken', { http: [rule('all', { paths: ['/other'] }, { plugin_config_name: 'gone' })] }),
  );
  expect(await explain('/')).toMatchObject({
    status: null,
    unknown: [expect.stringContaining('filter_func')],
    nearMisses: [{ object: { kind: 'ApisixRoute', name: 'broken' }, route: null }],
  });
});

test("a consumer's key admits a request, and a global rule is applied first", async (context) => {
  const { sync, explain } = await createRoutingWorld(context);
  await sync(
    apisixRoute('store', { http: [rule('all', {}, { authentication: { enable: true, type: 'keyAuth' } })] }),
    apisixConsumer('ann', { authParameter: { keyAuth: { value: { key: 'marker' } } } }),
    apisixGlobalRule('old', { plugins: [{ name: 'uri-blocker', enable: true, config: { block_rules: ['^/old'] } }] }),
  );
  const admitted = await explain('/', { headers: { apikey: 'marker' } });
  expect(admitted).toMatchObject({ status: 200, plugins: [{ isGlobal: true }, { says: 'admits consumer shop_ann' }] });
  expect(JSON.stringify(admitted)).not.toContain('marker');
  expect([(await explain('/')).status, (await explain('/old')).status]).toEqual([401, 403]);
});
