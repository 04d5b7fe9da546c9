import type { Target, WatchedNamespaces } from 'evenkeel/engine';

import type { JsonObject } from '../../../../util/json.js';
import { isIdFor } from './ids.js';
import { isShared, nameOf, SERVICE_ID_LABEL, serviceOf, splitIdsOf } from './links.js';
import { type GatewayKind, type Holdings, labelOf, noHoldings } from './objects.js';
import { type Owner, ownerKey, parseOwner } from './owner.js';
import { recordIn } from './record.js';
import type { Naming } from './source.js';

const MANAGER = 'apisix-ingress-controller';

export const UPSTREAM_LABELS = { 'managed-by': MANAGER };

/** Which objects on a gateway are ours to change. */
export interface Ownership {
  controllerName: string;
  /** The kinds that we serve. */
  kinds: readonly Naming[];
  /** Nothing is known of an owner in any other namespace, so its objects are not ours. Unset for all. */
  watched?: WatchedNamespaces;
}

/** `manager-by` is how the Go controller spells it. */
export function ownerLabels({ kind, namespace = '', name }: Target, controllerName: string): JsonObject {
  return {
    'k8s/kind': kind,
    'k8s/namespace': namespace,
    'k8s/name': name,
    'k8s/controller-name': controllerName,
    'manager-by': MANAGER,
  };
}

/**
 * Our objects on a gateway, by the key of their owner. Whatever is not here is never changed. A shared upstream is
 * listed under each owner that refers to it.
 */
export function holdingsByOwner(holdings: Holdings, ownership: Ownership): Map<string, Holdings> {
  const owned = new Map<string, Holdings>();
  const give = (owner: Owner | undefined, kind: GatewayKind, id: string): void => {
    const object = holdings[kind].get(id);
    if (!owner || !object || !isServed(owner, ownership)) return;
    const key = ownerKey(owner);
    const own = owned.get(key) ?? noHoldings();
    owned.set(key, own);
    own[kind].set(id, object);
  };
  // The labels of an upstream or a stream route name no controller, so its service has the last word.
  const ownerThrough = (service: JsonObject | undefined, id: string, object: JsonObject) =>
    service ? labelledOwner(service, ownership) : namedOwner(id, object, ownership);

  for (const kind of ['services', 'routes', 'ssls', 'consumers'] as const) {
    for (const [id, object] of holdings[kind]) give(labelledOwner(object, ownership), kind, id);
  }
  for (const [id, route] of holdings.stream_routes) {
    if (isManaged(id, route)) give(ownerThrough(serviceOf(route, holdings), id, route), 'stream_routes', id);
  }
  for (const [id, upstream] of holdings.upstreams) {
    const splitsFor = holdings.services.get(labelOf(upstream, SERVICE_ID_LABEL));
    if (isShared(upstream) || (splitsFor && !isManaged(id, upstream))) continue;
    give(ownerThrough(splitsFor ?? holdings.services.get(id), id, upstream), 'upstreams', id);
  }
  for (const service of holdings.services.values()) {
    for (const id of splitIdsOf(service)) {
      const upstream = holdings.upstreams.get(id) ?? {};
      if (isShared(upstream) && isManaged(id, upstream)) give(labelledOwner(service, ownership), 'upstreams', id);
    }
  }
  for (const [plugin, owner] of recordIn(holdings, ownership.controllerName)?.ruleOwners ?? []) {
    give(parseOwner(owner), 'global_rules', plugin);
  }
  return owned;
}

/**
 * Whether an object with no owner labels was made by a controller like this one. The Go controller lets an
 * ApisixUpstream's labels replace `managed-by`, and a split's upstream is then known by the label for its service.
 */
export function isManaged(id: string, object: JsonObject): boolean {
  const isLabelled = labelOf(object, 'managed-by') === MANAGER || labelOf(object, SERVICE_ID_LABEL) !== '';
  return isLabelled && isIdFor(nameOf(object), id);
}

function isServed(owner: Owner, { kinds, watched }: Ownership): boolean {
  return kinds.some(({ kind }) => kind === owner.kind) && (watched?.has(owner.namespace) ?? true);
}

function labelledOwner(object: JsonObject, { controllerName }: Ownership): Owner | undefined {
  if (labelOf(object, 'k8s/controller-name') !== controllerName) return undefined;
  return {
    kind: labelOf(object, 'k8s/kind'),
    namespace: labelOf(object, 'k8s/namespace'),
    name: labelOf(object, 'k8s/name'),
  };
}

function namedOwner(id: string, object: JsonObject, { kinds }: Ownership): Owner | undefined {
  if (!isManaged(id, object)) return undefined;
  for (const naming of kinds) {
    const ref = naming.ownerOfUpstream?.(nameOf(object));
    if (ref) return { kind: naming.kind, namespace: ref.namespace ?? '', name: ref.name };
  }
  return undefined;
}

/** The Go controller's text, so that taking over from it rewrites no route. */
export const DESCRIPTION = 'Created by apisix-ingress-controller, DO NOT modify it manually';
