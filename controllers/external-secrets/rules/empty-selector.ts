import type { KubeObject, Problem } from 'evenkeel';
import { hasFinalizer, isDeleting } from 'evenkeel/engine';

import type { Provisioning } from './desired-state.js';
import { type NamespaceState, ownChildren } from './namespace-plan.js';
import type { Parent } from './resources.js';
import type { Selectors } from './selection.js';
import { failedNamespacesIn } from './status.js';

// A selector with no terms matches every namespace, and one unset Helm value is enough to produce it. It is also the
// documented way to select them all, so we refuse it only where it has replaced a narrower one. We store no earlier
// selector. Instead we look for a namespace that the parent would have reached if it had always selected everything.

export const EMPTY_SELECTOR: Problem = {
  reason: 'EmptySelector',
  message: 'selector: it has become empty, and would give the secret to every namespace',
  fix: 'Restore its terms. If you do mean every namespace, use matchExpressions: [{key: kubernetes.io/metadata.name, operator: Exists}].',
};

/** Even if its wake is lost, a sweep reaches a new namespace within this time. */
const SURELY_REACHED_MS = 15 * 60_000;

/** Hardly any selector with terms matches this namespace, and every cluster has it. */
const RARELY_SELECTED = 'kube-public';

export function hasBecomeEmpty(parent: Parent, desired: Provisioning, states: NamespaceState[]): boolean {
  const { status } = parent;
  if (!mayHaveBecomeEmpty(parent)) return false;
  const failed = failedNamespacesIn(status).map(({ namespace }) => namespace);
  const listed = new Set([...(status?.provisionedNamespaces ?? []), ...failed]);
  const cutoff = reachedUntil(
    parent,
    states.flatMap((state) => ownChildren(desired, state)),
  );
  return states.some(({ name, namespace, externalSecrets }) => {
    if (!namespace || isDeleting(namespace)) return false;
    const wasReached = listed.has(name) || hasFinalizer(namespace, desired.finalizer) || externalSecrets.length > 0;
    return !wasReached && timeOf(namespace.metadata.creationTimestamp) < cutoff;
  });
}

/** Names what a pass over a few namespaces has to read besides, so that {@link hasBecomeEmpty} can tell. */
export function namespacesToProbe(parent: Parent): string[] {
  const isListed = parent.status?.provisionedNamespaces?.includes(RARELY_SELECTED);
  return mayHaveBecomeEmpty(parent) && !isListed ? [RARELY_SELECTED] : [];
}

function mayHaveBecomeEmpty({ metadata, spec, status }: Parent): boolean {
  const isEmpty = (selector: Selectors['namespaceSelector']): boolean =>
    selector ? Object.keys(selector.matchLabels ?? {}).length === 0 && !selector.matchExpressions?.length : false;
  const hasFinishedPass = status?.externalSecretName !== undefined;
  const isEdited = metadata.generation !== 1;
  return hasFinishedPass && isEdited && [spec?.namespaceSelector, ...(spec?.namespaceSelectors ?? [])].some(isEmpty);
}

/**
 * A parent that always selected everything has reached each namespace that was created before this time. Its first pass
 * covered those that are older than itself. Its newest child shows that it was still at work later, up to its last edit.
 */
function reachedUntil({ metadata }: Parent, children: KubeObject[]): number {
  const latest = (times: unknown[]): number => times.reduce<number>((max, time) => Math.max(max, timeOf(time) || 0), 0);
  const edits = metadata.managedFields?.filter(({ subresource }) => subresource === undefined) ?? [];
  const newestChild = latest(children.map((child) => child.metadata.creationTimestamp));
  const lastEdit = latest(edits.map(({ time }) => time));
  return Math.max(timeOf(metadata.creationTimestamp), Math.min(newestChild, lastEdit) - SURELY_REACHED_MS);
}

/** A manifest that is not applied yet has no timestamp. It gets NaN, which is neither earlier nor later than any time. */
function timeOf(timestamp: unknown): number {
  return typeof timestamp === 'string' ? Date.parse(timestamp) : NaN;
}
