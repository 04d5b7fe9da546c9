import { setTimeout } from 'node:timers/promises';

/** The longest delay that Node's timers take; a longer one would fire at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Waits, and returns whether it did so to the end. It returns false at once when `signal` fires. */
export async function wait(milliseconds: number, signal: AbortSignal | undefined): Promise<boolean> {
  try {
    await setTimeout(Math.min(milliseconds, LONGEST_TIMER_MS), undefined, { signal });
    return true;
  } catch {
    return false;
  }
}
