import { compact, isObject, type JsonObject, sameJson } from '../../../../engine/rules/json.js';
import { type Backends, labelledBackend, withBackend } from './backend.js';
import type { Comparer } from './compare.js';
import type { Difference } from './edit.js';
import { isBridge } from './ids.js';
import { matchOf } from './match.js';
import { type Holdings, textOf } from './objects.js';
import { UPSTREAM_LABELS } from './ownership.js';
import { serviceOf } from './slots.js';
import type { Routes, Slot } from './translation.js';

/** What is known today of an owner whose routes are kept. One that was deleted has no `routes`. */
export interface Following {
  routes?: Routes;
  backends: Backends;
  /** The gateway has no record yet. Whoever wrote to it until now sent each path to today's backend. */
  isTakeover?: boolean;
}

/** The routes in `held`, with what they refer to, as they are but for their nodes. */
export function keptRoutes(held: Holdings, following: Following, comparer: Comparer): Difference[] {
  const routes = [...held.routes].map(([id, route]) => ({ id, route, match: matchOf(route, serviceOf(route, held)) }));
  const settled = new Set(routes.flatMap(({ id, match }) => (isBridge(id) ? [] : match)));
  const slots = (following.routes?.slots ?? []).map((slot) => ({ slot, match: matchOf(slot.route, slot.service) }));
  const kept = new Map<string, Difference>();
  const keep = (object: Difference) => object.body && kept.set(`${object.kind}/${object.id}`, object);

  for (const { id, route, match } of routes) {
    if (isBridge(id) && settled.has(match)) continue;
    // IDs follow a path's position, so only the host and path say which of today's paths this route serves.
    const alike = slots.filter((each) => each.match === match).map(({ slot }) => slot);
    const current = alike.find(({ name }) => name === route.name) ?? alike[0];
    const serviceId = textOf(route.service_id);
    const service = held.services.get(serviceId);
    const { upstream: inline, ...withoutInline } = service ?? {};
    const upstream = isObject(inline)
      ? compact({ ...inline, id: serviceId, name: service?.name, labels: UPSTREAM_LABELS })
      : held.upstreams.get(serviceId);

    const isAsAsked = current && following.routes?.isPublishable && protectsAlike(route, current, comparer);
    const followed = upstream && withLiveNodes(upstream, following, current, isAsAsked === true);
    const corrections: Difference['corrections'] = [
      { name: 'BackendLabel', kind: 'upstreams', theirs: { labels: upstream?.labels } },
    ];
    if (isObject(inline) && followed) {
      keep({ kind: 'upstreams', id: serviceId, body: followed });
      keep({ kind: 'services', id: serviceId, body: { ...withoutInline, upstream_id: serviceId } });
    } else {
      keep({ kind: 'upstreams', id: serviceId, body: followed ?? held.upstreams.get(serviceId), corrections });
      keep({ kind: 'services', id: serviceId, body: service });
    }
    keep({ kind: 'routes', id, body: route });
  }
  return [...kept.values()];
}

/**
 * Today's path may name a new backend together with a protection that the kept route lacks. So it is trusted only
 * when the route is as it asks, and otherwise the nodes themselves have to say whose they are.
 */
function withLiveNodes(
  upstream: JsonObject,
  { backends, isTakeover }: Following,
  current: Slot | undefined,
  isAsAsked: boolean,
): JsonObject | undefined {
  const identified = () =>
    backends.identify(upstream.nodes, current?.backend) ?? (isTakeover ? current?.backend : undefined);
  const backend = labelledBackend(upstream) ?? (isAsAsked ? current?.backend : identified());
  const nodes = backend && backends.nodesOf(backend);
  return backend && nodes && withBackend({ ...upstream, nodes }, backend);
}

function protectsAlike(route: JsonObject, slot: Slot, comparer: Comparer): boolean {
  const { plugins, vars } = comparer.asSent('routes', route, slot.route);
  return sameJson(plugins, slot.route.plugins) && sameJson(vars, slot.route.vars);
}

/** What an endpoint change comes to: those of {@link keptRoutes} whose nodes differ, and nothing else. */
export function nodeChanges(held: Holdings, following: Following, comparer: Comparer): Difference[] {
  return keptRoutes(held, following, comparer).flatMap(({ kind, id, body }) => {
    const current = held[kind].get(id);
    if (!body || kind === 'routes') return [];
    const isSame = current && comparer.same(kind, current, compact({ ...body, labels: current.labels }));
    return isSame ? [] : [{ kind, id, body, held: current }];
  });
}
