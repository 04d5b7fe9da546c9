import { isObject, type Json, type JsonObject } from '../../../../util/json.js';
import { type Holdings, labelOf, noHoldings, type RouteKind, textOf, textsOf } from './objects.js';

// How routes, services and upstreams refer to each other.

/** On a split's upstream: the ID of its service. The Go controller groups upstreams by it. */
export const SERVICE_ID_LABEL = '__ADC_UPSTREAM_SERVICE_ID';

export function serviceOf(route: JsonObject, held: Holdings): JsonObject | undefined {
  return held.services.get(textOf(route.service_id));
}

/** Empty for every host. */
export function hostsOf(route: JsonObject, service: JsonObject | undefined): string[] {
  return textsOf(route.hosts ?? service?.hosts);
}

/** The Admin API takes no name for a stream route, so a label holds it. */
export function nameOf(object: JsonObject): string {
  return textOf(object.name) || labelOf(object, '__ADC_NAME');
}

/** The IDs of the upstreams that the `traffic-split` plugin of a service or a route refers to. */
export function splitIdsOf(object: JsonObject): string[] {
  return splitRulesOf(object).flatMap((entries) => entries.map(({ upstream_id: id }) => textOf(id)).filter(Boolean));
}

/** The weighted upstreams of each rule of a `traffic-split`. An entry with no ID stands for the service's own. */
export function splitRulesOf({ plugins }: JsonObject): JsonObject[][] {
  const rules = objectsAt(isObject(plugins) ? plugins['traffic-split'] : undefined, 'rules');
  return rules.map((rule) => objectsAt(rule, 'weighted_upstreams'));
}

/** A service whose split has an ID in place of each upstream's name. */
export function withSplitIds(service: JsonObject, ids: ReadonlyMap<string, string>): JsonObject {
  const { plugins } = service;
  const split = isObject(plugins) ? plugins['traffic-split'] : undefined;
  if (!isObject(plugins) || !isObject(split)) return service;
  const withId = (entry: JsonObject): JsonObject => {
    const id = ids.get(textOf(entry.upstream_id));
    return id === undefined ? entry : { ...entry, upstream_id: id };
  };
  const rules = objectsAt(split, 'rules').map((rule) => ({
    ...rule,
    weighted_upstreams: objectsAt(rule, 'weighted_upstreams').map(withId),
  }));
  return { ...service, plugins: { ...plugins, 'traffic-split': { ...split, rules } } };
}

/** An upstream of one owner has a third part to its name. */
export function isSharedName(name: string): boolean {
  return /^[^_]+_[^_]+$/.test(name);
}

export function isShared(upstream: JsonObject): boolean {
  return isSharedName(textOf(upstream.name));
}

/** The kind of route that a service or an upstream is for. */
export function routeKindOf({ name }: JsonObject): RouteKind {
  return /_(?:TCP|UDP)$/.test(textOf(name)) ? 'stream_routes' : 'routes';
}

/** An owner's routes of one kind, with their services and upstreams. Objects of other kinds may come along. */
export function routesOfKind(own: Holdings, kind: RouteKind): Holdings {
  const isOwn = (object: JsonObject) => routeKindOf(object) === kind;
  const other = kind === 'routes' ? own.stream_routes : own.routes;
  if (other.size === 0 && [...own.services.values(), ...own.upstreams.values()].every(isOwn)) return own;
  const only = (objects: Map<string, JsonObject>) => new Map([...objects].filter(([, object]) => isOwn(object)));
  return { ...noHoldings(), [kind]: own[kind], services: only(own.services), upstreams: only(own.upstreams) };
}

function objectsAt(parent: Json | undefined, field: string): JsonObject[] {
  const list = isObject(parent) ? parent[field] : undefined;
  return Array.isArray(list) ? list.filter((item) => isObject(item)) : [];
}
