import { setTimeout as sleep } from 'node:timers/promises';

/** Bridges the gap between two steps of one pass. */
const AFTER_STEP_MS = 50;

/** The most that one write gives way, so that neither a hanging step nor an endless line of them stops a batch. */
const LONGEST_WAIT_MS = 400;

/**
 * A batch keeps so many requests in flight that a small change would queue behind them at the API server, once for each
 * of its own. So batches begin no write while a quick step runs in the same process.
 */
export class RightOfWay {
  #running = 0;
  #lastEndedAt = -Infinity;

  async take<T>(step: () => Promise<T>): Promise<T> {
    this.#running++;
    try {
      return await step();
    } finally {
      this.#running--;
      this.#lastEndedAt = Date.now();
    }
  }

  async give(): Promise<void> {
    const deadline = Date.now() + LONGEST_WAIT_MS;
    while (this.#isTaken() && Date.now() < deadline) await sleep(AFTER_STEP_MS / 2);
  }

  #isTaken(): boolean {
    return this.#running > 0 || Date.now() - this.#lastEndedAt < AFTER_STEP_MS;
  }
}
