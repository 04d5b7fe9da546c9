import { hasStatus } from '../clients/kubernetes/errors.js';
import { decode, type LiveReader } from '../clients/kubernetes/live-reader.js';
import { watchEvents } from '../clients/kubernetes/watch.js';
import { log } from '../clients/log.js';
import { wait } from '../clients/wait.js';
import { backoff } from '../rules/backoff.js';
import { reportOf } from '../rules/fault.js';
import { type KubeObject, objectSchema } from '../rules/kubernetes/object.js';
import { keyOf, refOf } from '../rules/kubernetes/ref.js';
import { qualifiedName } from '../rules/kubernetes/resource.js';
import { type CacheChange, Store } from './cache.js';
import type { WatchSpec } from './context.js';

const NOT_INSTALLED_POLL_MS = 5000;

export interface InformerHooks<Kept> {
  onChange: (change: CacheChange<Kept>) => void;
  /** A list is complete. After any but the first, events may have been missed. */
  onListed: (isFirst: boolean) => void;
}

export interface WatchHealth {
  resource: string;
  /** Why the cache may be behind the cluster. */
  problem: string | undefined;
  lists: number;
  failures: number;
}

/** Keeps a store in step with one kind: lists it in pages, then watches, until `signal` fires. It never gives up. */
export class Informer<T extends KubeObject, Kept, Index extends string> {
  readonly store: Store<Kept, Index>;
  readonly health: WatchHealth;
  /** Where the next watch continues. Unset when a list is due. */
  #version: string | undefined;
  #failuresInARow = 0;
  #isInstalled: boolean | undefined;

  constructor(
    private readonly reader: LiveReader,
    private readonly spec: WatchSpec<T, Kept, Index>,
    private readonly hooks: InformerHooks<Kept>,
  ) {
    this.store = new Store(spec.indexes);
    this.health = { resource: qualifiedName(spec.resource), problem: 'not listed yet', lists: 0, failures: 0 };
  }

  async run(signal: AbortSignal): Promise<void> {
    let delayMs = 0;
    while (await wait(delayMs, signal)) {
      const startedAt = Date.now();
      try {
        this.#version ??= await this.#list();
        if (this.#version !== undefined) await this.#watch(this.#version, signal);
        this.#failuresInARow = 0;
        // A server that ends every watch at once must not be called in a tight loop.
        delayMs = this.#isInstalled ? Math.max(0, startedAt + 1000 - Date.now()) : NOT_INSTALLED_POLL_MS;
      } catch (error) {
        if (!signal.aborted) delayMs = this.#noteFailure(error);
      }
    }
  }

  /** Returns the version to watch from, or nothing while the kind is not installed. */
  async #list(): Promise<string | undefined> {
    const unseen = new Set([...this.store.entries()].map(([key]) => key));
    let version: string | undefined;
    try {
      for await (const page of this.reader.rawPages(this.spec.resource, this.spec)) {
        for (const item of page.items) unseen.delete(this.#put(item));
        version = page.version;
      }
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      version = undefined;
    }
    for (const key of unseen) this.#publish(this.store.remove(key));

    const isStillMissing = this.#isInstalled === false && version === undefined;
    this.#isInstalled = version !== undefined;
    this.health.problem = undefined;
    if (!isStillMissing) this.hooks.onListed(this.health.lists++ === 0);
    return version;
  }

  async #watch(resourceVersion: string, signal: AbortSignal): Promise<void> {
    const onOpen = (): void => {
      this.health.problem = undefined;
      this.#failuresInARow = 0;
    };
    const options = { ...this.spec, resourceVersion, signal, onOpen };
    for await (const { type, object } of watchEvents(this.reader.connection, this.spec.resource, options)) {
      if (type === 'ERROR') {
        this.#version = undefined;
        return;
      }
      if (type === 'DELETED') this.#publish(this.store.remove(keyOf(objectSchema.parse(object).metadata)));
      else if (type !== 'BOOKMARK') this.#put(object);
      this.#version = object.metadata?.resourceVersion ?? this.#version;
    }
  }

  /** Returns the object's key. One that cannot be read must not stop the watch of the rest. */
  #put(raw: unknown): string {
    try {
      const object = decode(this.spec.resource, raw);
      const { metadata } = object;
      const kept = this.spec.keep(object);
      this.#publish(
        kept === undefined ? this.store.remove(keyOf(metadata)) : this.store.put(refOf(metadata), metadata.uid, kept),
      );
      return keyOf(metadata);
    } catch (error) {
      const key = keyOf(objectSchema.parse(raw).metadata);
      log.warn({ resource: this.health.resource, object: key, cause: reportOf(error).message }, 'skipped an object');
      return key;
    }
  }

  #publish(changes: CacheChange<Kept>[]): void {
    if (this.health.lists > 0) changes.forEach(this.hooks.onChange);
  }

  /** Returns the wait before the next try. */
  #noteFailure(error: unknown): number {
    // Gone, expired, or ahead of a server that was restored from a backup: none can be continued from.
    if (hasStatus(error, 404, 410, 504)) this.#version = undefined;
    const { message, fix, retryAfterMs } = reportOf(error);
    if (!hasStatus(error, 404, 410)) {
      if (message !== this.health.problem)
        log.warn({ resource: this.health.resource, cause: message, fix }, 'watch failed');
      this.health.problem = message;
      this.health.failures++;
    }
    return retryAfterMs ?? backoff(++this.#failuresInARow, 250, 5000) * (0.5 + Math.random() / 2);
  }
}
