import { MOST_OWN_RUNS } from '../../rules/engine/batch.js';

/** A burst ends once no object has changed for this long. */
const QUIET_MS = 1000;

/**
 * Tells a few changes from many. A few objects each get a run, which is their record in the UI. The objects of a burst
 * go as keys to a run that they share. One object that changes over and over is no burst.
 */
export class Burst {
  readonly #keys = new Set<string>();
  #lastChangeAt = -Infinity;

  /** Counts objects that have just changed, and returns whether they are part of a burst. */
  add(keys: readonly string[]): boolean {
    if (keys.length === 0) return false;
    const now = Date.now();
    if (now - this.#lastChangeAt > QUIET_MS) this.#keys.clear();
    this.#lastChangeAt = now;
    for (const key of keys) if (this.#keys.size <= MOST_OWN_RUNS) this.#keys.add(key);
    return this.#keys.size > MOST_OWN_RUNS;
  }
}
