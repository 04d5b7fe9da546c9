import { digestOf } from '../../../engine/rules/digest.js';
import { APPROVAL, heldDeletions } from '../../../engine/rules/guard.js';
import { managedPart, parentNameOf, templateOf } from '../rules/child.js';
import { namespaceFinalizerOf, namespaceFinalizersOn, PARENT_FINALIZER } from '../rules/finalizers.js';
import { type Child, type Parent, readinessOf } from '../rules/resources.js';
import { revisionOf } from '../rules/revision.js';
import type { Selectors } from '../rules/selection.js';
import { controllerOf, hasFinalizer, isDeleting, type KubeObject } from '../../../engine/rules/kubernetes/object.js';
import { compareText } from '../../../engine/rules/text.js';

// What the watcher keeps of each kind. No spec is among it, only digests.

export interface KeptParent {
  revision: string;
  childName: string;
  /** Equal to the digest of a child that needs no write. */
  childDigest: string;
  namespaceFinalizer: string;
  /** Empty while it is being deleted. */
  selectors: Selectors;
  refreshTime: string | undefined;
  isGuardShut: boolean;
  approval: string | undefined;
  hasFinalizer: boolean;
  labels: Record<string, string>;
  status: { readiness: string | undefined; listsAny: boolean; rivalWrites: string[] };
}

export interface KeptNamespace {
  labels: Record<string, string> | undefined;
  isTerminating: boolean;
  finalizers: string[];
}

export interface KeptChild {
  /** Unset for an ExternalSecret that is nobody's child. */
  parent?: string;
  /** An ExternalSecret that loses its controller may be adopted. */
  hasController?: boolean;
  digest?: string;
  isTerminating?: boolean;
  /** It reports Ready false. */
  isFailing?: true;
}

export function keepParent(parent: Parent): KeptParent {
  const { name, labels = {}, annotations, managedFields = [] } = parent.metadata;
  const { namespaceSelector, namespaceSelectors, namespaces, refreshTime } = parent.spec ?? {};
  const template = templateOf(parent);
  const rivals = managedFields.filter(({ subresource, manager }) => subresource === 'status' && manager !== 'evenkeel');
  return {
    revision: revisionOf(parent),
    childName: template.name,
    childDigest: childDigest(template, {
      metadata: { name, labels: template.labels, annotations: template.annotations, ownerReferences: [template.owner] },
      spec: template.spec,
    }),
    namespaceFinalizer: namespaceFinalizerOf(name),
    selectors: isDeleting(parent) ? {} : { namespaceSelector, namespaceSelectors, namespaces },
    refreshTime,
    isGuardShut: heldDeletions(parent) !== undefined,
    approval: annotations?.[APPROVAL],
    hasFinalizer: hasFinalizer(parent, PARENT_FINALIZER),
    labels,
    status: {
      readiness: readinessOf(parent),
      listsAny: Boolean(parent.status?.provisionedNamespaces ?? parent.status?.failedNamespaces),
      rivalWrites: rivals.map(({ manager, time }) => JSON.stringify([manager, time])),
    },
  };
}

export function keepNamespace(namespace: KubeObject): KeptNamespace {
  return {
    labels: namespace.metadata.labels,
    isTerminating: isDeleting(namespace),
    finalizers: namespaceFinalizersOn(namespace),
  };
}

/** Only keys that we are on record as having set go into the digest, so one that someone overwrites drops out of it. */
export function keepChild(child: Child): KeptChild {
  const parent = parentNameOf(child);
  if (parent === undefined) return { hasController: controllerOf(child) !== undefined };
  const isFailing = readinessOf(child) === 'False' || undefined;
  return {
    parent,
    digest: childDigest({ labels: {}, annotations: {} }, child),
    isTerminating: isDeleting(child),
    isFailing,
  };
}

function childDigest(keys: Parameters<typeof managedPart>[0], child: Child): string {
  const { labels, annotations, owner, spec } = managedPart(keys, child);
  const sorted = (map: object): unknown => Object.entries(map).sort(([left], [right]) => compareText(left, right));
  return digestOf(sorted(labels), sorted(annotations), owner, spec);
}
