import { setTimeout as sleep } from 'node:timers/promises';

import type { Service } from '../../../sandbox/service.js';
import { listRuns } from '../../support/histories.js';
import { searchTemporal } from '../leaks.js';
import { type Fault, midPass, type Occasion } from './fault.js';

/** Longer than the 10 s after which Temporal gives a silent worker's task to another. */
const PAST_TIMEOUT_MS = 13_000;

function replicaAs(role: string, { scene, random }: Occasion) {
  return random.pick(scene.replicas.filter((replica) => [role, 'all'].includes(replica.role)));
}

export async function killFor(service: Service, occasion: Occasion, downMs = occasion.forMs) {
  await midPass(occasion);
  await service.kill();
  await sleep(downMs);
  await service.start();
  return 1;
}

async function freeze(service: Service, occasion: Occasion) {
  await midPass(occasion);
  service.signal('SIGSTOP');
  await sleep(occasion.forMs);
  service.signal('SIGCONT');
  return 1;
}

export const PROCESS_FAULTS = ['worker', 'watcher'].flatMap((role): Fault[] => [
  {
    name: `${role}-killed`,
    lane: 'product',
    restartsProduct: true,
    strike: (occasion) => killFor(replicaAs(role, occasion), occasion, occasion.forMs / 2),
  },
  {
    name: `${role}-frozen`,
    lane: 'product',
    forMs: PAST_TIMEOUT_MS,
    needsSweep: true,
    strike: (occasion) => freeze(replicaAs(role, occasion), occasion),
  },
]);

export const TEMPORAL_FAULTS: Fault[] = [
  {
    name: 'temporal-away',
    lane: 'temporal',
    forMs: PAST_TIMEOUT_MS,
    strike: (occasion) => freeze(occasion.scene.stack.temporalServer, occasion),
  },
  {
    name: 'temporal-restarted',
    lane: 'temporal',
    strike: (occasion) => killFor(occasion.scene.stack.temporalServer, occasion),
  },
  {
    name: 'temporal-wiped',
    lane: 'temporal',
    needsSweep: true,
    async strike(occasion) {
      await midPass(occasion);
      searchTemporal(occasion.scene);
      await occasion.scene.stack.wipeTemporal();
      return 1;
    },
  },
  {
    name: 'runs-terminated',
    lane: 'temporal',
    needsSweep: true,
    async strike(occasion) {
      const { temporal } = occasion.scene;
      let terminated = 0;
      for (const end = Date.now() + occasion.forMs; Date.now() < end; await sleep(500)) {
        await midPass(occasion, 1000);
        const open = await listRuns(temporal, "ExecutionStatus='Running'").catch(() => []);
        const ends = open.map(({ workflowId }) => temporal.workflow.getHandle(workflowId).terminate('chaos'));
        terminated += (await Promise.allSettled(ends)).filter(({ status }) => status === 'fulfilled').length;
      }
      return terminated;
    },
  },
];
