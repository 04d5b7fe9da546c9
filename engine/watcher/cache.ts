import { sameJson } from '../../util/json.js';
import { keyOf, type ObjectRef } from '../rules/kubernetes/ref.js';

/** What is kept of one kind, keyed by `namespace/name`. It decides whom to wake, and never what a pass does. */
export interface Cache<Kept, Index extends string = never> {
  get(key: string): Kept | undefined;
  entries(): Iterable<[key: string, kept: Kept]>;
  /** The keys of the objects that have `value` in an index. */
  lookup(index: Index, value: string): string[];
}

/** A creation has no `before`, and a deletion no `after`. */
export interface CacheChange<Kept> {
  ref: ObjectRef;
  before: Kept | undefined;
  after: Kept | undefined;
}

export type Indexes<Kept, Index extends string> = Record<Index, (kept: Kept) => string[]>;

interface Entry<Kept> {
  ref: ObjectRef;
  uid: string | undefined;
  kept: Kept;
}

export class Store<Kept, Index extends string> implements Cache<Kept, Index> {
  readonly #entries = new Map<string, Entry<Kept>>();
  readonly #indexed = new Map<string, Set<string>>();

  constructor(private readonly indexes: Record<string, (kept: Kept) => string[]> = {}) {}

  get(key: string): Kept | undefined {
    return this.#entries.get(key)?.kept;
  }

  *entries(): Iterable<[string, Kept]> {
    for (const [key, { kept }] of this.#entries) yield [key, kept];
  }

  /** The keys of one namespace, or all keys. */
  keysIn(namespace: string | undefined): string[] {
    return [...this.#entries].flatMap(([key, { ref }]) =>
      namespace === undefined || ref.namespace === namespace ? key : [],
    );
  }

  lookup(index: Index, value: string): string[] {
    return [...(this.#indexed.get(`${index} ${value}`) ?? [])];
  }

  /** An object made anew under its old name is a deletion and a creation, even if the two look alike. */
  put(ref: ObjectRef, uid: string | undefined, kept: Kept): CacheChange<Kept>[] {
    const key = keyOf(ref);
    const old = this.#entries.get(key);
    const isSameObject = old !== undefined && old.uid === uid;
    if (isSameObject && sameJson(old.kept, kept)) return [];

    const deletion = this.remove(key);
    this.#entries.set(key, { ref, uid, kept });
    for (const indexKey of this.#indexKeysOf(kept))
      this.#indexed.set(indexKey, (this.#indexed.get(indexKey) ?? new Set()).add(key));
    return isSameObject
      ? [{ ref, before: old.kept, after: kept }]
      : [...deletion, { ref, before: undefined, after: kept }];
  }

  remove(key: string): CacheChange<Kept>[] {
    const old = this.#entries.get(key);
    if (!old) return [];
    this.#entries.delete(key);
    for (const indexKey of this.#indexKeysOf(old.kept)) {
      const keys = this.#indexed.get(indexKey);
      keys?.delete(key);
      if (keys?.size === 0) this.#indexed.delete(indexKey);
    }
    return [{ ref: old.ref, before: old.kept, after: undefined }];
  }

  #indexKeysOf(kept: Kept): string[] {
    return Object.entries(this.indexes).flatMap(([index, valuesOf]) =>
      valuesOf(kept).map((value) => `${index} ${value}`),
    );
  }
}
