import { GATEWAYS, type Ingress, type World } from '../world.js';
import { wantedChildren } from './fan-outs.js';
import { wantedObjects } from './gateways.js';

/** What the versions of the world so far have in common, and all that any of them asked for. */
export class Past {
  now: World;
  /** Ingresses whose objects someone changed on a gateway. What they serve is then not the product's doing. */
  readonly tampered = new Set<string>();
  /** Whether the crowd's children may go: a person has approved that, or too few are left for the guard to hold. */
  mayLoseCrowd = false;
  readonly #alwaysWanted: Set<string>;
  /** The Ingresses that have always been on one of our gateways, if not always on the same. */
  readonly alwaysServed: Set<string>;
  /** A version that was only ever paused must not take effect, so it is in neither of these. */
  readonly #revisions = new Set<number>();
  readonly #versions = new Map<string, Map<string, Ingress>>();

  constructor(first: World) {
    this.now = first;
    this.#alwaysWanted = wantedIn(first);
    this.alwaysServed = new Set(Object.keys(first.ingresses));
  }

  /** Call it before the cluster hears of the version. */
  add(world: World) {
    this.now = world;
    this.#narrowTo(world);
    for (const { revision, isPaused } of Object.values(world.fanOuts)) if (!isPaused) this.#revisions.add(revision);
    for (const [name, ingress] of Object.entries(world.ingresses).filter(([, { isPaused }]) => !isPaused)) {
      this.#versions.set(name, (this.#versions.get(name) ?? new Map()).set(JSON.stringify(ingress), ingress));
    }
  }

  /** Notes that an object is about to be gone for a moment. */
  addGap(collection: 'fanOuts' | 'ingresses' | 'pools', name: string) {
    const { [name]: gone, ...others } = this.now[collection];
    this.#narrowTo({ ...this.now, [collection]: others });
  }

  /** @param key `ExternalSecret/namespace/name`, or `gateway/kind/id`. */
  wasAlwaysWanted(key: string) {
    return this.#alwaysWanted.has(key);
  }

  wasReleased(revision: number) {
    return this.#revisions.has(revision);
  }

  ingressVersions() {
    return [...this.#versions].map(([name, versions]) => ({ name, versions: [...versions.values()] }));
  }

  #narrowTo(world: World) {
    for (const name of this.alwaysServed) {
      if ((world.ingresses[name]?.className ?? 'other') === 'other') this.alwaysServed.delete(name);
    }
    const wanted = wantedIn(world);
    // An invalid object freezes what it has, so it gives nothing up.
    const frozen = Object.values(world.fanOuts).flatMap(({ selection, childName }) =>
      selection.by === 'invalid selector' ? childName : [],
    );
    for (const key of this.#alwaysWanted) {
      const [kind, namespace, name] = key.split('/');
      const isFrozen = kind === 'ExternalSecret' && frozen.includes(name) && namespace in world.namespaces;
      if (!wanted.has(key) && !isFrozen) this.#alwaysWanted.delete(key);
    }
  }
}

function wantedIn(world: World) {
  return new Set([
    ...wantedChildren(world).map(({ namespace, name }) => `ExternalSecret/${namespace}/${name}`),
    ...GATEWAYS.flatMap((gateway) => Object.keys(wantedObjects(world, gateway)).map((key) => `${gateway}/${key}`)),
  ]);
}
