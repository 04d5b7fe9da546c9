import type { Placement } from '../../rules/ingress/classes.js';
import { GATEWAY_PROXIES, INGRESSES } from '../../rules/ingress/resources.js';
import { ingressKey } from '../../rules/ingress/scope.js';
import { parseKey, targetOf } from '../../rules/kubernetes/ref.js';
import type { WatchContext } from '../engine/context.js';

/** More Ingresses than this, with no quiet moment between them, are a bulk change. */
const MOST_OWN_RUNS = 10;
const QUIET_MS = 1000;

export interface IngressChange {
  key: string;
  /** The gateways that it concerns: where it belongs now comes first. */
  placements: (Placement | undefined)[];
  /** False when this change cannot be the cure for a run that is blocked. */
  mayCure: boolean;
  /** Only its own run can act on it, as on a pause. */
  needsOwnRun?: boolean;
}

/**
 * Decides which runs hear of a change. A few Ingresses each get a run, which is their record in the UI. Many go
 * straight to their gateway's run as keys: a run costs Temporal far more than a route costs the gateway.
 */
export class Dispatcher {
  readonly #burst = new Set<string>();
  #lastChangeAt = -Infinity;

  constructor(
    private readonly wake: WatchContext['wake'],
    private readonly hasProxy: (key: string) => boolean,
  ) {}

  /** With no keys, the gateway's run looks at everything. */
  toGateway(proxy: string, cause: string, keys?: string[]): void {
    this.wake(targetOf(GATEWAY_PROXIES.kind, parseKey(proxy)), cause, keys);
  }

  toIngresses(changes: readonly IngressChange[], cause: string): void {
    const ours = changes.filter(({ placements }) => placements.some(Boolean));
    const isBulk = this.#isBulk(ours);
    for (const { key, placements, mayCure, needsOwnRun = false } of ours) {
      const [current] = placements;
      const proxies = placements.flatMap((placement) => placement?.proxy ?? []).filter(this.hasProxy);
      const hasNoGateway = current !== undefined && !this.hasProxy(current.proxy ?? '');
      const hasOwnRun = !isBulk || needsOwnRun || hasNoGateway;
      const ingress = targetOf(INGRESSES.kind, parseKey(key));

      if (hasOwnRun) this.wake(ingress, cause);
      else if (mayCure) this.wake(ingress, cause, undefined, 'ifOpen');
      // An Ingress's own run tells the gateway that it is on by then, and cannot know which one it has left.
      const untold = hasOwnRun ? proxies.filter((proxy) => proxy !== current?.proxy) : proxies;
      for (const proxy of new Set(untold)) this.toGateway(proxy, cause, [ingressKey(key)]);
    }
  }

  #isBulk(changes: readonly IngressChange[]): boolean {
    if (changes.length === 0) return false;
    const now = Date.now();
    if (now - this.#lastChangeAt > QUIET_MS) this.#burst.clear();
    this.#lastChangeAt = now;
    for (const { key } of changes) if (this.#burst.size <= MOST_OWN_RUNS) this.#burst.add(key);
    return this.#burst.size > MOST_OWN_RUNS;
  }
}
