import { AsyncLocalStorage } from 'node:async_hooks';
import { setMaxListeners } from 'node:events';

import type { Context } from '@temporalio/activity';

const HEARTBEAT_MS = 2000;

/** The steps of a small pass begin less than this far apart. */
const BETWEEN_QUICK_STEPS_MS = 400;

/** Each takes one object, so that a field can be added later. */
export type Activities = Record<string, (input: never) => Promise<unknown>>;

/** An interface of activities as a plain object type, since only that is assignable to {@link Activities}. */
export type Implemented<Interface> = Pick<Interface, keyof Interface>;

/** Temporal gives up on an attempt without telling it. This works out when that may have happened. */
class AttemptDeadline {
  readonly #controller = new AbortController();
  readonly #deadline: number;
  readonly #silenceMs: number;
  readonly #timer: NodeJS.Timeout;
  #lastBeat = Date.now();

  constructor(context: Context) {
    const { startToCloseTimeoutMs, heartbeatTimeoutMs, isLocal } = context.info;
    this.#deadline = Date.now() + startToCloseTimeoutMs;
    // A local activity lives as long as its workflow task, which has the same 10 s to show a sign of life.
    this.#silenceMs = heartbeatTimeoutMs || 10_000;
    setMaxListeners(0, this.#controller.signal);
    context.cancellationSignal.addEventListener('abort', () => this.#controller.abort());
    this.#timer = setInterval(() => {
      if (this.signal().aborted) return;
      this.#lastBeat = Date.now();
      if (!isLocal) context.heartbeat();
    }, HEARTBEAT_MS);
  }

  /** Reads the clock itself: in a process that was frozen, a request can be ready before any timer has fired. */
  signal(): AbortSignal {
    const now = Date.now();
    if (now > this.#deadline || now - this.#lastBeat > this.#silenceMs) this.#controller.abort();
    return this.#controller.signal;
  }

  end(): void {
    clearInterval(this.#timer);
  }
}

const deadlines = new AsyncLocalStorage<AttemptDeadline>();
let lastQuickStepAt = -Infinity;

/** Fires once a newer attempt may be running. Ask for it anew before each request, and send none after it has fired. */
export function attemptSignal(): AbortSignal | undefined {
  return deadlines.getStore()?.signal();
}

/** Whether this process is probably in the middle of a small pass, whose requests a batch should not crowd out. */
export function isSmallPassRunning(): boolean {
  return Date.now() - lastQuickStepAt < BETWEEN_QUICK_STEPS_MS;
}

/** Runs an activity with its heartbeat, where {@link attemptSignal} can find its deadline. */
export async function runAttempt<T>(context: Context, activity: () => Promise<T>): Promise<T> {
  const deadline = new AttemptDeadline(context);
  if (context.info.isLocal) lastQuickStepAt = Date.now();
  try {
    return await deadlines.run(deadline, activity);
  } finally {
    deadline.end();
  }
}
