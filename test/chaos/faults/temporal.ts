import { setTimeout as sleep } from 'node:timers/promises';

import { listRuns } from '../../support/histories.js';
import { searchTemporal } from '../leaks.js';
import { TAKEOVER_BOUND_MS, TRAFFIC_BOUND_MS } from '../traffic.js';
import { type Fault, midPass, type Occasion } from './fault.js';
import { PAST_TIMEOUT_MS } from './processes.js';

type Action = (occasion: Occasion) => unknown;

const kill: Action = ({ scene }) => scene.stack.temporalServer.kill();
const start: Action = ({ scene }) => scene.stack.temporalServer.start();

/** Replaces pod after pod while Temporal is away. It comes back only after the gateways have followed at least two. */
function outage(begin: Action, end: Action, meanwhile?: Action): Pick<Fault, 'lane' | 'traffic' | 'strike'> {
  async function strike(occasion: Occasion) {
    const { traffic, replacePod } = occasion.scene;
    await midPass(occasion);
    const allow = traffic.allow(TAKEOVER_BOUND_MS);
    const endsAt = Date.now() + occasion.forMs;
    await begin(occasion);
    let pods = 0;
    for (; pods < 2 || Date.now() < endsAt; pods++) {
      if (pods === 1) await meanwhile?.(occasion);
      await replacePod();
      await traffic.caughtUp();
      if (pods === 0) allow(TRAFFIC_BOUND_MS);
      await sleep(500);
    }
    await end(occasion);
    return pods;
  }
  return { lane: 'temporal', traffic: 'tested', strike };
}

async function killAndRestartProduct(occasion: Occasion) {
  await kill(occasion);
  const { replicas, replacePod } = occasion.scene;
  await Promise.all(replicas.map((replica) => replica.kill()));
  await replacePod();
  for (const replica of replicas) replica.launch();
}

function restartInstances({ scene, random }: Occasion) {
  return Promise.all(random.some(scene.gateways.standalone.endpoints, 1, 2).map((instance) => instance.restart()));
}

export const TEMPORAL_FAULTS: Fault[] = [
  {
    name: 'temporal-away',
    forMs: PAST_TIMEOUT_MS,
    ...outage(
      ({ scene }) => scene.stack.temporalServer.signal('SIGSTOP'),
      ({ scene }) => scene.stack.temporalServer.signal('SIGCONT'),
    ),
  },
  { name: 'temporal-restarted', ...outage(kill, start) },
  // These two would undo the faults of other lanes, so they are nobody's company.
  { name: 'restart-in-outage', isSlow: true, restartsProduct: true, ...outage(killAndRestartProduct, start) },
  { name: 'refill-in-outage', isSlow: true, ...outage(kill, start, restartInstances) },
  {
    name: 'temporal-wiped',
    lane: 'temporal',
    needsSweep: true,
    traffic: 'spared',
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
    traffic: 'spared',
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
