import { describe, expect, test } from 'vitest';

import { Fault } from '../../../engine/rules/fault.js';
import { SECRET_UNREADABLE } from '../../../engine/rules/kubernetes/unreadable-secret.js';
import { startGateway } from '../../support/gateway.js';
import {
  gatewayProxy,
  ingress,
  ingressClass,
  keyPair,
  pluginConfig,
  routePolicy,
  secret,
  slice,
  tlsSecret,
  workload,
} from '../../support/ingress-manifests.js';
import { createWorld, HOST, MemoryCluster } from '../ingress/world.js';

const ALLOW = { 'allowlist-source-range': '10.0.0.0/8' };
const TLS = [{ hosts: [HOST], secretName: 'tls' }];
const at = (name: string, paths: string[], annotations = {}, rest = {}) =>
  ingress(name, { paths: paths.map((path) => ({ host: HOST, path })), annotations, ...rest });
const sentences = (plans) =>
  [
    ...new Set(
      plans
        .flatMap(({ effects = [] }) => effects)
        .map(({ subject, text, detail }) => [subject.replace(HOST, 'shop'), text, detail].filter(Boolean).join(' ')),
    ),
  ].sort();

/** Serves some manifests, and plans what `edit` does to the cluster. The cluster as it was is `stored`. */
async function planEdit(context, manifests, edit, { readsSecrets = true, request = {} } = {}) {
  const world = await createWorld(context);
  const { cluster, gateway } = world;
  const all = [
    cluster.find('GatewayProxy', 'main'),
    cluster.find('IngressClass', 'apisix'),
    workload('web', '192.0.2.1'),
    workload('api', '192.0.2.2'),
    tlsSecret('tls', keyPair(HOST)),
    ...(typeof manifests === 'function' ? manifests(gateway) : manifests),
  ];
  const stored = new MemoryCluster();
  stored.apply(...all);
  await world.sync(...all);
  await edit(cluster, world, stored);
  for (const each of readsSecrets ? [] : [cluster, stored]) {
    const get = each.get.bind(each);
    each.get = (resource, ref) =>
      resource.kind === 'Secret' ? Promise.reject(new Fault(SECRET_UNREADABLE)) : get(resource, ref);
  }
  gateway.clearRequests();
  const plans = await world.plan({ stored, withEffects: true, ...request });
  return { plans, gateway, changes: plans.flatMap(({ changes }) => changes), said: sentences(plans) };
}

const applying =
  (...manifests) =>
  (cluster) =>
    cluster.apply(...manifests);

describe('a plan says in the terms of a manifest', () => {
  const admin = at('admin', ['/admin'], ALLOW);
  test.for([
    ['that an annotation was dropped', [admin], [at('admin', ['/admin'])], ['shop/admin loses its allow list']],
    [
      'that an allow list now lets everyone in',
      [admin],
      [at('admin', ['/admin'], { 'allowlist-source-range': '10.0.0.0/8,0.0.0.0/0' })],
      ['shop/admin loses its allow list'],
    ],
    [
      'that an allow list changed, which is no loss',
      [admin],
      [at('admin', ['/admin'], { 'allowlist-source-range': '10.1.0.0/16' })],
      ['shop/admin changes its plugins.ip-restriction'],
    ],
    [
      'that a dropped path is still served by an open one',
      [at('admin', ['/admin', '/ops'], ALLOW), at('site', ['/'])],
      [at('admin', ['/ops'], ALLOW)],
      [`shop/admin falls to ${HOST}/`, 'shop/admin loses its allow list'],
    ],
    [
      'that a dropped path is gone, which leaves nothing open',
      [at('admin', ['/admin', '/ops'], ALLOW)],
      [at('admin', ['/ops'], ALLOW)],
      ['shop/admin is no longer served'],
    ],
    [
      'that a new open path cuts into a protected one',
      [admin],
      [at('new', ['/admin/users', '/administration'])],
      [
        'shop/admin/users is newly served',
        'shop/admin/users loses its allow list',
        'shop/administration is newly served',
      ],
    ],
    ['nothing of paths that only change places', [at('a', ['/a', '/b'], ALLOW)], [at('a', ['/b', '/a'], ALLOW)], []],
    [
      "that a policy's conditions are gone",
      [at('a', ['/a']), routePolicy('staff', ['a'], { vars: [['http_x_staff', '==', '1']] })],
      [routePolicy('staff', ['other'])],
      ['shop/a loses its conditions on requests'],
    ],
    [
      'that a host is left without TLS',
      [at('a', ['/'], {}, { tls: TLS })],
      [at('a', ['/'])],
      ['shop loses its certificate'],
    ],
    [
      'that a path has another backend',
      [at('a', ['/'])],
      [ingress('a', { paths: [{ host: HOST, service: 'api' }] })],
      ['shop/ goes to Service shop/api'],
    ],
    ['that a backend is empty', [at('a', ['/'])], [slice('web', [])], ['shop/ has no endpoint left']],
  ])('%s', async ([, before, after, expected], context) => {
    expect((await planEdit(context, before, applying(...after))).said).toEqual(expected);
  });

  test('that a renamed Ingress has left its allow list behind', async (context) => {
    const { said } = await planEdit(context, [admin], (cluster) => {
      cluster.remove('Ingress', 'admin');
      cluster.apply(at('renamed', ['/admin']));
    });
    expect(said).toEqual(['shop/admin loses its allow list']);
  });

  test('that a path leaves its allow list on the gateway that it moves from', async (context) => {
    const { urls, adminKey } = await startGateway({}, context);
    const other = [
      gatewayProxy('other', { endpoints: urls, adminKey }),
      ingressClass('other', { namespace: 'shop', name: 'other' }),
    ];
    const { said } = await planEdit(
      context,
      [admin, other],
      applying(at('admin', ['/admin'], {}, { className: 'other' })),
    );
    expect(said).toEqual(['shop/admin loses its allow list', 'shop/admin moves to another gateway']);
  });

  test('that a global plugin is gone', async (context) => {
    const proxy = ({ urls, adminKey }, plugins) => gatewayProxy('main', { endpoints: urls, adminKey }, { plugins });
    const { said } = await planEdit(
      context,
      (gateway) => [proxy(gateway, [{ name: 'key-auth', enabled: true }])],
      (cluster, { gateway }) => cluster.apply(proxy(gateway, [])),
    );
    expect(said).toEqual(['the whole gateway loses its login']);
  });
});

