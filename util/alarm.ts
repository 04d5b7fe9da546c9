import { LONGEST_TIMER_MS } from './wait.js';

/** Wakes one waiter at the earliest time that anyone has asked for. A ring while nobody waits is kept. */
export class Alarm {
  #dueAt = Infinity;
  #timer: NodeJS.Timeout | undefined;
  #isRinging = false;
  #wake = (): void => undefined;

  /** Does nothing if the delay is unset, or if the alarm is set for an earlier time. */
  ringIn(delayMs: number | undefined): void {
    if (delayMs === undefined || Date.now() + delayMs >= this.#dueAt) return;
    clearTimeout(this.#timer);
    this.#dueAt = Date.now() + delayMs;
    if (delayMs <= 0) this.#ring();
    else this.#timer = setTimeout(() => this.#ring(), Math.min(delayMs, LONGEST_TIMER_MS)).unref();
  }

  /** Returns true when it rings, and false once `signal` has fired. */
  async wait(signal: AbortSignal): Promise<boolean> {
    if (!this.#isRinging && !signal.aborted) {
      await new Promise<void>((resolve) => signal.addEventListener('abort', (this.#wake = () => resolve())));
      signal.removeEventListener('abort', this.#wake);
    }
    this.#isRinging = false;
    return !signal.aborted;
  }

  #ring(): void {
    this.#dueAt = Infinity;
    this.#isRinging = true;
    this.#wake();
  }
}
