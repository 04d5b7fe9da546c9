import type { Routes } from '../ingress/translate/routes.js';
import type { Comparer } from './compare.js';
import { type Difference, type Edit, plainEdit } from './edit.js';
import { shortId } from './ids.js';
import { matchOf } from './match.js';
import type { Holdings } from './objects.js';
import { objectsAt } from './slots.js';

/** The only objects that {@link refreshNodes} needs to see. */
export function idsToRefresh({ slots }: Routes): string[] {
  return slots.map(({ name }) => shortId(name));
}

/**
 * The short way for an endpoint change: rewrites upstreams whose routes and services are already as wanted, which
 * is what a look at the whole gateway would decide too. Gives nothing when anything else about them differs.
 */
export function refreshNodes(routes: Routes, held: Holdings, comparer: Comparer): Edit | undefined {
  if (!routes.isPublishable) return undefined;
  const differences: Difference[] = [];
  for (const slot of routes.slots) {
    const id = shortId(slot.name);
    const wanted = objectsAt(slot, id);
    const [route, service, upstream] = [held.routes.get(id), held.services.get(id), held.upstreams.get(id)];
    if (!route || !upstream || matchOf(route, service) !== matchOf(slot.route, slot.service)) return undefined;
    // Its standing among other Ingresses' routes is no concern of an endpoint change.
    const standing = { priority: 0, uris: [] };
    const isSettled =
      comparer.same('routes', { ...route, ...standing }, { ...wanted.routes, ...standing }) &&
      comparer.same('services', service, wanted.services);
    if (!isSettled) return undefined;
    if (!comparer.same('upstreams', upstream, wanted.upstreams)) {
      differences.push({ kind: 'upstreams', id, body: wanted.upstreams, held: upstream });
    }
  }
  return plainEdit('routes', routes.owner, differences);
}
