import pMap from 'p-map';

import type { KubeReader } from '../../../engine/clients/kubernetes/reader.js';
import { MACHINE_POOLS, POOLS } from '../rules/resources.js';
import { secretRefOf } from '../rules/secret.js';
import { groupBy } from '../../../engine/rules/collections.js';
import { SECRETS } from '../../../engine/rules/kubernetes/core.js';
import type { KubeObject } from '../../../engine/rules/kubernetes/object.js';
import { keyOf, type ObjectRef } from '../../../engine/rules/kubernetes/ref.js';
import { metadataOf, type Resource } from '../../../engine/rules/kubernetes/resource.js';
import type { Getter } from './shared-reads.js';

/** A pause that is set during a slow batch has to stop it, so what was read ahead is used no longer than this. */
const TRUSTED_MS = 2000;

/** Each pool has one object of each of these kinds. */
const LISTED_KINDS = new Set([POOLS.kind, MACHINE_POOLS[0].kind, SECRETS.kind]);
const FEWEST_POOLS_TO_LIST = 20;
/** A request costs about as much as this many items of a list. */
const ITEMS_PER_REQUEST = 10;
const CONCURRENCY = 32;

interface Listing {
  objects: Map<string, KubeObject>;
  /** Only a list that was read to its end proves that an object is absent. */
  isWhole: boolean;
}

/** The reads of one batch. Each object is read once, and a namespace with many of the pools is listed instead. */
export class ReadAhead implements Getter {
  readonly #expiresAt = Date.now() + TRUSTED_MS;
  readonly #objects = new Map<string, Promise<unknown>>();
  readonly #listings = new Map<string, Promise<Listing>>();
  readonly #byNamespace: Map<string, ObjectRef[]>;

  private constructor(
    private readonly reader: KubeReader,
    pools: ObjectRef[],
  ) {
    this.#byNamespace = groupBy(pools, ({ namespace = '' }) => namespace);
  }

  /** Every pool's Secret is read before anything else, so that a write's precondition is older than its inputs. */
  static async of(reader: KubeReader, pools: ObjectRef[]): Promise<ReadAhead> {
    const ahead = new ReadAhead(reader, pools);
    // A failed read is kept, and fails only the pool that asks for it.
    const readSecret = (pool: ObjectRef): unknown =>
      ahead.#isTrusted() && ahead.get(SECRETS, secretRefOf(pool)).catch(() => undefined);
    await pMap(pools, readSecret, { concurrency: CONCURRENCY });
    return ahead;
  }

  async get<T extends KubeObject>(resource: Resource<T>, ref: ObjectRef): Promise<T | undefined> {
    if (!this.#isTrusted()) return this.reader.get(resource, ref);
    const object = await once(this.#objects, resource, keyOf(ref), () => this.#find(resource, ref));
    return object === undefined ? undefined : resource.schema.parse(object);
  }

  #isTrusted(): boolean {
    return Date.now() < this.#expiresAt;
  }

  async #find(resource: Resource, ref: ObjectRef): Promise<unknown> {
    const { namespace = '', name } = ref;
    const pools = this.#byNamespace.get(namespace)?.length ?? 0;
    if (pools < FEWEST_POOLS_TO_LIST || !LISTED_KINDS.has(resource.kind)) return this.reader.get(resource, ref);

    // Other Secrets' values are none of our business, so that list only tells which exist.
    const isSecret = resource.kind === SECRETS.kind;
    const { objects, isWhole } = await once(this.#listings, resource, namespace, () =>
      this.#list(isSecret ? metadataOf(resource) : resource, namespace, pools * ITEMS_PER_REQUEST),
    );
    const listed = objects.get(name);
    if (listed ? !isSecret : isWhole) return listed;
    return this.reader.get(resource, ref);
  }

  async #list(resource: Resource, namespace: string, mostItems: number): Promise<Listing> {
    const objects = new Map<string, KubeObject>();
    try {
      for await (const page of this.reader.pages(resource, { namespace })) {
        for (const object of page) objects.set(object.metadata.name, object);
        if (objects.size + page.length > mostItems) return { objects, isWhole: false };
      }
      return { objects, isWhole: true };
    } catch {
      // One object that cannot be read fails a whole list, and must fail no pool but its own.
      return { objects, isWhole: false };
    }
  }
}

function once<T>(known: Map<string, T>, { kind, version }: Resource, where: string, read: () => T): T {
  const key = `${kind} ${version} ${where}`;
  const value = known.get(key) ?? read();
  known.set(key, value);
  return value;
}
