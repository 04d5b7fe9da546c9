import type { KubeObject } from 'evenkeel';
import { APPROVAL, controllerOf, hasFinalizer, heldDeletions, isDeleting } from 'evenkeel/engine';

import { digestOf } from '../../../util/digest.js';
import { revisionOf } from '../rules/annotations.js';
import { sortedEntries } from '../rules/child-spec.js';
import { type ManagedPart, managedPart, newChild, parentNameOf, templateOf } from '../rules/child.js';
import { namespaceFinalizerOf, namespaceFinalizersOn, PARENT_FINALIZER } from '../rules/finalizers.js';
import { type Child, type Parent, readinessOf } from '../rules/resources.js';
import { type Selectors, selectorsOf } from '../rules/selection.js';

// The watcher caches only these fields of each kind. A spec can be large or hold a credential, so it keeps a digest.

export interface CachedParent {
  revision: string;
  childName: string;
  /** A child that needs no write has this digest. */
  childDigest: string;
  namespaceFinalizer: string;
  /** They are empty while the parent is being deleted. */
  selectors: Selectors;
  refreshTime: string | undefined;
  isGuardShut: boolean;
  approval: string | undefined;
  hasFinalizer: boolean;
  labels: Record<string, string>;
  status: { readiness: string | undefined; listsNamespaces: boolean; writesByOthers: string[] };
}

export interface CachedNamespace {
  labels: Record<string, string> | undefined;
  isTerminating: boolean;
  finalizers: string[];
}

export interface CachedChild {
  /** It is unset for an ExternalSecret that no parent controls. */
  parent?: string;
  /** An ExternalSecret that loses its controller may be adopted, so that has to count as a change. */
  hasController?: boolean;
  digest?: string;
  isTerminating?: boolean;
  /** It reports Ready false. */
  isFailing?: true;
}

export function cacheParent(parent: Parent): CachedParent {
  const { name, labels = {}, annotations, managedFields = [] } = parent.metadata;
  const template = templateOf(parent);
  const others = managedFields.filter(({ subresource, manager }) => subresource === 'status' && manager !== 'evenkeel');
  return {
    revision: revisionOf(parent),
    childName: template.name,
    childDigest: childDigest(managedPart(template, newChild(template, ''))),
    namespaceFinalizer: namespaceFinalizerOf(name),
    selectors: isDeleting(parent) ? {} : selectorsOf(parent),
    refreshTime: parent.spec?.refreshTime,
    isGuardShut: heldDeletions(parent) !== undefined,
    approval: annotations?.[APPROVAL],
    hasFinalizer: hasFinalizer(parent, PARENT_FINALIZER),
    labels,
    status: {
      readiness: readinessOf(parent),
      listsNamespaces: Boolean(parent.status?.provisionedNamespaces ?? parent.status?.failedNamespaces),
      writesByOthers: others.map(({ manager, time }) => JSON.stringify([manager, time])),
    },
  };
}

export function cacheNamespace(namespace: KubeObject): CachedNamespace {
  return {
    labels: namespace.metadata.labels,
    isTerminating: isDeleting(namespace),
    finalizers: namespaceFinalizersOn(namespace),
  };
}

export function cacheChild(child: Child): CachedChild {
  const parent = parentNameOf(child);
  if (parent === undefined) return { hasController: controllerOf(child) !== undefined };
  return {
    parent,
    // The digest covers only the keys that `managedFields` credits to us, so it changes when someone overwrites one.
    digest: childDigest(managedPart({ labels: {}, annotations: {} }, child)),
    isTerminating: isDeleting(child),
    isFailing: readinessOf(child) === 'False' || undefined,
  };
}

function childDigest({ labels, annotations, owner, spec }: ManagedPart): string {
  return digestOf(sortedEntries(labels), sortedEntries(annotations), owner, spec);
}
