import type { Json, JsonObject } from '../../../../engine/rules/json.js';

/** In the order in which they can be created. */
export const GATEWAY_KINDS = [
  'plugin_configs',
  'global_rules',
  'plugin_metadata',
  'ssls',
  'upstreams',
  'services',
  'routes',
] as const;

export type GatewayKind = (typeof GATEWAY_KINDS)[number];

/** A path's three objects, each of which refers to the one before. */
export const SLOT_KINDS = ['upstreams', 'services', 'routes'] as const;

export type SlotKind = (typeof SLOT_KINDS)[number];

/** What a gateway holds, by kind and ID, without the times and indexes that it adds. */
export type Holdings = Record<GatewayKind, Map<string, JsonObject>>;

export function noHoldings(): Holdings {
  return {
    plugin_configs: new Map(),
    global_rules: new Map(),
    plugin_metadata: new Map(),
    ssls: new Map(),
    upstreams: new Map(),
    services: new Map(),
    routes: new Map(),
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
