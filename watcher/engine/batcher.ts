import { batchOf } from '../../rules/engine/batch.js';
import { keyOf, type ObjectRef, targetOf } from '../../rules/kubernetes/ref.js';
import { Burst } from './burst.js';
import type { WatchContext } from './context.js';

/** Wakes objects of one kind: each by its own run, or all those of a burst by the kind's batch. */
export class Batcher {
  readonly #burst = new Burst();

  constructor(
    private readonly kind: string,
    private readonly context: Pick<WatchContext, 'wake'>,
  ) {}

  /** @param areNew The objects have just been created, so none of them has an open run. */
  wake(objects: ObjectRef[], cause: string, areNew = false): void {
    const { kind, context } = this;
    const keys = objects.map(keyOf);
    if (!this.#burst.add(keys)) {
      for (const object of objects) context.wake(targetOf(kind, object), cause);
      return;
    }
    context.wake(batchOf(kind), cause, keys);
    // A run that is blocked or paused has to learn that its cause has gone.
    if (!areNew) for (const object of objects) context.wake(targetOf(kind, object), cause, undefined, 'ifOpen');
  }
}
