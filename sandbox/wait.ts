import { setTimeout as sleep } from 'node:timers/promises';

export interface WaitOptions {
  /** @default 120_000 */
  timeoutMs?: number;
  /** @default 100 */
  intervalMs?: number;
  /** Ends the wait with the signal's reason. */
  signal?: AbortSignal;
}

/** Repeats `check` until it stops throwing. Its last error is the reason given for a timeout. */
export async function waitFor<T>(
  what: string,
  check: () => Promise<T>,
  { timeoutMs = 120_000, intervalMs = 100, signal }: WaitOptions = {},
): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    signal?.throwIfAborted();
    try {
      return await check();
    } catch (error) {
      if (performance.now() > deadline) {
        throw new Error(`waited ${timeoutMs / 1000} s for ${what}: ${messageOf(error)}`, { cause: error });
      }
    }
    await sleep(intervalMs);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
