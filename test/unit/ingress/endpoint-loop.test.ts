import { EventEmitter } from 'node:events';

import { Registry } from 'prom-client';
import { describe, test, vi } from 'vitest';

import { EndpointLoops } from '../../../controllers/ingress/gateway/activities/endpoint-loops.js';
import { GatewayMetrics } from '../../../controllers/ingress/gateway/activities/metrics.js';
import { keyOf, refOf } from '../../../engine/rules/kubernetes/ref.js';
import { Caches } from '../../../controllers/ingress/watcher/caches.js';
import { triggerEndpointLoops } from '../../../controllers/ingress/watcher/endpoint-triggers.js';
import { gatewayProxy, ingress, service, slice, workload } from '../../support/ingress-manifests.js';
import { createWorld, HOST, PROXY } from './world.js';

const POD = '192.0.2.1';
const NEXT_POD = '192.0.2.2';
const STANDALONE = { mode: 'apisix-standalone' };

const until = (condition) => vi.waitUntil(condition, { timeout: 15_000, interval: 10 });

/** A served Ingress, and the real loops and triggers. No pass runs after the first, as when Temporal is down. */
async function following(context, options = {}, manifestsFor = () => []) {
  const world = await createWorld(context, options);
  const { cluster, gateway } = world;
  await world.sync(workload('web', POD), ingress('shop'), manifestsFor(gateway));

  const watches = new Map();
  const watch = (spec) => {
    watches.set(spec.resource.kind, { spec, store: cluster.cacheOf(spec) });
    return watches.get(spec.resource.kind).store;
  };
  const caches = new Caches(watch, world.context.settings, world.context.sources);
  const leases = Object.assign(new EventEmitter(), world.context.leases, { idle: async () => undefined });
  const stop = new AbortController();
  const wakes = [];
  const loops = new EndpointLoops({
    context: world.context,
    leases,
    metrics: new GatewayMetrics(new Registry()),
    usersOf: (proxy, services) => caches.usersOfServices(services).filter((key) => caches.proxyOf(key) === proxy),
    slicesOf: (name) => caches.slicesOf(name),
    wakeRun: (_proxy, wake) => wakes.push(wake),
    signal: stop.signal,
  });
  context.onTestFinished(() => (stop.abort(), loops.stopped()));
  let resync;
  triggerEndpointLoops({ onResync: (handler) => (resync = handler) }, caches, loops);

  // The loop starts on stale nodes, so that its first probe and check are known to be over once they are fresh.
  const apply = (...manifests) => {
    cluster.apply(...manifests);
    for (const { kind, metadata } of manifests) {
      const [{ spec, store }, object] = [watches.get(kind), cluster.find(kind, metadata.name)];
      store.put(refOf(object.metadata), 'uid', spec.keep(spec.resource.schema.parse(object))).forEach(spec.onChange);
    }
  };
  const remove = (kind, name) => {
    const [{ spec, store }, { metadata }] = [watches.get(kind), cluster.find(kind, name)];
    cluster.remove(kind, name);
    store.remove(keyOf(metadata)).forEach(spec.onChange);
  };
  const sendsTo = (pod, index = 0) =>
    until(() => gateway.endpoints[index].route({ host: HOST, path: '/' }).nodes?.[0]?.host === pod);
  apply(slice('web', ['192.0.2.100']));
  resync();
  await Promise.all(gateway.endpoints.map((_, index) => sendsTo('192.0.2.100', index)));
  return { ...world, loops, leases, wakes, resync, apply, remove, sendsTo };
}

/** The slices of an admin Service, one for each instance since their ports differ. */
const adminSlices = ({ urls }) =>
  urls.map((url, index) =>
    slice('admin', ['127.0.0.1'], {
      metadata: { name: `admin-${index}`, labels: { 'kubernetes.io/service-name': 'admin' } },
      ports: [{ name: 'http', port: Number(new URL(url).port) }],
    }),
  );
