import { isObject } from '../../util/json.js';
import type { Asker } from '../rules/run.js';
import { type MergedWake, mergeWakes, readWake } from '../rules/wake.js';

/** An asker that does not fit is dropped, and asks again 10 s later. */
const MAX_ASKERS = 500;

/** What one pass has to serve. */
export interface Requests {
  work: MergedWake;
  askers: Asker[];
}

/** Wakes that no pass has begun to serve. Holding any is the run's dirty flag. */
export class Inbox {
  #mail: Requests | undefined;
  /** The askers that the running pass will answer. */
  #beingServed: Asker[] = [];

  constructor(carried?: Requests) {
    this.#mail = carried;
  }

  get mail(): Requests | undefined {
    return this.#mail;
  }

  receive(signal: unknown): void {
    const asker = askerIn(signal);
    const askers = this.#mail?.askers ?? [];
    // Asking again while a long pass runs must not queue another.
    if (asker && [...askers, ...this.#beingServed].some(({ requestId }) => requestId === asker.requestId)) return;
    this.#mail = {
      work: mergeWakes(this.#mail?.work, readWake(signal)),
      askers: asker && askers.length < MAX_ASKERS ? [...askers, asker] : askers,
    };
  }

  /** Empties the inbox. Call it before the pass reads anything, so that a later change leaves it dirty again. */
  take(): Requests | undefined {
    const mail = this.#mail;
    this.#mail = undefined;
    this.#beingServed = mail?.askers ?? [];
    return mail;
  }

  /** Ends a pass. Anyone who missed their answer may now ask again. */
  finishServing(): void {
    this.#beingServed = [];
  }

  /** Undoes {@link take}, for a pass that was given up. */
  putBack({ work, askers }: Requests): void {
    const later = this.#mail;
    this.#mail = later
      ? { work: mergeWakes(work, later.work), askers: [...askers, ...later.askers] }
      : { work, askers };
  }

  /** Takes the urgent keys. A key that an asker waits on stays, since only the end of a pass answers it. */
  takeKeys(isUrgent: (key: string) => boolean): string[] {
    if (!this.#mail) return [];
    const { work, askers } = this.#mail;
    const taken = work.keys.filter((key) => isUrgent(key) && !askers.some((asker) => asker.key === key));
    const keys = work.keys.filter((key) => !taken.includes(key));
    const isEmpty = !work.everything && keys.length === 0 && askers.length === 0;
    this.#mail = isEmpty ? undefined : { work: { ...work, keys }, askers };
    return taken;
  }
}

function askerIn(signal: unknown): Asker | undefined {
  if (!isObject(signal) || !isObject(signal.asker)) return undefined;
  const { workflowId, requestId, key } = signal.asker;
  if (typeof workflowId !== 'string' || typeof requestId !== 'string') return undefined;
  return { workflowId, requestId, key: typeof key === 'string' ? key : undefined };
}
