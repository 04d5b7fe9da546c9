import { beforeAll, describe, expect, test, type TestContext } from 'vitest';

import type { StandInOptions } from '../../../sandbox/apisix/stand-in.js';
import {
  apisixConsumer,
  apisixGlobalRule,
  apisixRoute,
  apisixTls,
  apisixUpstream,
  endpointOf,
  httpRule,
  pod,
  streamRule,
  to,
} from '../../support/apisix-manifests.js';
import { keyPair, secret, service, slice, tlsSecret, workload } from '../../support/ingress-manifests.js';
import { useSandbox } from '../../support/sandbox.js';
import { MODES, siteWithGateway, startController } from './site.js';

const sandbox = useSandbox({ crds: ['apisix'] });
const HOST = 'shop.example.com';
const PLURALS = ['apisixroutes', 'apisixupstreams', 'apisixtlses', 'apisixconsumers', 'apisixglobalrules'];
const SENSITIVE = 'sensitive-7f3a';

let evenkeel: Awaited<ReturnType<typeof startController>>;

// Evenkeel starts without the five CRDs, so every test here also proves that it picks them up.
beforeAll(async () => {
  await sandbox.kubectl('delete', 'crd', ...PLURALS.map((plural) => `${plural}.apisix.apache.org`));
  evenkeel = await startController(sandbox);
  await sandbox.installCrds('apisix');
});

async function openSite(context: TestContext, options: StandInOptions = {}) {
  const site = await siteWithGateway(sandbox, context, { stream: true, ...options });
  const { namespace } = site;
  context.onTestFinished(async () => {
    for (const plural of PLURALS) {
      await sandbox.cluster.request('DELETE', `/apis/apisix.apache.org/v2/namespaces/${namespace}/${plural}`);
    }
  });
  const inClass = (manifest) =>
    manifest.kind.startsWith('Apisix')
      ? { ...manifest, spec: { ...manifest.spec, ingressClassName: namespace } }
      : manifest;
  return {
    ...site,
    apply: (...manifests) => site.apply(manifests.flat().map(inClass)),
    /** The condition of an object's present generation, as `Reason: message`. */
    async accepted(kind: string, name: string) {
      const { metadata, status } = await site.get(kind, name);
      const [condition] = status?.conditions ?? [];
      return condition?.observedGeneration === metadata.generation ? `${condition.reason}: ${condition.message}` : '';
    },
    async cli(...args: string[]) {
      const { stdout, stderr } = await sandbox.evenkeel([...args, '-n', namespace]);
      return stdout + stderr;
    },
  };
}

describe.concurrent.for(MODES)('in mode %s', (mode) => {
  test('all five kinds are served, follow what they read, and leave nothing behind', async (context) => {
    const { expect } = context;
    const site = await openSite(context, { mode });
    const { gateway, namespace } = site;
    const plugins = [{ name: 'csrf', enable: true, config: { key: `${SENSITIVE}-csrf` } }];
    const objects = [
      apisixUpstream('web', { retries: 1 }),
      apisixRoute('shop', { http: [httpRule('cart', { plugins })], stream: [streamRule('db', 9100)] }),
      apisixTls('shop', { hosts: [HOST], secret: { name: 'tls', namespace } }),
      apisixConsumer('ann', { authParameter: { keyAuth: { secretRef: { name: 'ann' } } } }),
      apisixGlobalRule('metrics', { plugins: [{ name: 'prometheus', enable: true }] }),
    ];
    const secrets = (turn: string) => [
      tlsSecret('tls', keyPair(HOST, turn)),
      secret('ann', { key: `${SENSITIVE}-${turn}` }),
    ];
    await site.apply(workload('web', '192.0.2.1'), secrets('first'), objects);
    for (const { kind, metadata } of objects) {
      await expect.poll(() => site.accepted(kind, metadata.name)).toMatch(/^Accepted/);
    }
    expect([site.reach('/cart'), gateway.list('global_rules').length]).toEqual(['192.0.2.1', 1]);

    await site.apply(slice('web', ['192.0.2.2']), apisixUpstream('web', { retries: 2 }), secrets('second'));
    const current = { retries: 2, nodes: [{ host: '192.0.2.2', weight: 100 }] };
    await expect.poll(() => gateway.list('upstreams')).toMatchObject([current, current]);
    await expect.poll(() => gateway.certificate(HOST)?.cert).toBe(keyPair(HOST, 'second').cert);
    await expect
      .poll(() => gateway.list('consumers')[0].plugins)
      .toEqual({ 'key-auth': { key: `${SENSITIVE}-second` } });

    for (const { kind, metadata } of objects) await site.delete(kind, metadata.name);
    const kinds = ['routes', 'stream_routes', 'services', 'upstreams', 'ssls', 'consumers', 'global_rules'] as const;
    await expect.poll(() => kinds.flatMap((kind) => gateway.list(kind))).toEqual([]);
    await site.idle();
  });
});