const behindService = (gateway) => [
  service('admin'),
  ...adminSlices(gateway),
  gatewayProxy('main', { ...STANDALONE, adminKey: gateway.adminKey, service: { name: 'admin', port: 80 } }),
];

describe.concurrent('the endpoint loop', { timeout: 30_000 }, () => {
  test('follows a backend that an unpublished edit no longer names', async (context) => {
    const { apply, sendsTo } = await following(context);
    apply(ingress('shop', { paths: [{ service: 'other' }] }), slice('web', [NEXT_POD]));
    await sendsTo(NEXT_POD);
    apply(slice('web', [POD]));
    await sendsTo(POD);
  });

  test('tells the run of an endpoint that is down, and gives it what it missed', async (context) => {
    const { apply, gateway, wakes, sendsTo } = await following(context);
    await gateway.endpoints[0].down();
    apply(slice('web', [NEXT_POD]));
    await until(() => wakes.some(({ scope }) => scope?.includes(`behind:${gateway.url}`)));
    await gateway.endpoints[0].up();
    await sendsTo(NEXT_POD);
  });

  test('repairs what a process wrote after it had lost the Lease', async (context) => {
    const { gateway, held, leases, sendsTo } = await following(context);
    const [{ id, nodes }] = gateway.list('upstreams');
    gateway.put('upstreams', { ...held('upstreams', id), nodes: [{ ...nodes[0], host: POD }] });
    leases.emit('lapse', PROXY);
    await sendsTo('192.0.2.100');
  });

  test.for([
    ['GatewayProxy', 'IngressClass'],
    ['IngressClass', 'GatewayProxy'],
  ])('goes on after the %s and then the %s are deleted, until no Ingress is left', async (kinds, context) => {
    const { apply, remove, resync, loops, sendsTo } = await following(context);
    for (const kind of kinds) remove(kind, kind === 'IngressClass' ? 'apisix' : 'main');
    apply(slice('web', [NEXT_POD]));
    await sendsTo(NEXT_POD);
    remove('Ingress', 'shop');
    resync();
    context.expect(loops.all()).toEqual([]);
  });

  test('fills the next pod of a standalone gateway whose proxy was deleted', async (context) => {
    const { apply, remove, cluster, gateway, sendsTo } = await following(context, STANDALONE, behindService);
    const reads = vi.spyOn(cluster, 'get');
    remove('EndpointSlice', 'admin-0');
    remove('GatewayProxy', 'main');
    await until(() => reads.mock.calls.some(([, { name }]) => name === 'admin'));
    await gateway.endpoints[0].restart();
    apply(...adminSlices(gateway));
    await sendsTo('192.0.2.100');
  });

  test('catches up an instance that was out of the admin Service for a while', async (context) => {
    const { apply, remove, gateway, sendsTo } = await following(
      context,
      { ...STANDALONE, endpoints: 2 },
      behindService,
    );
    remove('EndpointSlice', 'admin-1');
    apply(slice('web', [NEXT_POD]));
    await sendsTo(NEXT_POD);
    apply(adminSlices(gateway)[1]);
    await sendsTo(NEXT_POD, 1);
  });

  test('has one retry waiting for a write that fails, however many changes it has failed for', async (context) => {
    const { apply, gateway, loops, sendsTo } = await following(context);
    const fault = gateway.endpoints[0].inject({ type: 'error', status: 500, method: 'PUT', path: 'upstreams' });
    for (let change = 1; change <= 5; change++) {
      const { hits } = fault;
      apply(slice('web', [`192.0.2.${10 + change}`]));
      await until(() => fault.hits > hits);
    }
    const retries = [];
    const loop = loops.get(PROXY);
    const refresh = loop.refresh.bind(loop);
    loop.refresh = (...request) => (retries.push(Date.now()), refresh(...request));
    await until(() => retries.length >= 2);
    context.expect(retries[1] - retries[0]).toBeGreaterThan(900);
    fault.clear();
    await sendsTo('192.0.2.15');
  });
});
