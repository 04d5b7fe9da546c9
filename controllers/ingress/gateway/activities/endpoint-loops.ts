import { setMaxListeners } from 'node:events';

import type { Wake } from 'evenkeel/engine';

import { EndpointLoop, type EndpointLoopOptions } from './endpoint-loop.js';
import type { ProxyLeases } from './leases.js';

export interface EndpointLoopsOptions extends Pick<EndpointLoopOptions, 'context' | 'metrics' | 'slicesOf' | 'signal'> {
  leases: ProxyLeases;
  usersOf: (proxy: string, services: string[]) => string[];
  wakeRun: (proxy: string, wake: Wake) => void;
}

/** One loop for each GatewayProxy. A loop outlives its proxy for as long as routes may be stranded on its gateway. */
export class EndpointLoops {
  readonly #loops = new Map<string, { loop: EndpointLoop; stop: AbortController }>();
  readonly #running = new Set<Promise<void>>();

  constructor(private readonly options: EndpointLoopsOptions) {
    options.leases.on('lapse', (proxy) => this.get(proxy)?.monitor.expectLateWrites());
  }

  get(proxy: string): EndpointLoop | undefined {
    return this.#loops.get(proxy)?.loop;
  }

  all(): EndpointLoop[] {
    return [...this.#loops.values()].map(({ loop }) => loop);
  }

  /** Starts a loop for each of these proxies, and ends the others unless they are still needed. */
  keep(proxies: string[], isNeeded: (proxy: string) => boolean): void {
    for (const [proxy, { stop }] of this.#loops) {
      if (proxies.includes(proxy) || isNeeded(proxy)) continue;
      stop.abort();
      this.#loops.delete(proxy);
    }
    for (const proxy of proxies) if (!this.#loops.has(proxy)) this.#start(proxy);
  }

  /** Resolves once the signal has ended every loop, and their Leases are free. */
  async stopped(): Promise<void> {
    await Promise.all(this.#running);
    await this.options.leases.idle();
  }

  #start(proxy: string): void {
    const { usersOf, wakeRun, signal } = this.options;
    const stop = new AbortController();
    const ended = AbortSignal.any([signal, stop.signal]);
    // Every request in flight listens to it.
    setMaxListeners(0, ended);
    const loop = new EndpointLoop({
      ...this.options,
      proxy,
      usersOf: (services) => usersOf(proxy, services),
      wakeRun: (wake) => wakeRun(proxy, wake),
      signal: ended,
    });
    this.#loops.set(proxy, { loop, stop });
    const running = loop.run().finally(() => this.#running.delete(running));
    this.#running.add(running);
  }
}
