import { randomUUID } from 'node:crypto';

import { describe, expect, test, type TestContext } from 'vitest';

import {
  gatewayProxy,
  ingress,
  keyPair,
  pluginConfig,
  slice,
  tlsSecret,
  trafficPolicy,
  workload,
} from '../../support/ingress-manifests.js';
import { borrowRealGateway } from '../../support/real-gateway.js';
import { admin } from '../apisix-stand-in/admin-client.js';
import { createWorld, HOST, MODES, type WorldOptions } from './world.js';

const MIB = 1024 * 1024;
const mode = 'apisix-standalone';
const web = workload('web', '192.0.2.1');
const at = (name, annotations = {}) => ingress(name, { paths: [{ path: `/${name}` }], annotations });

/** An Ingress whose routes each carry this plugin. */
function withPlugin(name: string, plugin: string, config: object, routes = 1) {
  const paths = Array.from({ length: routes }, (_, index) => ({ path: `/${name}${index || ''}` }));
  return [
    pluginConfig(name, [{ name: plugin, config }]),
    ingress(name, { paths, annotations: { 'plugin-config-name': name } }),
  ];
}

/** An Ingress that adds about this much to a document, in routes of 50 KiB. */
const weighing = (name: string, mebibytes: number) =>
  withPlugin(name, 'echo', { body: 'x'.repeat(50 * 1024 - 1000) }, Math.round((mebibytes * 1024) / 50));

/**
 * A world whose gateway is seen only through its admin address, so that it can be the real one at `APISIX_URL` if
 * that runs in this mode. No traffic is sent.
 */
async function createStorageWorld(context: TestContext, options: WorldOptions) {
  const { gateway, ...world } = await createWorld(context, { logLimit: 0, ...options });
  const borrowed = await borrowRealGateway(context);
  const real = borrowed?.mode === gateway.mode ? borrowed : undefined;
  const { url, adminKey } = real ?? gateway;
  const proxy = (spec?: object) => gatewayProxy('main', { mode: gateway.mode, endpoints: [url], adminKey }, spec);
  world.cluster.apply(proxy());
  const send = async (method: string, path: string, body?: object) =>
    (await admin({ url }, method, path, body, { headers: { 'x-api-key': adminKey, 'x-digest': randomUUID() } })).body;
  /** The Ingresses that have routes in a standalone document, each with how many. */
  const routeCounts = async () => {
    const counts = {};
    for (const { labels } of (await send('GET', 'configs')).routes)
      counts[labels['k8s/name']] = (counts[labels['k8s/name']] ?? 0) + 1;
    return counts;
  };
  return { ...world, proxy, send, routeCounts };
}

/** The Ingresses that were told that the document has no room for them, by the route or plugin config named. */
const blamed = ({ faults }) =>
  faults.map(
    ({ problem: { message } }) =>
      /(?:shop_|ApisixPluginConfig\W+(?:shop\/)?)([a-z]+).* has no room/.exec(message)?.[1] ?? message,
  );
const QUIET = { changes: [], outages: [], faults: [] };

