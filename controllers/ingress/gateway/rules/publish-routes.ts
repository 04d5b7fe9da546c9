import { compact, sameJson } from '../../../../engine/rules/json.js';
import { labelledBackend, withBackend } from './backend.js';
import type { Comparer } from './compare.js';
import type { Correction } from './corrections.js';
import { type Difference, differencesOf, type Edit } from './edit.js';
import type { IdAllocator } from './id-allocator.js';
import { bridgeId, shortId } from './ids.js';
import { matchOf } from './match.js';
import { type Holdings, SLOT_KINDS, type SlotKind, type Write } from './objects.js';
import { objectsAt, serviceOf } from './slots.js';
import type { Routes, Slot } from './translation.js';

interface Placed {
  slot: Slot;
  id: string;
}

/**
 * Brings an owner's routes to what its manifests say.
 *
 * The Admin API changes one object at a time, and IDs are positional. Written in place, a reordered path would send
 * its requests to another path's backend, and a new backend could be reached before its route's new protection.
 * So such a path is first built whole under a bridge ID. Its route then switches to the bridge in one write, and
 * back once the service and upstream behind it are rewritten. At every point each request is served wholly as the
 * old manifest said or wholly as the new one does.
 */
export function publishRoutes(
  owner: string,
  routes: Routes,
  own: Holdings,
  ids: IdAllocator,
  comparer: Comparer,
): Edit {
  const placed = routes.slots.map((slot): Placed => {
    const id = ids.idFor(slot.name, own);
    return { id, slot: labelled(slot, id, own, comparer) };
  });
  const target = placed.flatMap((place) => targetOf(place, own));
  const differences = differencesOf(target, own, SLOT_KINDS, comparer);
  const edit: Edit = { part: 'routes', subject: owner, differences, writes: [], removals: [] };
  if (differences.length === 0) return edit;

  const putsAt = (id: string) => differences.filter((put) => put.body && put.id === id);
  const wantedMatches = new Set(routes.slots.map(({ route, service }) => matchOf(route, service)));
  const bridged = placed.filter((place) => needsBridge(place, putsAt(place.id), own, wantedMatches, comparer));
  const direct = placed.filter((place) => !bridged.includes(place));
  const bridges = (kind: SlotKind) => bridged.map(({ slot }): Write => ({ kind, id: bridgeId(slot.name) }));

  edit.writes = [
    ...bridged.flatMap((place) => leaveOldBridge(place, own)),
    ...bridged.flatMap(({ slot }) => putAll(slot, bridgeId(slot.name))),
    ...direct.flatMap(({ id }) => putsAt(id)),
    ...bridged.flatMap(({ slot, id }): Write[] => [
      { kind: 'routes', id, body: { ...objectsAt(slot, id).routes, service_id: bridgeId(slot.name) } },
      ...putAll(slot, id),
    ]),
  ];
  edit.removals = SLOT_KINDS.toReversed().flatMap((kind) => {
    const unwanted = [...bridges(kind), ...differences.filter((gone) => !gone.body && gone.kind === kind)];
    return [...new Set(unwanted.map(({ id }) => id))].map((id) => ({ kind, id }));
  });
  return edit;
}

/** An upstream from before the label gets it with its next nodes, so that a takeover or an upgrade rewrites none. */
function labelled(slot: Slot, id: string, own: Holdings, comparer: Comparer): Slot {
  const held = own.upstreams.get(id);
  const staysBare =
    held !== undefined &&
    !labelledBackend(held) &&
    (comparer.same('upstreams', held, compact({ ...held, nodes: slot.upstream.nodes })) ||
      slot.corrections.some(({ kind, theirs }) => kind === 'upstreams' && theirs?.nodes));
  return staysBare ? slot : { ...slot, upstream: withBackend(slot.upstream, slot.backend) };
}

function targetOf({ slot, id }: Placed, own: Holdings): Difference[] {
  const objects = objectsAt(slot, id);
  const inline = own.services.get(id)?.upstream;
  return SLOT_KINDS.map((kind) => {
    const whole = slot.corrections.filter(({ theirs }) => !theirs);
    const corrections: Correction[] = [...whole, ...slot.corrections.filter((one) => one.theirs && one.kind === kind)];
    if (id !== shortId(slot.name)) corrections.push({ name: 'IdCollision', kind });
    if (inline && kind !== 'routes') {
      const theirs =
        kind === 'services' ? { upstream: inline, upstream_id: own.services.get(id)?.upstream_id } : undefined;
      corrections.push({ name: 'InlineUpstream', kind, theirs });
    }
    return { kind, id, body: objects[kind], corrections };
  });
}

function needsBridge(
  { slot, id }: Placed,
  puts: Difference[],
  own: Holdings,
  wantedMatches: ReadonlySet<string>,
  comparer: Comparer,
): boolean {
  const held = own.routes.get(id);
  if (!held || puts.length === 0) return false;
  if (held.service_id === bridgeId(slot.name)) return true;
  const heldMatch = matchOf(held, serviceOf(held, own));
  if (heldMatch !== matchOf(slot.route, slot.service)) return puts.length > 1 || wantedMatches.has(heldMatch);
  const { plugins, vars } = comparer.asSent('routes', held, slot.route);
  return puts.length > 1 && !(sameJson(plugins, slot.route.plugins) && sameJson(vars, slot.route.vars));
}

/** An interrupted pass may have left routes on the bridge. It is about to be rebuilt, so they step off it first. */
function leaveOldBridge({ slot, id }: Placed, own: Holdings): Write[] {
  const bridge = bridgeId(slot.name);
  const [upstream, service, route] = [own.upstreams.get(bridge), own.services.get(bridge), own.routes.get(id)];
  const onBridge = own.routes.get(bridge);
  const isRebuiltAlike = SLOT_KINDS.every((kind) => sameJson(own[kind].get(bridge), objectsAt(slot, bridge)[kind]));
  if (isRebuiltAlike) return [];

  const writes: Write[] = [];
  if (upstream && service && route?.service_id === bridge) {
    writes.push(
      { kind: 'upstreams', id, body: { ...upstream, id } },
      { kind: 'services', id, body: { ...service, id, upstream_id: id } },
      { kind: 'routes', id, body: { ...route, service_id: id } },
    );
  }
  return onBridge ? [...writes, { kind: 'routes', id: bridge }] : writes;
}

function putAll(slot: Slot, id: string): Write[] {
  const objects = objectsAt(slot, id);
  return SLOT_KINDS.map((kind) => ({ kind, id, body: objects[kind] }));
}
