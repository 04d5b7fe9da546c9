import { compact, isObject, type JsonObject } from '../../../../util/json.js';
import { type BackendRef, type Backends, labelledBackend, withBackend } from './backend.js';
import type { Comparer } from './compare.js';
import type { Difference } from './edit.js';
import { isBridge } from './ids.js';
import { isShared, nameOf, serviceOf, splitIdsOf } from './links.js';
import { matchOf } from './match.js';
import { type Holdings, objectsIn, ROUTE_KINDS, textOf } from './objects.js';
import { UPSTREAM_LABELS } from './ownership.js';
import { protectsAlike } from './publish-routes.js';
import type { DesiredService, Routes } from './translation.js';

/** What is known today of an owner whose routes are kept. One that was deleted has no `routes`. */
export interface Following {
  routes?: Routes;
  backends: Backends;
  /** Another controller wrote this kind until now, and sent each path to today's backend. */
  isTakeover?: boolean;
}

/** The routes in `held`, with what they refer to, as they are but for their nodes. */
export function keptRoutes(held: Holdings, following: Following, comparer: Comparer): Difference[] {
  const routes = objectsIn(held, ROUTE_KINDS).map((route) => ({
    route,
    match: matchOf(route.body, serviceOf(route.body, held)),
  }));
  const settled = new Set(routes.flatMap(({ route, match }) => (isBridge(route.id) ? [] : match)));
  const desired = (following.routes?.items ?? []).map((item) => ({
    item,
    match: matchOf(item.body, item.service?.body),
  }));
  const kept = new Map<string, Difference>();

  for (const { route, match } of routes) {
    if (isBridge(route.id) && settled.has(match)) continue;
    // IDs follow positions, so only what a route matches says which of today's routes it stands for.
    const alike = desired.filter((each) => each.match === match).map(({ item }) => item);
    const current = alike.find(({ name }) => name === nameOf(route.body)) ?? alike[0];
    const isAsAsked = current && following.routes?.isPublishable && protectsAlike(route.body, current, comparer);
    const today = { ...following, service: current?.service, isAsAsked: isAsAsked === true };
    for (const object of [...keptService(textOf(route.body.service_id), held, today), route]) {
      if (object.body) kept.set(`${object.kind}/${object.id}`, object);
    }
  }
  return [...kept.values()];
}

/** What the manifest says today of one kept route. */
interface Today extends Following {
  service: DesiredService | undefined;
  isAsAsked: boolean;
}

/** A service with its upstreams. An inline upstream moves into an object of its own, where its nodes can be followed. */
function keptService(id: string, held: Holdings, today: Today): Difference[] {
  const service = held.services.get(id);
  const { upstream: inline, ...withoutInline } = service ?? {};
  const keptUpstream = (upstreamId: string, likely: BackendRef | undefined): Difference => {
    const upstream = held.upstreams.get(upstreamId);
    return {
      kind: 'upstreams',
      id: upstreamId,
      body: (upstream && withLiveNodes(upstream, likely, today)) ?? upstream,
      corrections: [{ name: 'BackendLabel', kind: 'upstreams', theirs: { labels: upstream?.labels } }],
    };
  };
  const splits = splitIdsOf(service ?? {}).map((splitId) => {
    const name = held.upstreams.get(splitId)?.name;
    return keptUpstream(splitId, today.service?.splitUpstreams?.find((each) => each.name === name)?.backend);
  });

  const likely = today.service?.upstream.backend;
  const moved =
    isObject(inline) &&
    withLiveNodes(compact({ ...inline, id, name: service?.name, labels: UPSTREAM_LABELS }), likely, today);
  return moved
    ? [
        ...splits,
        { kind: 'upstreams', id, body: moved },
        { kind: 'services', id, body: { ...withoutInline, upstream_id: id } },
      ]
    : [...splits, keptUpstream(id, likely), { kind: 'services', id, body: service }];
}

/**
 * Today's manifest may name a new backend together with a protection that the kept route lacks. So its backend is
 * trusted only when the route is as it asks. Otherwise the nodes themselves have to show which Service they are from.
 */
function withLiveNodes(
  upstream: JsonObject,
  likely: BackendRef | undefined,
  { backends, isTakeover, isAsAsked }: Today,
): JsonObject | undefined {
  if (isShared(upstream) || upstream.discovery_type) return undefined;
  const identified = () => backends.identify(upstream.nodes, likely) ?? (isTakeover ? likely : undefined);
  const backend = labelledBackend(upstream) ?? (isAsAsked ? likely : identified());
  const nodes = backend && backends.nodesOf(backend);
  return backend && nodes && withBackend({ ...upstream, nodes }, backend);
}

/** The writes for an endpoint change: those of {@link keptRoutes} whose nodes differ, and nothing else. */
export function nodeChanges(held: Holdings, following: Following, comparer: Comparer): Difference[] {
  return keptRoutes(held, following, comparer).flatMap(({ kind, id, body }) => {
    const current = held[kind].get(id);
    if (!body || (kind !== 'upstreams' && kind !== 'services')) return [];
    const isSame = current && comparer.same(kind, current, compact({ ...body, labels: current.labels }));
    return isSame ? [] : [{ kind, id, body, held: current }];
  });
}
