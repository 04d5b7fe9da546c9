import pLimit from 'p-limit';

import { backoff } from '../../util/backoff.js';
import { log } from '../clients/log.js';
import { reportOf } from '../rules/fault.js';
import type { Target } from '../rules/kubernetes/ref.js';
import { workflowIdOf } from '../rules/run.js';
import { type MergedWake, mergeWakes, readWake, signalOf, type Wake } from '../rules/wake.js';

const CONCURRENCY = 16;

/** The gap between wakes of a key doubles for as long as its events keep coming. */
const FIRST_GAP_MS = 10;
const LONGEST_GAP_MS = 320;

interface QueuedWake {
  target: Target;
  /** What has not been handed to a send yet. */
  work: MergedWake | undefined;
}

/**
 * Sends wakes to Temporal: the first for a key at once, one at a time per key, and all that arrive meanwhile as one.
 * A wake is kept until a send of it succeeds, so an outage costs memory by the object and not by the event.
 */
export class WakeQueue {
  readonly #queued = new Map<string, QueuedWake>();
  readonly #draining = new Set<Promise<void>>();
  readonly #limit = pLimit(CONCURRENCY);
  #lastFailure: string | undefined;
  #isClosed = false;

  constructor(private readonly send: (target: Target, wake: Wake) => Promise<void>) {}

  /** How many objects have a wake that Temporal has not accepted, or has only just. */
  get size(): number {
    return this.#queued.size;
  }

  add(target: Target, wake: Wake): void {
    const id = workflowIdOf(target);
    const work = readWake({ at: Date.now(), ...wake });
    const waiting = this.#queued.get(id);
    if (waiting) {
      waiting.work = mergeWakes(waiting.work, work);
      return;
    }
    const queued = { target, work };
    this.#queued.set(id, queued);
    const drained = this.#drain(id, queued).finally(() => this.#draining.delete(drained));
    this.#draining.add(drained);
  }

  /** Sends what it still can. The sweep at the next start finds the rest. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all(this.#draining);
  }

  async #drain(id: string, queued: QueuedWake): Promise<void> {
    let [sends, failures] = [0, 0];
    while (queued.work) {
      const isSent = await this.#limit(() => this.#sendOnce(queued));
      if (!isSent && this.#isClosed) break;
      failures = isSent ? 0 : failures + 1;
      const gapMs = isSent ? backoff(++sends, FIRST_GAP_MS, LONGEST_GAP_MS) : backoff(failures, 100, 3000);
      await new Promise((resolve) => setTimeout(resolve, gapMs));
    }
    this.#queued.delete(id);
  }

  async #sendOnce(queued: QueuedWake): Promise<boolean> {
    const { work } = queued;
    if (!work) return true;
    if (this.#isClosed && this.#lastFailure !== undefined) return false;
    queued.work = undefined;
    try {
      await this.send(queued.target, signalOf(work));
      this.#lastFailure = undefined;
      return true;
    } catch (error) {
      this.#restore(queued, work);
      const cause = reportOf(error).message;
      if (cause !== this.#lastFailure) log.warn({ cause }, 'could not wake a run, and will keep trying');
      this.#lastFailure = cause;
      return false;
    }
  }

  #restore(queued: QueuedWake, unsent: MergedWake): void {
    queued.work = queued.work ? mergeWakes(unsent, queued.work) : unsent;
  }
}
