import type { KubeReader } from '../../clients/kubernetes/reader.js';
import { CHILDREN } from '../../rules/external-secrets/resources.js';
import { INGRESS_CLASSES } from '../../rules/gateway/resources.js';
import { NAMESPACES, SECRETS } from '../../rules/kubernetes/core.js';
import type { KubeObject } from '../../rules/kubernetes/object.js';
import { type Target, targetOf } from '../../rules/kubernetes/ref.js';
import type { Resource } from '../../rules/kubernetes/resource.js';
import { SERVICES } from '../../rules/kubernetes/service.js';
import type { Reconciler } from '../../worker/controller.js';
import type { Settings } from '../../worker/settings.js';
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
