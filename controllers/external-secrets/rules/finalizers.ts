import { createHash } from 'node:crypto';

import type { KubeObject } from 'evenkeel';

// These are External Secrets Operator's own names, so that either controller can take over from the other.

export const PARENT_FINALIZER = 'externalsecrets.external-secrets.io/clusterexternalsecret-cleanup';

const NAMESPACE_PREFIX = 'externalsecrets.external-secrets.io/ces-';

/** A finalizer may have 63 characters after its slash, and the prefix takes four. */
export const LONGEST_PLAIN_NAME = 59;

export function namespaceFinalizerOf(parentName: string): string {
  if (parentName.length <= LONGEST_PLAIN_NAME) return NAMESPACE_PREFIX + parentName;
  const hash = createHash('sha256').update(parentName).digest('hex');
  return `${NAMESPACE_PREFIX}${parentName.slice(0, 50)}-${hash.slice(0, 8)}`;
}

export function isNamespaceFinalizer(finalizer: string): boolean {
  return finalizer.startsWith(NAMESPACE_PREFIX);
}

export function namespaceFinalizersOn(namespace: KubeObject): string[] {
  return namespace.metadata.finalizers?.filter(isNamespaceFinalizer) ?? [];
}

/**
 * Names the run that removes a stranded finalizer. We cannot recover a name that was shortened, but the short form
 * leads to the same finalizer, so it does as well.
 */
export function parentNameIn(finalizer: string): string {
  return finalizer.slice(NAMESPACE_PREFIX.length);
}

/** Tells whether another parent, with a longer name, could have the same finalizer. */
export function mayShareFinalizer(parentName: string): boolean {
  return parentName.length >= LONGEST_PLAIN_NAME;
}
