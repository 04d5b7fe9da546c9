import { setTimeout as sleep } from 'node:timers/promises';

import type { Manifest } from '../../../sandbox/admin-client.js';
import type { Service } from '../../../sandbox/service.js';
import { ignoring, persistently } from '../editor.js';
import type { Scene } from '../scene.js';
import { TAKEOVER_BOUND_MS } from '../traffic.js';
import { GATEWAYS, SHOP } from '../world.js';
import { type Fault, type Occasion, RECOVERY_MS } from './fault.js';
import { thaw } from './processes.js';

/** Makes the holder lose its Lease, and may return how to undo that. */
type Loss = (scene: Scene, lease: Manifest, holder: Service) => Promise<(() => unknown) | void>;

/**
 * A gateway's writer loses its Lease while its write of a pod is on the way. The pod is replaced, the gateway follows,
 * and only then does the old write land. No sweep comes to repair that.
 */
function losing(name: string, lose: Loss): Fault {
  async function strike({ scene, random }: Occasion) {
    const { cluster, traffic, past } = scene;
    const isWritten = (name: (typeof GATEWAYS)[number]) =>
      !past.now.gateways[name].isPaused && !past.now.gateways[name].slip;
    const gateway = random.pick(GATEWAYS.filter(isWritten));
    if (!gateway) return 0;

    const allow = traffic.allow(TAKEOVER_BOUND_MS);
    const writes = scene.gateways[gateway].endpoints.map((endpoint) =>
      endpoint.inject({ type: 'hold', method: 'PUT', times: 1 }),
    );
    await scene.replacePod();
    for (let left = 50; left > 0 && writes.every(({ hits }) => hits === 0); left--) await sleep(100);
    for (const write of writes) write.clear();
    const lease = await persistently(() => cluster.get(`Lease/${SHOP}/evenkeel-${gateway}`));
    const holder = scene.replicaHolding(lease?.spec.holderIdentity);

    const undo = holder && (await lose(scene, lease, holder));
    await scene.replacePod();
    await traffic.caughtUp();
    for (const write of writes) await write.release();
    if (undo) await undo();
    allow(RECOVERY_MS);
    await traffic.caughtUp();
    return holder ? 1 : 0;
  }
  return { name, lane: 'product', traffic: 'tested', isDisorderly: true, needsPeer: true, isSlow: true, strike };
}

export const LEASE_FAULTS: Fault[] = [
  losing('lease-holder-frozen', async (_scene, _lease, holder) => {
    holder.signal('SIGSTOP');
    return () => thaw(holder);
  }),
  losing('lease-deleted', ({ cluster }, lease) => persistently(() => cluster.delete(lease))),
  losing('lease-stolen', async ({ cluster }, lease) => {
    await persistently(() => cluster.patch(lease, { spec: { holderIdentity: 'a thief' } }).catch(ignoring(404)));
  }),
];
