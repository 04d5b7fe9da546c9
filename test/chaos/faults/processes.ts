import { setTimeout as sleep } from 'node:timers/promises';

import type { Service } from '../../../sandbox/service.js';
import { type Fault, midPass, type Occasion } from './fault.js';

/** Longer than the 10 s after which Temporal gives a silent worker's task to another. */
export const PAST_TIMEOUT_MS = 13_000;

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
  thaw(service);
  return 1;
}

/** Node may end a process that was frozen inside workflow code. Only that end is excused, and Kubernetes restarts it. */
export function thaw(service: Service) {
  const before = service.log().length;
  service.signal('SIGCONT');
  void service.exited.then(({ signal }) => {
    if (signal !== 'SIGKILL' && service.log().includes('async hook stack has become corrupted', before))
      service.launch();
  });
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
