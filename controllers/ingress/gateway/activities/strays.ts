import { distinct } from '../../../../util/collections.js';

/** The Services that an owner's routes follow, by owner. */
export type Followed = Map<string, string[]>;

/**
 * The owners whose routes on one gateway may follow other Services than their manifests name: they were edited or
 * deleted, or have lost their class. The watcher's index cannot lead from those Services to them, so this does.
 */
export class Strays {
  /** An entry is replaced and never changed, so that {@link learn} can tell whether its owner was edited meanwhile. */
  readonly #followed: Followed = new Map();

  get isEmpty(): boolean {
    return this.#followed.size === 0;
  }

  add(owner: string, services: string[]): void {
    this.#followed.set(owner, distinct([...(this.#followed.get(owner) ?? []), ...services]));
  }

  following(isChanged: (service: string) => boolean): string[] {
    return [...this.#followed].flatMap(([owner, services]) => (services.some(isChanged) ? owner : []));
  }

  /** The entries of these owners, or of all. Take them before the gateway is read. */
  snapshot(owners?: ReadonlySet<string>): Followed {
    return new Map([...this.#followed].filter(([owner]) => owners?.has(owner) ?? true));
  }

  /** Replaces the entries of a snapshot by what was then found on the gateway. */
  learn(snapshot: Followed, found: Followed): void {
    for (const [owner, entry] of snapshot) if (this.#followed.get(owner) === entry) this.#followed.delete(owner);
    for (const [owner, services] of found) this.add(owner, services);
  }
}
