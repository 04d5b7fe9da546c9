import { compact, isObject, type JsonObject } from '../json.js';
import type { Slot } from '../ingress/translate/routes.js';
import { isBridge } from './ids.js';
import { matchOf } from './match.js';
import { type Holdings, textOf, type Write } from './objects.js';
import { serviceOf } from './slots.js';

/**
 * The last good routes of an Ingress that cannot be published: those in `held`, with what they refer to.
 * A route's nodes are refreshed only from a current path with its host and path, wherever that now stands.
 */
export function keptRoutes(held: Holdings, slots: readonly Slot[]): Write[] {
  const routes = [...held.routes].map(([id, route]) => ({ id, route, match: matchOf(route, serviceOf(route, held)) }));
  const settled = new Set(routes.flatMap(({ id, match }) => (isBridge(id) ? [] : match)));
  const kept = new Map<string, Write>();
  const keep = (kind: Write['kind'], id: string, body: JsonObject | undefined) => {
    if (body) kept.set(`${kind}/${id}`, { kind, id, body });
  };

  for (const { id, route, match } of routes) {
    if (isBridge(id) && settled.has(match)) continue;
    const alike = slots.filter((slot) => matchOf(slot.route, slot.service) === match);
    const current = alike.find(({ name }) => name === route.name) ?? alike[0];
    const serviceId = textOf(route.service_id);
    const [service, upstream] = [held.services.get(serviceId), held.upstreams.get(serviceId)];
    const { upstream: inline, ...withoutInline } = service ?? {};

    if (current && isObject(inline)) {
      const { name, labels, nodes } = current.upstream;
      keep('upstreams', serviceId, compact({ ...inline, id: serviceId, name, labels, nodes }));
      keep('services', serviceId, { ...withoutInline, upstream_id: serviceId });
    } else {
      keep('upstreams', serviceId, upstream && compact({ ...upstream, nodes: (current?.upstream ?? upstream).nodes }));
      keep('services', serviceId, service);
    }
    keep('routes', id, route);
  }
  return [...kept.values()];
}
