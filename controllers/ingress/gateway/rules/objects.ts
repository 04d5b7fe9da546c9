import { isObject, type Json, type JsonObject } from '../../../../util/json.js';

/** In the order in which they can be created. */
export const GATEWAY_KINDS = [
  'plugin_configs',
  'global_rules',
  'plugin_metadata',
  'consumers',
  'ssls',
  'upstreams',
  'services',
  'routes',
  'stream_routes',
] as const;

export type GatewayKind = (typeof GATEWAY_KINDS)[number];

export const ROUTE_KINDS = ['routes', 'stream_routes'] as const;

export type RouteKind = (typeof ROUTE_KINDS)[number];

/** The kinds that a request passes through. A route refers to a service, and a service to upstreams. */
export const ROUTING_KINDS = ['upstreams', 'services', ...ROUTE_KINDS] as const;

export type RoutingKind = (typeof ROUTING_KINDS)[number];

/** The kinds that the Admin API can filter by name. */
export const NAMED_KINDS = ['upstreams', 'services', 'routes'] as const;

/** What a gateway holds, by kind and ID, without the times and indexes that it adds. A consumer's ID is its username. */
export type Holdings = Record<GatewayKind, Map<string, JsonObject>>;

export function noHoldings(): Holdings {
  return {
    plugin_configs: new Map(),
    global_rules: new Map(),
    plugin_metadata: new Map(),
    consumers: new Map(),
    ssls: new Map(),
    upstreams: new Map(),
    services: new Map(),
    routes: new Map(),
    stream_routes: new Map(),
  };
}

/** Puts an object, or deletes it when there is no body. Bodies hold secret values. */
export interface Write {
  kind: GatewayKind;
  id: string;
  body?: JsonObject;
}

/** An ID or a name. Others may give their objects numbers for IDs. */
export function textOf(value: Json | undefined): string {
  return typeof value === 'string' || typeof value === 'number' ? String(value) : '';
}

export function textsOf(value: Json | undefined): string[] {
  return Array.isArray(value) ? value.map(textOf) : [];
}

export function objectsIn(holdings: Holdings, kinds: readonly GatewayKind[]): Required<Write>[] {
  return kinds.flatMap((kind) => [...holdings[kind]].map(([id, body]) => ({ kind, id, body })));
}

export function labelOf({ labels }: JsonObject, name: string): string {
  return isObject(labels) ? textOf(labels[name]) : '';
}

/** The gateway refuses a longer value. */
export const MOST_LABEL_CHARACTERS = 256;

export function withLabels(object: JsonObject, labels: JsonObject): JsonObject {
  return { ...object, labels: { ...(isObject(object.labels) && object.labels), ...labels } };
}
