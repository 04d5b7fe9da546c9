import { batchOf, MOST_OWN_RUNS } from '../rules/batch.js';
import { keyOf, type ObjectRef, targetOf } from '../rules/kubernetes/ref.js';
import { Burst } from './burst.js';
import type { WatchContext } from './context.js';

/** Changes that follow another this closely are judged together, so that a burst does not begin with ten runs. */
const GATHER_MS = 200;

// Each pass of a batch lists the same objects again, so a burst that is still growing is given a while to end.
const QUIET_MS = 150;
const LONGEST_GATHER_MS = 2000;

interface Change {
  objects: ObjectRef[];
  cause: string;
  /** The objects have just been created, so none of them has an open run. */
  areNew?: boolean;
}

/** Wakes objects of one kind: each by its own run, or all those of a burst by the batch of that kind. */
export class Batcher {
  readonly #burst = new Burst();
  /** Unset while all is quiet. The sweep at the next start finds what a shutdown leaves here. */
  #gathered: Change[] | undefined;

  constructor(
    private readonly kind: string,
    private readonly context: Pick<WatchContext, 'wake'>,
  ) {}

  add(change: Change): void {
    if (change.objects.length === 0) return;
    if (this.#gathered) this.#gathered.push(change);
    else this.#dispatch([change]);
  }

  #dispatch(changes: Change[]): void {
    this.#gathered = undefined;
    if (changes.length === 0) return;
    this.#gather();

    const isBurst = this.#burst.add([...new Set(changes.flatMap(({ objects }) => objects.map(keyOf)))]);
    for (const change of changes) {
      if (isBurst) this.#wakeBatch(change);
      else for (const object of change.objects) this.context.wake(targetOf(this.kind, object), change.cause);
    }
  }

  #gather(): void {
    const gathered: Change[] = (this.#gathered = []);
    const deadline = Date.now() + LONGEST_GATHER_MS;
    const check = (countBefore: number): void => {
      const isGrowing = gathered.length > Math.max(countBefore, MOST_OWN_RUNS);
      if (isGrowing && Date.now() < deadline) setTimeout(check, QUIET_MS, gathered.length).unref();
      else this.#dispatch(gathered);
    };
    setTimeout(check, GATHER_MS, 0).unref();
  }

  #wakeBatch({ objects, cause, areNew }: Change): void {
    const { kind, context } = this;
    context.wake(batchOf(kind), cause, objects.map(keyOf));
    // A run that is blocked or paused has to learn that its cause has gone.
    if (!areNew) for (const object of objects) context.wake(targetOf(kind, object), cause, undefined, 'ifOpen');
  }
}
