import type { JsonObject } from '../json.js';
import type { Difference } from './edit.js';
import { textOf, textsOf } from './objects.js';

/** The lowest priority among the live routes on each host and URI. */
export class LiveRoutes {
  readonly #lowest = new Map<string, number>();

  add(route: JsonObject, service: JsonObject | undefined): void {
    for (const place of placesOf(route, service)) {
      this.#lowest.set(place, Math.min(this.#lowest.get(place) ?? Infinity, priorityOf(route)));
    }
  }

  /** A route that only waits for its deletion must not take requests from the one that replaces it. */
  below(kept: readonly Difference[]): Difference[] {
    return kept.map((object) => {
      const { kind, body } = object;
      if (kind !== 'routes' || !body) return object;
      const service = kept.find((each) => each.kind === 'services' && each.id === textOf(body.service_id))?.body;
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
