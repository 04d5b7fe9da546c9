import type { JsonObject } from '../../../../engine/rules/json.js';
import { type Holdings, type SlotKind, textOf } from './objects.js';
import type { Slot } from './translation.js';

export type SlotObjects = Record<SlotKind, JsonObject>;

/** A path's objects, joined under one ID. */
export function objectsAt({ upstream, service, route }: Slot, id: string): SlotObjects {
  return {
    upstreams: { id, ...upstream },
    services: { id, ...service, upstream_id: id },
    routes: { id, ...route, service_id: id },
  };
}

export function serviceOf(route: JsonObject, held: Holdings): JsonObject | undefined {
  return held.services.get(textOf(route.service_id));
}
