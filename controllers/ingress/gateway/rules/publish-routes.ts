import { type JsonObject, sameJson } from '../../../../util/json.js';
import type { Comparer } from './compare.js';
import { type Difference, differencesOf, type Edit } from './edit.js';
import { isBridge } from './ids.js';
import { serviceOf, splitIdsOf } from './links.js';
import { matchOf } from './match.js';
import { type Holdings, objectsIn, type RouteKind, ROUTING_KINDS, textOf, type Write } from './objects.js';
import { bridgeOf, type Placed, placeRoutes, type PlacingContext, type RouteGroup } from './place-routes.js';
import { controlsAccess } from './protections.js';
import type { DesiredRoute } from './translation.js';

/**
 * Brings an owner's routes of one kind to what its manifests say.
 *
 * The Admin API changes one object at a time, and IDs follow positions. Written in place, a reordered rule would send
 * its requests to another rule's backend, and a new backend could be reached before its route's new protection.
 * So such a rule is first built whole under bridge IDs. Its route then switches to the bridge in one write, and back
 * once the service and upstreams behind it are rewritten. At every point each request is served wholly as the old
 * manifest said or wholly as the new one does.
 */
export function publishRoutes(
  owner: string,
  part: RouteKind,
  items: readonly DesiredRoute[],
  context: PlacingContext,
): Edit {
  const { own, comparer } = context;
  const groups = placeRoutes(items, context);
  const sharedPuts = [...new Set(groups.flatMap((group) => group.sharedPuts))];
  const changes = differencesOf(groups.flatMap(objectsOf), own, ROUTING_KINDS, comparer);
  const edit: Edit = { part, subject: owner, differences: [...sharedPuts, ...changes], writes: [], removals: [] };
  if (edit.differences.length === 0) return edit;

  const puts = new Map(changes.flatMap((put) => (put.body ? [[addressOf(put), put] as const] : [])));
  const putsOf = (objects: readonly Placed[]) => objects.flatMap((object) => puts.get(addressOf(object)) ?? []);
  const wanted = new Set(items.map(({ body, service }) => matchOf(body, service?.body)));
  const heldRoutes = objectsIn(own, [part]);
  const facts = { own, heldRoutes, wanted, putsOf, comparer };

  // A guarded route goes first, so that an open one beside it never takes its requests meanwhile.
  const ordered = groups.toSorted((left, right) => Number(isGuarded(right)) - Number(isGuarded(left)));
  const bridged = ordered.flatMap((group) =>
    needsBridge(group, facts) ? { group, bridge: freeBridge(group, facts) } : [],
  );
  const direct = ordered.filter((group) => !bridged.some((each) => each.group === group));
  const isEarly = (group: RouteGroup) => isGuarded(group) && group.routes.every(({ id }) => !own[part].has(id));

  // A route that is going must not outlive its service's rewrite, or it would lead to another rule's backend.
  const rewritten = new Set(bridged.flatMap(({ group }) => serviceIn(group)?.id ?? []));
  const gone = changes.filter(({ body }) => !body);
  const goneEarly = gone.filter(({ kind, held }) => kind === part && rewritten.has(textOf(held?.service_id)));

  edit.writes = [
    ...sharedPuts,
    ...direct.filter(isEarly).flatMap((group) => putsOf(objectsOf(group))),
    ...bridged.flatMap(({ bridge }) => objectsOf(bridge)),
    ...direct.filter((group) => !isEarly(group)).flatMap((group) => putsOf(objectsOf(group))),
    ...bridged.flatMap(({ group, bridge }) => switchedTo(bridge, group, own)),
    ...goneEarly,
    ...bridged.flatMap(({ group }) => objectsOf(group)),
  ];
  const unwanted = [...bridged.flatMap(({ bridge }) => objectsOf(bridge)), ...gone];
  edit.removals = ROUTING_KINDS.toReversed().flatMap((kind) => {
    const ids = unwanted.filter((each) => each.kind === kind && !goneEarly.includes(each)).map(({ id }) => id);
    return [...new Set(ids)].map((id) => ({ kind, id }));
  });
  return edit;
}

interface Facts {
  own: Holdings;
  heldRoutes: readonly Required<Write>[];
  /** What each of the owner's routes is to match. */
  wanted: ReadonlySet<string>;
  putsOf: (objects: readonly Placed[]) => Difference[];
  comparer: Comparer;
}

function needsBridge(group: RouteGroup, { own, heldRoutes, wanted, putsOf, comparer }: Facts): boolean {
  const [service, behind] = [serviceIn(group), putsOf(group.behind)];
  if (behind.length === 0 && putsOf(group.routes).length === 0) return false;

  if (service && behind.length > 0) {
    const users = heldRoutes.filter(({ body }) => body.service_id === service.id);
    if (users.some(({ id }) => !group.routes.some((route) => route.id === id))) return true;
    // A split's weights go by position, so they have to change together with the upstreams that they weigh.
    const hasSplit = [service.body, own.services.get(service.id) ?? {}].some((body) => splitIdsOf(body).length > 0);
    const overwritten = behind.filter(({ held }) => held);
    if (hasSplit && users.length > 0 && overwritten.length > 1) return true;
  }

  return group.routes.some((route) => {
    const held = own[route.kind].get(route.id);
    if (!held) return false;
    if (isBridge(textOf(held.service_id))) return true;
    const takesManyWrites = behind.length + putsOf([route]).length > 1;
    const heldMatch = matchOf(held, serviceOf(held, own));
    if (heldMatch !== matchOf(route.body, service?.body)) return takesManyWrites || wanted.has(heldMatch);
    return takesManyWrites && !protectsAlike(held, route, comparer);
  });
}

/** Whether a held route has the plugins and conditions that are asked for now. */
export function protectsAlike(
  held: JsonObject,
  { kind, body }: Pick<Placed, 'kind' | 'body'>,
  comparer: Comparer,
): boolean {
  const { plugins, vars } = comparer.asSent(kind, held, body);
  return sameJson(plugins, body.plugins) && sameJson(vars, body.vars);
}

/** An interrupted pass may have left a different bridge, which requests still use. That one is left as it is. */
function freeBridge(group: RouteGroup, { own, heldRoutes, comparer }: Facts): RouteGroup {
  for (let attempt = 0; ; attempt++) {
    const bridge = bridgeOf(group, attempt);
    const isInUse = heldRoutes.some(
      ({ id, body }) =>
        bridge.routes.some((route) => route.id === id) ||
        (body.service_id !== undefined && body.service_id === serviceIn(bridge)?.id),
    );
    const isAlike = ({ kind, id, body }: Placed) => !own[kind].has(id) || comparer.same(kind, own[kind].get(id), body);
    if (!isInUse || objectsOf(bridge).every(isAlike)) return bridge;
  }
}

/** The writes that put a group's held routes on its bridge. */
function switchedTo(bridge: RouteGroup, { routes }: RouteGroup, own: Holdings): Write[] {
  const service = serviceIn(bridge);
  return routes.flatMap(({ kind, id, body }) =>
    service && own[kind].has(id) ? { kind, id, body: { ...body, service_id: service.id } } : [],
  );
}

function objectsOf({ behind, routes }: RouteGroup): Placed[] {
  return [...behind, ...routes];
}

function serviceIn({ behind }: RouteGroup): Placed | undefined {
  return behind.at(-1);
}

function isGuarded({ routes }: RouteGroup): boolean {
  return routes.some(({ body }) => controlsAccess(body.plugins));
}

function addressOf({ kind, id }: Write): string {
  return `${kind}/${id}`;
}