describe.concurrent('operating', () => {
  test('a bad route says why, keeps its last good rules on current pods, and recovers', async (context) => {
    const { expect } = context;
    const site = await openSite(context);
    await site.apply(workload('web', '192.0.2.1'), apisixRoute('shop', { http: [httpRule('cart')] }));
    await expect.poll(() => site.accepted('ApisixRoute', 'shop')).toMatch(/^Accepted/);

    const guarded = (type: string) =>
      apisixRoute('shop', { http: [httpRule('cart', { authentication: { enable: true, type } })] });
    const inline = { hmacAuth: { value: { key_id: `${SENSITIVE}-id`, secret_key: `${SENSITIVE}-hmac` } } };
    await site.apply(
      guarded('keyauth'),
      apisixConsumer('bob', { authParameter: inline, plugins: [{ name: 'no-such-plugin', enable: true }] }),
      apisixRoute('other', { http: [httpRule('other')] }),
    );
    const cause = 'spec.http[0].authentication.type has the unknown value "keyauth"';
    await expect.poll(() => site.accepted('ApisixRoute', 'shop')).toBe(`InvalidSpec: ${cause}. Write keyAuth.`);
    await expect.poll(() => site.warnings('shop')).toContain(cause);
    await expect.poll(() => site.run('ApisixRoute', 'shop')).toBe('Blocked InvalidSpec');
    await expect.poll(() => site.accepted('ApisixConsumer', 'bob')).toMatch(/^SyncFailed: .*does not have this plugin/);
    await site.apply(slice('web', ['192.0.2.2']));
    await expect.poll(() => [site.reach('/cart'), site.reach('/other')]).toEqual(['192.0.2.2', '192.0.2.2']);
    const described = await site.cli('describe', 'ar/shop');
    for (const text of [cause, `Service ${site.namespace}/web`]) expect(described).toContain(text);

    await site.apply(guarded('keyAuth'));
    await site.delete('ApisixConsumer', 'bob');
    await expect.poll(() => site.gateway.route({ host: HOST, path: '/cart' }).plugins).toEqual({ 'key-auth': {} });
    await site.idle();
    expect(await site.cli('history', 'apisixroute/shop')).toMatch(/Converged .*ApisixRoute \S+\/shop changed/s);
  });

  test('a subset follows the labels of Pods, and a Service that appears joins the split', async (context) => {
    const { expect } = context;
    const site = await openSite(context);
    const endpoints = [endpointOf('one', '192.0.2.1'), endpointOf('two', '192.0.2.2')];
    await site.apply(
      { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } },
      [pod('one', { track: 'stable' }), pod('two', { track: 'canary' })],
      [service('web', { clusterIP: 'None' }), slice('web', [], { endpoints })],
      apisixUpstream('web', { subsets: [{ name: 'stable', labels: { track: 'stable' } }] }),
      apisixRoute('shop', { http: [httpRule('cart', { backends: [to('web', { subset: 'stable' }), to('next')] })] }),
    );
    await expect.poll(() => site.reach('/cart')).toBe('192.0.2.1');
    await expect.poll(() => site.warnings('shop')).toMatch(/BackendSkipped: spec.http\[0].backends\[1]/);
    await site.apply(pod('two', { track: 'stable' }));
    await expect.poll(() => site.reach('/cart')).toBe('192.0.2.1,192.0.2.2');
    await site.apply(workload('next', '192.0.2.3'));
    await expect.poll(() => JSON.stringify(site.gateway.list('services'))).toContain('traffic-split');
    await site.idle();
  });

  test("another namespace's Secret is used once its owner allows it", async (context) => {
    const { expect } = context;
    const [site, namespace] = await Promise.all([openSite(context), sandbox.createNamespace()]);
    const shared = (annotations = {}) => ({
      ...tlsSecret('tls', keyPair(HOST)),
      metadata: { name: 'tls', namespace, annotations },
    });
    await site.apply(shared(), apisixTls('shop', { hosts: [HOST], secret: { name: 'tls', namespace } }));
    await expect.poll(() => site.accepted('ApisixTls', 'shop')).toMatch(/^InvalidSpec: .*does not allow namespace/);
    expect(site.gateway.list('ssls')).toEqual([]);
    await site.apply(shared({ 'evenkeel.dev/allow-ingress-namespaces': site.namespace }));
    await expect.poll(() => site.gateway.certificate(HOST)?.cert).toBe(keyPair(HOST).cert);
    await site.idle();
  });

  test('a pause holds an edit, which plan shows without its credential, and the guard holds deletions', async (context) => {
    const { expect } = context;
    const site = await openSite(context);
    const consumer = (name: string, turn = 'old') =>
      apisixConsumer(name, { authParameter: { keyAuth: { value: { key: `${SENSITIVE}-${name}-${turn}` } } } });
    const keys = () =>
      site.gateway
        .list('consumers')
        .map(({ plugins }) => plugins['key-auth'].key.slice(-7))
        .sort();
    await site.annotate('GatewayProxy', 'main', { 'evenkeel.dev/max-deletions': '0' });
    await site.apply(consumer('ann'), consumer('bob'));
    await expect.poll(keys).toEqual(['ann-old', 'bob-old']);

    await site.cli('pause', 'ac/ann', '--reason', 'audit');
    await site.apply(consumer('ann', 'new'));
    await expect.poll(() => site.run('ApisixConsumer', 'ann')).toMatch(/^Paused/);
    const plan = await site.cli('plan', 'ac/ann');
    expect(plan).toContain(`${site.namespace}_ann`);
    expect(plan).not.toContain(SENSITIVE);
    expect(keys()).toEqual(['ann-old', 'bob-old']);
    await site.cli('resume', 'ac/ann');
    await expect.poll(keys).toEqual(['ann-new', 'bob-old']);

    await site.delete('ApisixConsumer', 'bob');
    await expect.poll(() => site.run('GatewayProxy', 'main')).toMatch(/DeletionsHeld/);
    expect(keys()).toEqual(['ann-new', 'bob-old']);
    await site.cli('approve', 'gatewayproxy/main', '--yes');
    await expect.poll(keys).toEqual(['ann-new']);
  });
});

test('no credential or key of the tests above is in Temporal, the log or an Event', async () => {
  const events = await sandbox.kubectl('get', 'events', '-A', '-o', 'json');
  const texts = [await sandbox.histories(), evenkeel.log(), events];
  for (const text of texts) expect(text).toMatch(/ApisixConsumer/i);
  const [, keyLine] = keyPair(HOST).key.split('\n');
  for (const value of [SENSITIVE, btoa(SENSITIVE).slice(0, 16), keyLine.slice(-24)]) {
    expect(texts.map((text) => text.includes(value))).toEqual([false, false, false]);
  }
});