test('a relative plan leaves out what the cluster already differs by, and still sees a hidden value change', async (context) => {
  const csrf = (name, key) => at(name, [`/${name}`], { 'enable-csrf': 'true', 'csrf-key': key });
  const { changes } = await planEdit(
    context,
    [csrf('ours', 'one'), csrf('theirs', 'one')],
    (cluster, _, stored) => {
      stored.apply(csrf('ours', 'two'), csrf('theirs', 'two'));
      cluster.apply(csrf('ours', 'three'), csrf('theirs', 'two'));
    },
    { request: { relative: true } },
  );
  expect(changes).toMatchObject([
    { name: expect.stringContaining('ours'), fields: [{ path: 'plugins.csrf.key', secret: true }] },
  ]);
});

test("an annotation's value is shown, and one from a Secret or with a credential is not", async (context) => {
  const { changes } = await planEdit(
    context,
    [
      secret('origins', { allow_origins: 'https://hunter2.example.com' }),
      pluginConfig('cors', [
        { name: 'cors', secretRef: 'origins' },
        {
          name: 'fault-injection',
          config: { abort: { http_status: 403, vars: [[['http_x_token', '~=', 'hunter2']]] } },
        },
      ]),
      at('a', ['/'], { ...ALLOW, 'plugin-config-name': 'cors', 'rewrite-target': '/old' }),
    ],
    applying(
      at('a', ['/'], {
        'allowlist-source-range': '10.1.0.0/16',
        'rewrite-target': '/new',
        'enable-cors': 'true',
        'cors-allow-origin': 'https://shop.example.com',
        'auth-uri': 'http://user:hunter2@auth/',
        'enable-csrf': 'true',
        'csrf-key': 'hunter2',
      }),
    ),
  );
  expect(changes[0].fields).toEqual(
    expect.arrayContaining([
      { path: 'plugins.ip-restriction.whitelist', before: ['10.0.0.0/8'], after: ['10.1.0.0/16'] },
      { path: 'plugins.proxy-rewrite.uri', before: '/old', after: '/new' },
      { path: 'plugins.cors.allow_origins', secret: true },
    ]),
  );
  expect(JSON.stringify(changes)).not.toContain('hunter2');
});

describe('with no right to read Secrets', () => {
  const uses = { 'plugin-config-name': 'csrf' };
  const site = [
    secret('csrf', { key: 'hunter2' }),
    pluginConfig('csrf', [{ name: 'csrf', secretRef: 'csrf' }]),
    at('a', ['/'], { ...ALLOW, ...uses }, { tls: TLS }),
  ];
  const keyInSecret = ({ urls, adminKey }) => [
    secret('admin', { key: adminKey }),
    gatewayProxy('main', {
      endpoints: urls,
      auth: { adminKey: { valueFrom: { secretKeyRef: { name: 'admin', key: 'key' } } } },
    }),
    ...site,
  ];
  const opened = applying(at('a', ['/'], uses, { tls: TLS }));

  test('what is made from them is neither a change nor a problem', async (context) => {
    const { plans, changes } = await planEdit(context, site, applying(), { readsSecrets: false });
    expect([changes, plans.flatMap(({ problems }) => problems)]).toEqual([[], []]);
    expect(plans.at(-1).unknown).toEqual(SECRET_UNREADABLE);
  });

  test('a lost protection is still seen', async (context) => {
    expect((await planEdit(context, site, opened, { readsSecrets: false })).said).toEqual([
      'shop/ loses its allow list',
    ]);
  });

  test('also without the admin key, and the gateway is not called', async (context) => {
    const { said, changes, plans, gateway } = await planEdit(context, keyInSecret, opened, { readsSecrets: false });
    expect([said, changes.length, gateway.requests]).toEqual([['shop/ loses its allow list'], 1, []]);
    expect(plans[0].unknown.reason).toBe('GatewayAssumed');
  });
});

test('a relative plan takes a gateway that is down to hold what the cluster asks for', async (context) => {
  const { said, plans } = await planEdit(
    context,
    [at('a', ['/'], ALLOW)],
    async (cluster, { gateway }) => {
      cluster.apply(at('a', ['/']));
      await gateway.close();
    },
    { request: { relative: true } },
  );
  expect([said, plans[0].unknown.reason]).toEqual([['shop/ loses its allow list'], 'GatewayAssumed']);
});
