import { Burst, parseKey, SWEEP_KIND, targetOf, type WatchContext } from 'evenkeel/engine';

import type { Placement } from '../gateway/rules/classes.js';
import { parseOwner } from '../gateway/rules/owner.js';
import { GATEWAY_PROXIES } from '../gateway/rules/resources.js';
import { changedKey } from '../gateway/rules/scope.js';

export interface OwnerChange {
  key: string;
  /** The gateways that it concerns: where it belongs now comes first. */
  placements: (Placement | undefined)[];
  /** False when this change cannot free a run that is blocked. */
  mayUnblock: boolean;
  /** Only its own run can act on it, as on a pause. */
  needsOwnRun?: boolean;
}

/**
 * Decides which runs hear of a change. A few owners each get a run, which is their record in the UI. Many go straight
 * to their gateway's run as keys: a run costs Temporal far more than a route costs the gateway.
 */
export class Dispatcher {
  readonly #burst = new Burst();

  constructor(
    private readonly wake: WatchContext['wake'],
    private readonly hasProxy: (key: string) => boolean,
  ) {}

  /** With no keys, the gateway's run looks at everything. */
  toGateway(proxy: string, cause: string, keys?: string[]): void {
    this.wake(targetOf(GATEWAY_PROXIES.kind, parseKey(proxy)), cause, keys);
  }

  toOwners(changes: readonly OwnerChange[], cause: string): void {
    const isBurst = this.#burst.add(changes.map(({ key }) => key));
    for (const { key, placements, mayUnblock, needsOwnRun = false } of changes) {
      const [current] = placements;
      const proxies = placements.flatMap((placement) => placement?.proxy ?? []).filter(this.hasProxy);
      const hasOwnRun = !isBurst || needsOwnRun;

      if (hasOwnRun) this.wake(parseOwner(key), cause);
      else if (mayUnblock) this.wake(parseOwner(key), cause, undefined, 'ifOpen');
      // No gateway's run will report on an owner that has no gateway, and the sweep starts their runs one by one.
      if (!hasOwnRun && current && !this.hasProxy(current.proxy ?? ''))
        this.wake({ kind: SWEEP_KIND, name: 'ingress' }, cause);
      // An owner's run tells the gateway that it is on by then, and cannot know which one it has left.
      const untold = hasOwnRun ? proxies.filter((proxy) => proxy !== current?.proxy) : proxies;
      for (const proxy of new Set(untold)) this.toGateway(proxy, cause, [changedKey(key)]);
    }
  }
}
