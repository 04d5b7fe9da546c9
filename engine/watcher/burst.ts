import { MOST_OWN_RUNS } from '../rules/batch.js';
import { parseKey } from '../rules/kubernetes/ref.js';

const SECOND_MS = 1000;

/** About as many runs as one core of Temporal serves in a second. */
const MOST_IN_A_SECOND = 15;

/**
 * Tells a few changes from many. A few objects each get a run, which is their record in the UI. The objects of a burst
 * go as keys to a run that they share.
 *
 * A burst is many objects at once, or many of one namespace with no quiet second between them. Neither one object that
 * changes over and over nor a trickle from many tenants is a burst.
 */
export class Burst {
  readonly #objects = new LastSecond<true>();
  readonly #streaks = new LastSecond<Set<string>>();

  /** Counts objects that have just changed, each as `namespace/name`, and returns whether they are part of a burst. */
  add(keys: readonly string[]): boolean {
    let isBurst = keys.length > MOST_OWN_RUNS;
    for (const key of keys) {
      const { namespace = '' } = parseKey(key);
      const streak = this.#streaks.get(namespace) ?? new Set();
      if (streak.size <= MOST_OWN_RUNS) streak.add(key);
      this.#streaks.set(namespace, streak);
      this.#objects.set(key, true);
      isBurst ||= streak.size > MOST_OWN_RUNS || this.#objects.size > MOST_IN_A_SECOND;
    }
    return isBurst;
  }
}

/** A map that forgets an entry a second after it was last set. */
class LastSecond<Value> {
  /** The oldest comes first. */
  readonly #entries = new Map<string, { value: Value; setAt: number }>();

  get size(): number {
    this.#forget();
    return this.#entries.size;
  }

  get(key: string): Value | undefined {
    this.#forget();
    return this.#entries.get(key)?.value;
  }

  set(key: string, value: Value): void {
    this.#forget();
    this.#entries.delete(key);
    this.#entries.set(key, { value, setAt: Date.now() });
  }

  #forget(): void {
    for (const [key, { setAt }] of this.#entries) {
      if (Date.now() - setAt <= SECOND_MS) return;
      this.#entries.delete(key);
    }
  }
}
