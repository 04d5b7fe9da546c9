import { setTimeout as sleep } from 'node:timers/promises';

import type { FaultOptions } from '../../../sandbox/apisix/faults.js';
import type { AzureFault } from '../../../sandbox/azure/faults.js';
import { FOREIGN_ID } from '../model/gateways.js';
import type { Random } from '../random.js';
import { GATEWAYS, SHOP } from '../world.js';
import { type Fault, midPass, type Occasion } from './fault.js';

function anyEndpoint({ scene, random }: Occasion) {
  return random.pick(scene.gateways[random.pick(GATEWAYS)].endpoints);
}

/** Strikes one or both endpoints of each gateway. */
function injecting(choose: (random: Random) => FaultOptions) {
  return async ({ scene, random, forMs }: Occasion) => {
    const endpoints = GATEWAYS.flatMap((name) => random.some(scene.gateways[name].endpoints, 1, 2));
    const faults = endpoints.map((endpoint) => endpoint.inject(choose(random)));
    await sleep(forMs);
    for (const fault of faults) await fault.release();
    return faults.reduce((sum, { hits }) => sum + hits, 0);
  };
}

async function editByHand(occasion: Occasion) {
  const { scene, random, forMs } = occasion;
  let edits = 0;
  for (let round = 0; round < 3; round++) {
    await sleep(forMs / 3);
    const endpoint = anyEndpoint(occasion);
    const kind = random.pick(['routes', 'routes', 'services', 'upstreams', 'ssls'] as const);
    const body = random.pick(endpoint.list(kind).filter(({ id }) => id !== FOREIGN_ID));
    if (!body) continue;
    edits++;
    scene.past.tampered.add(body.labels?.['k8s/name'] ?? body.name.slice(SHOP.length + 1).split('_')[0]);
    const damage = {
      routes: { plugins: {} },
      services: { hosts: ['wrong.example'] },
      upstreams: { nodes: [{ host: '10.9.9.9', port: 1, weight: 1 }] },
      ssls: { snis: ['wrong.example'] },
    };
    // APISIX would not let anyone delete a service or an upstream that is in use.
    if ((kind === 'routes' || kind === 'ssls') && random.chance(0.6)) endpoint.remove(kind, body.id);
    else endpoint.put(kind, { ...body, ...damage[kind] });
  }
  return edits;
}

export const GATEWAY_FAULTS: Fault[] = [
  {
    name: 'gateway-errors',
    strike: injecting((random) => ({
      // `echo` quotes the request and the admin key in its error.
      type: random.pick(['error', 'echo', 'lose-reply'] as const),
      status: random.pick([500, 503]),
      method: random.pick([undefined, 'PUT', 'DELETE']),
    })),
  },
  { name: 'gateway-hangs', strike: injecting((random) => ({ type: 'hang', method: random.pick([undefined, 'PUT']) })) },
  {
    name: 'gateway-write-late',
    // Past the 15 s that a request to a gateway may take.
    forMs: 19_000,
    needsSweep: true,
    strike: injecting(() => ({ type: 'hold', method: 'PUT', times: 1 })),
  },
  {
    name: 'gateway-endpoint-down',
    lane: 'gateway',
    async strike(occasion) {
      const endpoint = anyEndpoint(occasion);
      await midPass(occasion);
      await endpoint.down();
      await sleep(occasion.forMs);
      await endpoint.up();
      return 1;
    },
  },
  {
    name: 'gateway-restarted',
    lane: 'gateway',
    traffic: 'spared',
    async strike(occasion) {
      const instances = occasion.random.some(occasion.scene.gateways.standalone.endpoints, 1, 2);
      await midPass(occasion);
      return (await Promise.all(instances.map((instance) => instance.restart()))).length;
    },
  },
  { name: 'gateway-edited', needsSweep: true, strike: editByHand },
];

function inAzure(name: string, choose: (random: Random) => AzureFault): Fault {
  return {
    name,
    traffic: 'spared',
    async strike({ scene, random, forMs }) {
      const fault = scene.azure.faults.inject({ on: random.pick(['lookup', 'token']), ...choose(random) });
      // Answers are cached by credential, so with the old one no pass might ask Azure.
      await scene.rotatePassword();
      await sleep(forMs);
      fault.clear();
      return fault.hits;
    },
  };
}

export const AZURE_FAULTS = [
  inAzure('azure-throttles', () => ({ type: 'error', status: 429, retryAfterSeconds: 3 })),
  inAzure('azure-errors', (random) =>
    random.pick<AzureFault>([{ type: 'error', status: 500 }, { type: 'garbage', status: 502 }, { type: 'reset' }]),
  ),
  inAzure('azure-hangs', () => ({ type: 'hang' })),
];
