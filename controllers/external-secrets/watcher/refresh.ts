import { LONGEST_TIMER_MS } from '../../../engine/clients/wait.js';
import { refreshOf } from '../rules/goal.js';

const SHORTEST_MS = 1000;

/** Keeps each parent's `refreshTime`. A converged run is closed, so it cannot hold a timer itself. */
export class RefreshTimers {
  readonly #timers = new Map<string, { periodMs: number; timer: NodeJS.Timeout }>();

  constructor(
    private readonly onDue: (name: string) => void,
    signal: AbortSignal,
  ) {
    signal.addEventListener('abort', () => {
      for (const name of this.#timers.keys()) this.clear(name);
    });
  }

  set(name: string, refreshTime: string | undefined): void {
    const { periodMs } = refreshOf(refreshTime);
    if (this.#timers.get(name)?.periodMs === periodMs) return;
    this.clear(name);
    if (periodMs <= 0) return;
    const timer = setInterval(() => this.onDue(name), Math.min(Math.max(periodMs, SHORTEST_MS), LONGEST_TIMER_MS));
    this.#timers.set(name, { periodMs, timer: timer.unref() });
  }

  clear(name: string): void {
    clearInterval(this.#timers.get(name)?.timer);
    this.#timers.delete(name);
  }
}
