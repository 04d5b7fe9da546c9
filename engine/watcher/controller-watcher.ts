import { wait } from '../../util/wait.js';
import type { LiveReader } from '../clients/kubernetes/live-reader.js';
import { log } from '../clients/log.js';
import { reportOf } from '../rules/fault.js';
import type { KubeObject } from '../rules/kubernetes/object.js';
import { SWEEP_KIND } from '../rules/run.js';
import type { Cache } from './cache.js';
import type { WatchContext, WatchSpec } from './context.js';
import { Informer, type WatchHealth } from './informer.js';
import type { WakeQueue } from './wake-queue.js';

export interface ControllerWatcherOptions {
  controller: string;
  reader: LiveReader;
  queue: WakeQueue;
  roles: WatchContext['roles'];
  resyncPeriodMs: number;
  signal: AbortSignal;
}

/**
 * Runs one controller's watches, and asks for its sweeps. The first sweep is asked for after every watch has listed,
 * so each change is seen by the one or by the other.
 */
export class ControllerWatcher {
  readonly watches: WatchHealth[] = [];
  readonly #starts: (() => Promise<void>)[] = [];
  /** Handlers held back until every cache that they may consult is full. */
  #heldBack: (() => void)[] | undefined = [];
  readonly #onResync: (() => void)[] = [];
  readonly #onStop: (() => Promise<void>)[] = [];
  #onListed = (): void => undefined;
  readonly #listed = new Promise<void>((resolve) => (this.#onListed = resolve));

  constructor(private readonly options: ControllerWatcherOptions) {}

  /** Rejects, with nothing started, if `declareWatches` does. */
  async start(declareWatches: (context: WatchContext) => void | Promise<void>): Promise<void> {
    const { reader, queue, roles, signal } = this.options;
    const listed = this.#listed;
    await declareWatches({
      watch: (spec) => this.#declare(spec),
      wake: (target, cause, scope, only) => queue.add(target, { causes: [cause], scope, only }),
      send: (target, wake) => queue.add(target, wake),
      onResync: (handler) => this.#onResync.push(handler),
      onStop: (stopped) => this.#onStop.push(stopped),
      roles,
      listed,
      signal,
      reader,
    });
    for (const start of this.#starts) void start();
    void listed.then(() => this.#sweepPeriodically());
  }

  async stopped(): Promise<void> {
    await Promise.all(this.#onStop.map((stopped) => stopped()));
  }

  #declare<T extends KubeObject, Kept, Index extends string>(spec: WatchSpec<T, Kept, Index>): Cache<Kept, Index> {
    const informer = new Informer(this.options.reader, spec, {
      onChange: (change) => this.#handle(() => spec.onChange?.(change)),
      onListed: (isFirst) => {
        // A pass may have read a state that came and went while the watch was down.
        if (!isFirst) this.#handle(() => this.#sweep(`the watch of ${spec.resource.plural} started over`));
        else if (spec.startWhen) this.#sweep(`the watch of ${spec.resource.plural} started`);
        else if (this.watches.every(({ lists }) => lists > 0)) this.#release();
      },
    });
    const start = (): Promise<void> => {
      this.watches.push(informer.health);
      return informer.run(this.options.signal);
    };
    if (spec.startWhen) void Promise.all([spec.startWhen, this.#listed]).then(start);
    else this.#starts.push(start);
    return informer.store;
  }

  #handle(handler: () => void): void {
    try {
      if (this.#heldBack) this.#heldBack.push(handler);
      else handler();
    } catch (error) {
      log.error({ controller: this.options.controller, cause: reportOf(error).message }, 'could not handle an event');
    }
    // The first sweep covers these anyway, and a watch that cannot list must not fill the memory.
    if (this.#heldBack && this.#heldBack.length > 10_000) this.#heldBack = [];
  }

  #release(): void {
    const handlers = this.#heldBack ?? [];
    this.#heldBack = undefined;
    for (const handler of handlers) this.#handle(handler);
    log.info({ controller: this.options.controller }, 'watches have listed');
    this.#onListed();
  }

  async #sweepPeriodically(): Promise<void> {
    const { resyncPeriodMs, signal } = this.options;
    this.#sweep('a watcher started');
    // Every replica asks at the same multiples of the period, so that one run serves all their requests.
    while (await wait(resyncPeriodMs - (Date.now() % resyncPeriodMs) + 5, signal))
      this.#sweep('the resync period passed');
  }

  #sweep(cause: string): void {
    for (const handler of this.#onResync) this.#handle(handler);
    if (!this.options.roles.watcher) return;
    this.options.queue.add({ kind: SWEEP_KIND, name: this.options.controller }, { causes: [cause] });
  }
}