describe.for(['3.13.0', '3.16.0', '3.18.0'])('what the Admin API of %s encrypts or fills in', (version) => {
  test('a certificate is written once, and again when it is renewed', async (context) => {
    const { sync, send } = await createStorageWorld(context, { version });
    await sync(web, tlsSecret('tls', keyPair(HOST)), ingress('shop', { tls: [{ secretName: 'tls' }] }));
    expect(await sync()).toMatchObject(QUIET);
    const renewed = keyPair(HOST, 'www.example.com');
    await sync(tlsSecret('tls', renewed));
    expect((await send('GET', 'ssls')).list.map(({ value }) => value.cert.trim())).toEqual([renewed.cert.trim()]);
  });

  test('plugins, health checks and global rules are written once', async (context) => {
    const { sync, proxy } = await createStorageWorld(context, { version });
    const annotations = {
      'enable-cors': 'true',
      'enable-csrf': 'true',
      'csrf-key': 'secret',
      'auth-type': 'keyAuth',
      'auth-uri': 'http://auth.example.com',
      'allowlist-source-range': '10.0.0.0/8',
      'http-allow-methods': 'GET',
      'http-to-https': 'true',
      'rewrite-target': '/',
      'enable-response-rewrite': 'true',
      'response-rewrite-body': 'text',
    };
    const first = await sync(
      proxy({ plugins: [{ name: 'limit-count', enabled: true, config: { count: 1, time_window: 1 } }] }),
      workload('web'),
      trafficPolicy('check', ['web'], { healthCheck: { active: {}, passive: {} } }),
      at('shop', annotations),
    );
    expect(first).toMatchObject({ outages: [], faults: [], problems: [] });
    expect(await sync()).toMatchObject(QUIET);
  });

  test('plugin metadata is written once, and again when only its secret field changes', async (context) => {
    const { sync, send, cluster, proxy } = await createStorageWorld(context, { version });
    await sync(proxy({ pluginMetadata: { 'azure-functions': { master_apikey: 'first' } } }));
    expect(await sync()).toMatchObject(QUIET);
    cluster.find('GatewayProxy', 'main').spec.pluginMetadata['azure-functions'].master_apikey = 'second';
    await sync();
    expect((await send('GET', 'plugin_metadata/azure-functions')).value.master_apikey).toBe('second');
  });
});

describe('values that the gateway does not return as they were sent', () => {
  test.for(MODES)('null, an empty list and a long number are written once, in mode %s', async (mode, context) => {
    const { sync } = await createStorageWorld(context, { mode });
    const config = { uri: 'http://auth.example.com', client_headers: [], note: null, ratio: 1 / 3, serial: 2 ** 52 };
    expect(await sync(web, withPlugin('odd', 'forward-auth', config))).toMatchObject({ outages: [], faults: [] });
    expect(await sync(at('other'))).toMatchObject({ outages: [], faults: [] });
    expect(await sync()).toMatchObject(QUIET);
  });

  test("what is read back from a standalone instance needs no write, and someone else's null stays null", async (context) => {
    const { sync, gateway } = await createWorld(context, { mode });
    const config = { uri: 'http://auth.example.com', client_headers: [], note: null, ratio: 1 / 3 };
    await sync(web, withPlugin('odd', 'forward-auth', config));
    const theirs = {
      id: 'theirs',
      uri: '/theirs',
      vars: [['arg_debug', '==', null]],
      upstream: { nodes: { '192.0.2.9:80': 1 } },
    };
    gateway.put('routes', theirs);
    expect(await sync()).toMatchObject(QUIET);
    expect(await sync(at('other'))).toMatchObject({ outages: [], faults: [] });
    expect(gateway.get('routes', 'theirs')).toEqual(theirs);
  });

  test('the text that stands for null is refused to its own Ingress alone', async (context) => {
    const { sync, routeCounts } = await createStorageWorld(context, { mode });
    const { faults } = await sync(web, withPlugin('odd', 'echo', { body: 'userdata: NULL' }), at('other'));
    expect([faults.length, await routeCounts()]).toEqual([1, { other: 1 }]);
    expect(faults[0].problem.message).toContain('does not tell from null');
  });
});

