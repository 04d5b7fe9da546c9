import type { KubeReader } from '../../engine/clients/kubernetes/reader.js';
import { CHILDREN } from '../../controllers/external-secrets/rules/resources.js';
import { INGRESS_CLASSES } from '../../controllers/ingress/gateway/rules/resources.js';
import { NAMESPACES, SECRETS } from '../../engine/rules/kubernetes/core.js';
import type { KubeObject } from '../../engine/rules/kubernetes/object.js';
import { type Target, targetOf } from '../../engine/rules/kubernetes/ref.js';
import type { Resource } from '../../engine/rules/kubernetes/resource.js';
import { SERVICES } from '../../engine/rules/kubernetes/service.js';
import type { Reconciler } from '../../engine/worker/controller.js';
import type { Settings } from '../../engine/worker/settings.js';
import type { NamedKind } from '../object-name.js';

/** The kinds that have no runs, but that a person with a problem often has in hand. */
export const RELATED_KINDS: NamedKind[] = [
  { resource: CHILDREN, shortNames: ['es'] },
  { resource: NAMESPACES, shortNames: ['ns'] },
  { resource: INGRESS_CLASSES },
  { resource: SERVICES, shortNames: ['svc'] },
  { resource: SECRETS },
];

export interface Inquiry {
  /** Of one of the related kinds. It need not exist, since a missing one is often the cause. */
  related: Target;
  reader: KubeReader;
  reconciler: Reconciler;
  settings: Settings;
}

export function targetsOf({ kind }: Resource, objects: KubeObject[]): Target[] {
  return objects.map(({ metadata }) => targetOf(kind, metadata));
}
