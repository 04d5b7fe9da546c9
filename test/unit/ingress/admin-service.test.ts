import { Agent } from 'node:http';
import { connect } from 'node:net';

import { describe, expect, test, type TestContext, vi } from 'vitest';

import { gatewayProxy, ingress, service, slice, workload } from '../../support/ingress-manifests.js';
import { createWorld, HOST } from './world.js';

const BACKEND = '192.0.2.1';
const store = [workload('web', BACKEND), ingress('store', { paths: [{ host: HOST }] })];
const adminService = (spec = {}) => service('admin', { ports: [{ name: 'admin', port: 9180 }], ...spec });

/**
 * Replaces the dialer of every HTTP agent until the test ends, so these tests cannot be concurrent. Each `host:port`
 * leads to the stand-in's endpoint at the same position, and any other fails before it is looked up or connected to.
 * Returns the addresses that were asked for.
 */
function dialLoopback(context: TestContext, addresses: string[], urls: string[]) {
  const dialled = new Set<string>();
  const dialer = vi.spyOn(Agent.prototype, 'createConnection').mockImplementation(({ host, port }) => {
    const address = `${host}:${port}`;
    dialled.add(address);
    const url = urls[addresses.indexOf(address)];
    if (!url) throw new Error(`nothing stands in for ${address}`);
    return connect(Number(new URL(url).port), '127.0.0.1');
  });
  context.onTestFinished(() => dialer.mockRestore());
  return dialled;
}

/** A gateway with an endpoint for each address, whose proxy names only the Service `admin`. */
async function behindService(context: TestContext, mode, addresses: string[]) {
  const world = await createWorld(context, { mode, endpoints: addresses.length });
  const { adminKey, urls, endpoints } = world.gateway;
  world.cluster.apply(gatewayProxy('main', { mode, adminKey, service: { name: 'admin', port: 9180 } }));
  return {
    sync: world.sync,
    dialled: dialLoopback(context, addresses, urls),
    /** Where each endpoint would send a request, or the status that it would answer with. */
    answers: () =>
      endpoints.map((endpoint) => {
        const { status, nodes } = endpoint.route({ host: HOST, path: '/' });
        return status === 200 ? nodes[0].host : status;
      }),
  };
}

describe('a gateway that its proxy names by Service', () => {
  const pod = (address: string, conditions = {}) => ({ addresses: [address], conditions });
  const pods = (...endpoints) => slice('admin', [], { ports: [{ name: 'admin', port: 19180 }], endpoints });

  test("is filled at the Service's DNS name in Admin API mode, and no pod is dialled", async (context) => {
    const { sync, dialled, answers } = await behindService(context, 'apisix', ['admin.shop.svc:9180']);
    expect(await sync(store, adminService(), pods(pod('198.51.100.1')))).toMatchObject({ outages: [] });
    expect(answers()).toEqual([BACKEND]);
    expect([...dialled]).toEqual(['admin.shop.svc:9180']);
  });

  test('is filled at the external name of an ExternalName Service', async (context) => {
    const { sync, answers } = await behindService(context, 'apisix', ['gateway.example.net:9180']);
    await sync(store, adminService({ type: 'ExternalName', externalName: 'gateway.example.net' }));
    expect(answers()).toEqual([BACKEND]);
  });

  test('is filled pod by pod in standalone mode, ready or not, unless the pod is terminating', async (context) => {
    const addresses = ['198.51.100.1:19180', '198.51.100.2:19180', '198.51.100.3:19180', '2001:db8::4:19180'];
    const { sync, dialled, answers } = await behindService(context, 'apisix-standalone', addresses);
    const first = [
      pod('198.51.100.1', { ready: true }),
      pod('198.51.100.2', { ready: false }),
      pod('198.51.100.3', { ready: false, terminating: true }),
    ];
    expect(await sync(store, adminService(), pods(...first))).toMatchObject({ outages: [] });
    expect(answers()).toEqual([BACKEND, BACKEND, 404, 404]);
    expect([...dialled].sort()).toEqual(addresses.slice(0, 2));

    const later = pods(pod('2001:db8::4', { ready: false }));
    await sync({ ...later, addressType: 'IPv6', metadata: { ...later.metadata, name: 'admin-v6' } });
    expect(answers()).toEqual([BACKEND, BACKEND, 404, BACKEND]);
  });
});
