import type { KubeReader, ListOptions } from '../clients/kubernetes/reader.js';
import type { KubeObject } from '../rules/kubernetes/object.js';
import { keyOf, type Target } from '../rules/kubernetes/ref.js';
import type { Resource } from '../rules/kubernetes/resource.js';
import type { Wake, WakeCondition } from '../rules/wake.js';
import type { Cache, CacheChange, Indexes } from './cache.js';

export interface WatchSpec<T extends KubeObject, Kept, Index extends string> extends ListOptions {
  /** A kind that is not installed counts as empty until it is. Use `metadataOf` when no body is needed. */
  resource: Resource<T>;
  /**
   * Reduces an object to plain data: the inputs of a pass, and no more. An event that changes none of it is dropped.
   * `undefined` treats the object as absent.
   */
  keep: (object: T) => Kept | undefined;
  indexes?: Indexes<Kept, Index>;
  /**
   * Called with this cache already updated, and only once all of the controller's watches have listed. It is not
   * called for what the first list found: the sweep that follows compares that.
   */
  onChange?: (change: CacheChange<Kept>) => void;
  /** The other watches do not wait for this one while the right to list it is missing. */
  optional?: boolean;
  /** For a large kind that few clusters need: the watch starts once this resolves, and a sweep follows its first list. */
  startWhen?: Promise<void>;
}

/** What a controller's watches are given. */
export interface WatchContext {
  watch: <T extends KubeObject, Kept, Index extends string = never>(
    spec: WatchSpec<T, Kept, Index>,
  ) => Cache<Kept, Index>;
  /** Queues a wake, merged with others for the same target. It is kept until Temporal has accepted it. */
  wake: (target: Target, cause: string, scope?: string[], only?: WakeCondition) => void;
  /** Queues a wake that the caller has built. */
  send: (target: Target, wake: Wake) => void;
  /** Calls this at each resync period, and whenever a watch may have missed events. */
  onResync: (handler: () => void) => void;
  /** Resolves once every watch has listed. Start timers here. */
  listed: Promise<void>;
  /** The roles that this process has. Only a watcher turns events into wakes, and only a worker writes. */
  roles: { watcher: boolean; worker: boolean };
  /** Once `signal` has fired, shutdown waits for the promise that `stopped` returns. */
  onStop: (stopped: () => Promise<void>) => void;
  /** Fires on shutdown. */
  signal: AbortSignal;
  /** For discovery, and for probes that need more than the caches hold. */
  reader: KubeReader;
}

/** "Namespace team-a was created", as a wake's cause. */
export function causeOf(kind: string, { ref, before, after }: CacheChange<unknown>): string {
  const name = keyOf(ref);
  if (after === undefined) return `${kind} ${name} was deleted`;
  return `${kind} ${name} ${before === undefined ? 'was created' : 'changed'}`;
}
