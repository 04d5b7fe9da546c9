import type { JsonObject } from '../../../../util/json.js';
import type { Difference } from './edit.js';
import type { Intent } from './intent.js';
import { isAsWritten, matchOf, priorityOf } from './match.js';
import { textOf } from './objects.js';
import { placesOf } from './route-contests.js';
import type { DesiredRoute } from './translation.js';

/** The routes that are being published, below which some kept routes have to go. */
export class LiveRoutes {
  /** The lowest priority on each host and URI. */
  readonly #lowest = new Map<string, number>();
  readonly #matches = new Set<string>();

  constructor(routes: readonly DesiredRoute[]) {
    for (const { body, service } of routes) {
      this.#matches.add(matchOf(body, service?.body));
      for (const place of placesOf(body, service?.body)) {
        this.#lowest.set(place, Math.min(this.#lowest.get(place) ?? Infinity, priorityOf(body)));
      }
    }
  }

  /**
   * A route that only waits for its deletion must not take requests from the one that replaces it. Nor may a last good
   * route whose path has left its manifest and is now another owner's, since the two would tie. A priority that a
   * manifest states is lowered only under a route with the very same match.
   */
  ranked(kept: Difference[], intent: Intent): Difference[] {
    if (intent.action === 'retire') {
      return this.#lower(kept, (match, route) => !isAsWritten(route) || this.#matches.has(match));
    }
    if (intent.action !== 'serve' || kept.length === 0) return kept;
    const claimed = new Set(intent.routes.items.map(({ body, service }) => matchOf(body, service?.body)));
    return this.#lower(kept, (match) => this.#matches.has(match) && !claimed.has(match));
  }

  #lower(kept: readonly Difference[], yields: (match: string, route: JsonObject) => boolean): Difference[] {
    const services = new Map(kept.flatMap(({ kind, id, body }) => (kind === 'services' ? [[id, body] as const] : [])));
    return kept.map((object) => {
      const { kind, body } = object;
      if (kind !== 'routes' || !body) return object;
      const service = services.get(textOf(body.service_id));
      if (!yields(matchOf(body, service), body)) return object;
      const lowest = Math.min(...placesOf(body, service).map((place) => this.#lowest.get(place) ?? Infinity));
      return priorityOf(body) < lowest ? object : { ...object, body: { ...body, priority: lowest - 1 } };
    });
  }
}
