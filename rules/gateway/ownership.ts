import { isObject, type JsonObject } from '../json.js';
import { keyOf, type ObjectRef } from '../kubernetes/ref.js';
import { isIdFor } from './ids.js';
import { type Holdings, noHoldings, textOf } from './objects.js';

const MANAGER = 'apisix-ingress-controller';

export const UPSTREAM_LABELS = { 'managed-by': MANAGER };

/** `manager-by` is how the Go controller spells it. */
export function ownerLabels({ namespace = '', name }: ObjectRef, controllerName: string): JsonObject {
  return {
    'k8s/kind': 'Ingress',
    'k8s/namespace': namespace,
    'k8s/name': name,
    'k8s/controller-name': controllerName,
    'manager-by': MANAGER,
  };
}

/** Our objects on a gateway, by the `namespace/name` of their Ingress. Whatever is not here is never changed. */
export function holdingsByOwner(holdings: Holdings, controllerName: string): Map<string, Holdings> {
  const owned = new Map<string, Holdings>();
  const of = (owner: string) => {
    const held = owned.get(owner) ?? noHoldings();
    owned.set(owner, held);
    return held;
  };
  const labelledOwner = ({ labels }: JsonObject) =>
    isObject(labels) && labels['k8s/kind'] === 'Ingress' && labels['k8s/controller-name'] === controllerName
      ? keyOf({ namespace: textOf(labels['k8s/namespace']), name: textOf(labels['k8s/name']) })
      : undefined;

  for (const kind of ['services', 'routes', 'ssls'] as const) {
    for (const [id, object] of holdings[kind]) {
      const owner = labelledOwner(object);
      if (owner) of(owner)[kind].set(id, object);
    }
  }
  for (const [id, upstream] of holdings.upstreams) {
    // An upstream's labels name no controller, so a service with its ID has the last word.
    const service = holdings.services.get(id);
    const owner = service ? labelledOwner(service) : namedOwner(id, upstream);
    if (owner) of(owner).upstreams.set(id, upstream);
  }
  return owned;
}

function namedOwner(id: string, upstream: JsonObject): string | undefined {
  const upstreamName = textOf(upstream.name);
  const [, namespace, name] = /^([^_]+)_([^_]+)_(?:\d+-\d+|default)$/.exec(upstreamName) ?? [];
  const isLabelled = isObject(upstream.labels) && upstream.labels['managed-by'] === MANAGER;
  return name && isLabelled && isIdFor(upstreamName, id) ? keyOf({ namespace, name }) : undefined;
}
