import { type KubeObject, type ObjectRef, type Resource, SECRETS } from 'evenkeel';
import { keyOf, type KubeReader, metadataOf } from 'evenkeel/engine';
import pMap from 'p-map';
import { z } from 'zod';

import { groupBy } from '../../../util/collections.js';
import { isObject } from '../../../util/json.js';
import { MACHINE_POOLS, POOLS } from '../rules/resources.js';
import { secretRefOf } from '../rules/secret.js';

// Most pools share their Cluster, its identity and the client secret. These two readers save the repeated requests.

export type Getter = Pick<KubeReader, 'get'>;

/** A pause that is set during a slow batch has to stop it, so a batch uses what it has read for only this long. */
const CACHE_TTL_MS = 2000;

/** Each pool has one object of each of these kinds, so a list of them can replace many requests. */
const LISTED_KINDS = new Set([POOLS.kind, MACHINE_POOLS[0].kind, SECRETS.kind]);
const FEWEST_POOLS_TO_LIST = 20;
/** A request costs about as much as this many items of a list. */
const ITEMS_PER_REQUEST = 10;
const CONCURRENCY = 32;

/** Most listed objects are not the batch's, so we check an object's fields only when a pool asks for it. */
const uncheckedSchema = z.custom<KubeObject>((value) => isObject(value) && isObject(value.metadata));

/**
 * Lets callers that want one object at the same time share a request. Nobody joins a request that has already been
 * sent, so every answer is newer than the call that asked for it.
 */
export function coalescingReader(reader: Getter): Getter {
  const inFlight = new Map<string, Promise<unknown>>();
  const queued = new Map<string, Promise<unknown>>();

  function start(key: string, read: () => Promise<unknown>): Promise<unknown> {
    const request = read().finally(() => inFlight.delete(key));
    inFlight.set(key, request);
    queued.delete(key);
    return request;
  }

  function join(key: string, read: () => Promise<unknown>): Promise<unknown> {
    const waiting = queued.get(key);
    if (waiting) return waiting;
    const current = inFlight.get(key);
    if (!current) return start(key, read);
    const next = Promise.allSettled([current]).then(() => start(key, read));
    queued.set(key, next);
    return next;
  }

  return {
    async get(resource, ref) {
      const object = await join(`${resource.kind} ${resource.version} ${keyOf(ref)}`, () => reader.get(resource, ref));
      return object === undefined ? undefined : resource.schema.parse(object);
    },
  };
}

interface Listing {
  objects: Map<string, KubeObject>;
  /** Only a list that was read to its end proves that an object is absent. */
  isComplete: boolean;
}

/** Reads each object only once for a whole batch, and lists a namespace that has many of the batch's pools. */
export class BatchReader implements Getter {
  readonly #expiresAt = Date.now() + CACHE_TTL_MS;
  readonly #objects = new Map<string, Promise<unknown>>();
  readonly #listings = new Map<string, Promise<Listing>>();
  readonly #poolsByNamespace: Map<string, ObjectRef[]>;
  readonly #live: Getter;

  private constructor(
    private readonly reader: KubeReader,
    pools: ObjectRef[],
  ) {
    this.#poolsByNamespace = groupBy(pools, ({ namespace = '' }) => namespace);
    this.#live = coalescingReader(reader);
  }

  /** It reads every pool's Secret before anything else, so that a write's precondition is older than its inputs. */
  static async for(reader: KubeReader, pools: ObjectRef[]): Promise<BatchReader> {
    const batchReader = new BatchReader(reader, pools);
    // A failed read stays in the cache, and fails only the pool that asks for it.
    const readSecret = (pool: ObjectRef): unknown =>
      batchReader.#isFresh() && batchReader.get(SECRETS, secretRefOf(pool)).catch(() => undefined);
    await pMap(pools, readSecret, { concurrency: CONCURRENCY });
    return batchReader;
  }

  async get<T extends KubeObject>(resource: Resource<T>, ref: ObjectRef): Promise<T | undefined> {
    if (!this.#isFresh()) return this.#live.get(resource, ref);
    const object = await memoized(this.#objects, resource, keyOf(ref), () => this.#find(resource, ref));
    return object === undefined ? undefined : resource.schema.parse(object);
  }

  #isFresh(): boolean {
    return Date.now() < this.#expiresAt;
  }

  async #find(resource: Resource, ref: ObjectRef): Promise<unknown> {
    const { namespace = '', name } = ref;
    const pools = this.#poolsByNamespace.get(namespace)?.length ?? 0;
    if (pools < FEWEST_POOLS_TO_LIST || !LISTED_KINDS.has(resource.kind)) return this.reader.get(resource, ref);

    // We must not fetch the values of other Secrets, so that list only tells us which ones exist.
    const isSecret = resource.kind === SECRETS.kind;
    const { objects, isComplete } = await memoized(this.#listings, resource, namespace, () =>
      this.#list(isSecret ? metadataOf(resource) : resource, namespace, pools * ITEMS_PER_REQUEST),
    );
    const listed = objects.get(name);
    if (listed ? !isSecret : isComplete) return listed;
    return this.reader.get(resource, ref);
  }

  async #list(resource: Resource, namespace: string, mostItems: number): Promise<Listing> {
    const objects = new Map<string, KubeObject>();
    try {
      for await (const page of this.reader.pages({ ...resource, schema: uncheckedSchema }, { namespace })) {
        for (const object of page) objects.set(object.metadata.name, object);
        if (objects.size + page.length > mostItems) return { objects, isComplete: false };
      }
      return { objects, isComplete: true };
    } catch {
      // Each pool then asks for its own object, and meets the failure only if it concerns that one.
      return { objects, isComplete: false };
    }
  }
}

function memoized<T>(cache: Map<string, T>, { kind, version }: Resource, where: string, read: () => T): T {
  const key = `${kind} ${version} ${where}`;
  const value = cache.get(key) ?? read();
  cache.set(key, value);
  return value;
}
