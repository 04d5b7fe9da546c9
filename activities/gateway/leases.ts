import { EventEmitter } from 'node:events';

import type { KubeClient } from '../../clients/kubernetes/client.js';
import { LeaseLock } from '../../clients/kubernetes/lease-lock.js';
import { digestOf } from '../../rules/digest.js';
import { type ObjectRef, parseKey } from '../../rules/kubernetes/ref.js';
import { attemptSignal } from '../engine/attempt.js';
import type { SignalSource } from './open.js';

/** Gives each gateway one writer at a time, among all replicas and between its run and its endpoint loop. */
export interface GatewayLeases {
  /** `work` must read after it has been called, and pass `signal` to whatever writes to the gateway. */
  hold<T>(proxy: string, work: (signal: SignalSource) => Promise<T>): Promise<T>;
}

/** A Kubernetes Lease beside each GatewayProxy. It emits `lapse` when two processes may have written at once. */
export class ProxyLeases extends EventEmitter<{ lapse: [proxy: string] }> implements GatewayLeases {
  readonly #locks = new Map<string, LeaseLock>();

  /** @param kube Must not be tied to a step's attempt, since a Lease is released after its step has been given up. */
  constructor(private readonly kube: KubeClient) {
    super();
  }

  hold<T>(proxy: string, work: (signal: SignalSource) => Promise<T>): Promise<T> {
    const lock = this.#locks.get(proxy) ?? new LeaseLock(this.kube, leaseOf(proxy), () => this.emit('lapse', proxy));
    this.#locks.set(proxy, lock);
    return lock.hold(work, attemptSignal);
  }

  /** Resolves once every Lease has been released, so that the next process need not wait for one to expire. */
  async idle(): Promise<void> {
    await Promise.all([...this.#locks.values()].map((lock) => lock.idle()));
  }
}

function leaseOf(proxy: string): ObjectRef {
  const { namespace, name } = parseKey(proxy);
  const suffix = name.length <= 240 ? name : Buffer.from(digestOf(name)).toString('hex');
  return { namespace, name: `evenkeel-${suffix}` };
}
