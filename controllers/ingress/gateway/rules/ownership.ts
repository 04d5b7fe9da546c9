import { isObject, type JsonObject } from '../../../../engine/rules/json.js';
import type { Target } from '../../../../engine/rules/kubernetes/ref.js';
import { isIdFor } from './ids.js';
import { type Holdings, noHoldings, textOf } from './objects.js';
import { ownerKey } from './owner.js';
import type { Naming } from './source.js';

const MANAGER = 'apisix-ingress-controller';

export const UPSTREAM_LABELS = { 'managed-by': MANAGER };

/** Which objects on a gateway are ours to change. */
export interface Ownership {
  controllerName: string;
  /** Only the kinds that we serve, and whose objects could be read. */
  kinds: readonly Naming[];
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

/** Our objects on a gateway, by the key of their owner. Whatever is not here is never changed. */
export function holdingsByOwner(holdings: Holdings, ownership: Ownership): Map<string, Holdings> {
  const owned = new Map<string, Holdings>();
  const of = (owner: string) => {
    const held = owned.get(owner) ?? noHoldings();
    owned.set(owner, held);
    return held;
  };

  for (const kind of ['services', 'routes', 'ssls'] as const) {
    for (const [id, object] of holdings[kind]) {
      const owner = labelledOwner(object, ownership);
      if (owner) of(owner)[kind].set(id, object);
    }
  }
  for (const [id, upstream] of holdings.upstreams) {
    // An upstream's labels name no controller, so a service with its ID has the last word.
    const service = holdings.services.get(id);
    const owner = service ? labelledOwner(service, ownership) : namedOwner(id, upstream, ownership);
    if (owner) of(owner).upstreams.set(id, upstream);
  }
  return owned;
}

function labelledOwner({ labels }: JsonObject, { controllerName, kinds }: Ownership): string | undefined {
  if (!isObject(labels) || labels['k8s/controller-name'] !== controllerName) return undefined;
  const kind = kinds.find((each) => each.kind === labels['k8s/kind'])?.kind;
  return kind && ownerKey({ kind, namespace: textOf(labels['k8s/namespace']), name: textOf(labels['k8s/name']) });
}

function namedOwner(id: string, upstream: JsonObject, { kinds }: Ownership): string | undefined {
  const name = textOf(upstream.name);
  if (!isObject(upstream.labels) || upstream.labels['managed-by'] !== MANAGER || !isIdFor(name, id)) return undefined;
  for (const naming of kinds) {
    const ref = naming.ownerOfUpstream(name);
    if (ref) return ownerKey({ kind: naming.kind, ...ref });
  }
  return undefined;
}
