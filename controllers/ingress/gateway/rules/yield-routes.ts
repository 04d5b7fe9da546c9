import type { JsonObject } from '../../../../engine/rules/json.js';
import type { Difference } from './edit.js';
import { matchOf } from './match.js';
import { textOf, textsOf } from './objects.js';
import type { Routes } from './translation.js';

/** The lowest priority among the live routes on each host and URI. */
export class LiveRoutes {
  readonly #lowest = new Map<string, number>();
  readonly #matches = new Set<string>();

  add(route: JsonObject, service: JsonObject | undefined): void {
    this.#matches.add(matchOf(route, service));
    for (const place of placesOf(route, service)) {
      this.#lowest.set(place, Math.min(this.#lowest.get(place) ?? Infinity, priorityOf(route)));
    }
  }

  /** A route that only waits for its deletion must not take requests from the one that replaces it. */
  below(kept: readonly Difference[]): Difference[] {
    return this.#lower(kept, () => true);
  }

  /** Nor may a last good route whose path has left its manifest, and is now another owner's: the two would tie. */
  belowIfGivenUp(kept: readonly Difference[], { slots }: Routes): Difference[] {
    const claimed = new Set(slots.map(({ route, service }) => matchOf(route, service)));
    return this.#lower(kept, (match) => this.#matches.has(match) && !claimed.has(match));
  }

  #lower(kept: readonly Difference[], yields: (match: string) => boolean): Difference[] {
    const services = new Map(kept.flatMap(({ kind, id, body }) => (kind === 'services' ? [[id, body] as const] : [])));
    return kept.map((object) => {
      const { kind, body } = object;
      if (kind !== 'routes' || !body) return object;
      const service = services.get(textOf(body.service_id));
      if (!yields(matchOf(body, service))) return object;
      const lowest = Math.min(...placesOf(body, service).map((place) => this.#lowest.get(place) ?? Infinity));
      return priorityOf(body) < lowest ? object : { ...object, body: { ...body, priority: lowest - 1 } };
    });
  }
}

function placesOf(route: JsonObject, service: JsonObject | undefined): string[] {
  const hosts = service?.hosts ? textsOf(service.hosts) : [''];
  return hosts.flatMap((host) => textsOf(route.uris).map((uri) => `${host} ${uri}`));
}

function priorityOf({ priority }: JsonObject): number {
  return typeof priority === 'number' ? priority : 0;
}
