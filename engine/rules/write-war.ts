import { LRUCache } from 'lru-cache';

import type { Problem } from './fault.js';

export const WRITE_WAR = 'WriteWar';

/** The same write may be made this often in a row before it is held back. */
const FREE_WRITES = 3;

/** A write that stood this long was not undone by a controller that watches the object. */
const SETTLED_MS = 30_000;

const FIRST_WAIT_MS = 20_000;
const LONGEST_WAIT_MS = 600_000;

/** Our successive, equal writes to one object. Times are in milliseconds since the epoch. */
interface Streak {
  writes: number;
  lastWriteAt: number;
  /** When we first saw that the last write had been undone. */
  undoneAt?: number;
}

/**
 * Backs off from a write that another controller keeps undoing. A key names the object and what is written to it, and
 * must change with the inputs, so that an edit is never held back. Each worker counts for itself, and what it forgets
 * costs only a few more writes.
 */
export class WriteWars {
  readonly #streaks = new LRUCache<string, Streak>({ maxSize: 20_000, sizeCalculation: () => 1 });

  /** Notes that the write is needed, and returns how long to hold it back. Each write that is undone doubles the wait. */
  waitBefore(key: string, now: number): number {
    const streak = this.#streaks.get(key);
    if (!streak) return 0;
    streak.undoneAt ??= now;
    if (streak.undoneAt - streak.lastWriteAt >= SETTLED_MS) streak.writes = 0;
    if (streak.writes < FREE_WRITES) return 0;
    const waitMs = Math.min(FIRST_WAIT_MS * 2 ** (streak.writes - FREE_WRITES), LONGEST_WAIT_MS);
    return Math.max(0, streak.lastWriteAt + waitMs - now);
  }

  /** Call this when we undo a write ourselves, so that making it again is not taken for a war. */
  forget(key: string): void {
    this.#streaks.delete(key);
  }

  noteWritten(key: string, now: number): void {
    this.#streaks.set(key, { writes: (this.#streaks.get(key)?.writes ?? 0) + 1, lastWriteAt: now });
  }
}

/** @param object Its kind and name, such as `Secret fleet/pool-azure-json`. */
export function writeWar(object: string, fix: string): Problem {
  return {
    reason: WRITE_WAR,
    message: `another writer keeps undoing our changes to ${object}, so we are holding back`,
    fix,
  };
}