describe("a standalone instance's store", () => {
  const incumbents = [weighing('one', 3.5), weighing('two', 3.5)];

  test('an Ingress that outgrows it keeps its last good routes, and everyone follows their endpoints', async (context) => {
    const { sync, send, routeCounts } = await createStorageWorld(context, { mode });
    await sync(web, at('big'), incumbents);
    const result = await sync(weighing('big', 3.5), at('new'), slice('web', ['192.0.2.2']));
    expect([blamed(result), result.outages]).toEqual([['big'], []]);
    expect(await routeCounts()).toEqual({ big: 1, one: 72, two: 72, new: 1 });
    const { upstreams } = await send('GET', 'configs');
    expect(new Set(upstreams.map(({ nodes }) => nodes[0].host))).toEqual(new Set(['192.0.2.2']));
  });

  test('one that would just fill it is refused, and not the small one that comes next', async (context) => {
    const { sync, routeCounts } = await createStorageWorld(context, { mode });
    await sync(web, incumbents);
    expect(blamed(await sync(weighing('big', 2.8)))).toEqual(['big']);
    expect(blamed(await sync(weighing('big', 1.5), at('next')))).toEqual([]);
    expect(Object.keys(await routeCounts()).sort()).toEqual(['big', 'next', 'one', 'two']);
  });

  /** A store of 1 MiB, and a gateway that knows it. */
  const small = { mode, documentCapacity: MIB - 18_000, settings: { standaloneStoreMiB: 1 } } as const;
  const statuses = (gateway) => gateway.writes().map(({ status }) => status);

  test('when it is too full for a new Ingress, it still has room for new pods, and is never erased', async (context) => {
    const { sync, gateway, reach } = await createWorld(context, small);
    await sync(
      web,
      workload('api', '192.0.2.1'),
      ingress('api', { paths: [{ path: '/api', service: 'api' }] }),
      weighing('big', 0.8),
    );
    const pods = Array.from({ length: 200 }, (_, index) => `198.51.100.${index}`);
    const result = await sync(at('new'), slice('api', pods));
    expect([blamed(result), reach('/api').split(',').length, statuses(gateway)]).toEqual([['new'], 200, [202, 202]]);
  });

  test("a restarted instance is refilled in one document, with a peer's last good routes of the offender", async (context) => {
    const { sync, gateway } = await createWorld(context, { ...small, endpoints: 2 });
    await sync(web, at('big'), weighing('medium', 0.4), at('other'));
    await sync(weighing('big', 0.7));
    const [peer, restarted] = gateway.endpoints;
    await restarted.restart();
    gateway.clearRequests();
    expect(blamed(await sync())).toEqual(['big']);
    const uris = (instance) =>
      instance
        .list('routes')
        .flatMap((route) => route.uris)
        .sort();
    expect([uris(restarted), statuses(gateway)]).toEqual([uris(peer), [500, 202]]);
    expect(uris(peer)).toContain('/big');
  });

  test('a first document that is far too large is never sent', async (context) => {
    const { sync, gateway, reach } = await createWorld(context, small);
    const result = await sync(web, weighing('big', 3.5), at('other'));
    expect([blamed(result), statuses(gateway), reach('/other')]).toEqual([['big'], [202], '192.0.2.1']);
  });

  test('if it is smaller than stated, the erased document is put back whole', async (context) => {
    const { sync, gateway, reach } = await createWorld(context, { ...small, settings: {} });
    await sync(web, at('big'));
    gateway.put('routes', { id: 'theirs', uri: '/theirs', plugins: {} });
    expect(blamed(await sync(weighing('big', 2), at('new')))).toEqual(['big']);
    expect([gateway.list('routes').length, reach('/big'), reach('/new')]).toEqual([3, '192.0.2.1', '192.0.2.1']);
  });

  test('if it is larger than stated, what it took once is still served and may grow', async (context) => {
    const { sync } = await createWorld(context, { ...small, documentCapacity: undefined });
    expect([blamed(await sync(web, weighing('big', 2))), blamed(await sync(weighing('big', 3)))]).toEqual([[], []]);
  });
});

describe('a standalone document that we wrote', () => {
  const methods = (gateway) => gateway.requests.splice(0).map(({ method }) => method);

  test('is not downloaded again until someone else changes it', async (context) => {
    const { sync, gateway } = await createWorld(context, { mode });
    await sync(web, at('one'));
    gateway.clearRequests();
    await sync(slice('web', ['192.0.2.2']));
    expect(methods(gateway)).toEqual(['HEAD', 'PUT']);

    gateway.remove('routes', gateway.list('routes')[0].id);
    await sync();
    expect(gateway.list('routes')).toHaveLength(1);
  });
});
