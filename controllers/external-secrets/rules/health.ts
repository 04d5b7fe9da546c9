import { createHash } from 'node:crypto';

import type { Finding } from 'evenkeel';
import type { Health, Labels } from 'evenkeel/engine';

import { parseDuration } from '../../../util/duration.js';
import { compareText, counted, someOf } from '../../../util/text.js';
import { sortedEntries } from './child-spec.js';
import { type Child, CHILDREN, PARENTS, readinessOf } from './resources.js';
import { selectionOf, type Selectors } from './selection.js';

const SECRET_IS_TAKEN = 'target is owned by another ExternalSecret';

interface HealthInputs {
  name: string;
  /** It is unset while the parent is being deleted or its deletions are held, when it is expected to select nothing. */
  selectors: Selectors | undefined;
  namespaces: Iterable<[name: string, namespace: { labels?: Labels }]>;
  /** These children, each as `namespace/name`, report Ready false. */
  failing: string[];
}

export function fanOutHealth(inputs: HealthInputs): Health {
  const findings = [selectsNothing(inputs), failingChildren(inputs)].filter((finding) => finding !== undefined);
  return { target: { kind: PARENTS.kind, name: inputs.name }, findings };
}

/** Tells whether External Secrets Operator has synced a child as it is now, and not just an earlier version of it. */
export function syncStateOf(child: Child): 'synced' | 'syncing' | 'failing' {
  const readiness = readinessOf(child);
  if (readiness === 'False') return 'failing';
  return readiness === 'True' && (hasSyncedCurrentVersion(child) || ignoresEdits(child)) ? 'synced' : 'syncing';
}

/**
 * Tells whether the child fails only because another ExternalSecret owns its Secret. The Operator checks that last, so
 * it has already fetched the child's data and rendered its template.
 */
export function isSecretTaken({ status }: Child): boolean {
  return status?.conditions?.some(({ type, message }) => type === 'Ready' && message === SECRET_IS_TAKEN) ?? false;
}

function selectsNothing({ selectors, namespaces }: HealthInputs): Finding | undefined {
  const selection = selectors && selectionOf(selectors);
  // The parent's run reports an invalid selector.
  if (!selection?.ok) return undefined;
  for (const [name, { labels }] of namespaces) if (selection.value(name, labels)) return undefined;
  return {
    reason: 'NothingSelected',
    message: `it selects no namespace, so it makes no ${CHILDREN.kind}`,
    fix: 'Compare its selectors with "kubectl get namespaces --show-labels".',
  };
}

/** A child's own message comes from a secret store, so we point to it and do not repeat it. */
function failingChildren({ failing }: HealthInputs): Finding | undefined {
  const keys = failing.toSorted(compareText);
  const [namespace, name] = keys[0]?.split('/') ?? [];
  if (!namespace || !name) return undefined;
  return {
    reason: 'ChildNotReady',
    message: `External Secrets Operator cannot sync ${counted(keys.length, CHILDREN.kind)}: ${someOf(keys)}`,
    fix: `Run "kubectl describe externalsecret ${name} -n ${namespace}" for the store's answer.`,
  };
}

/**
 * The Operator's conditions name no generation. After a good sync it sets `syncedResourceVersion` to the generation
 * and a hash of the metadata, so we compare that.
 */
function hasSyncedCurrentVersion({ metadata, status }: Child): boolean {
  const [generation, hash = ''] = status?.syncedResourceVersion?.split('-') ?? [];
  const expected = createHash('sha3-224')
    .update(`{annotations:${formatGoMap(metadata.annotations)} labels:${formatGoMap(metadata.labels)}}`)
    .digest('hex');
  // Other releases of the Operator use a hash of another length, and then only the generation can be compared.
  return generation === String(metadata.generation) && (hash === expected || hash.length !== expected.length);
}

/** The Operator does not act on an edit of such a child, so a wait for its sync would never end. */
function ignoresEdits({ spec = {} }: Child): boolean {
  if (spec.refreshPolicy === 'CreatedOnce') return true;
  if (spec.refreshPolicy === 'OnChange' || typeof spec.refreshInterval !== 'string') return false;
  const interval = parseDuration(spec.refreshInterval);
  return interval.ok && interval.value <= 0;
}

function formatGoMap(map: Record<string, string> = {}): string {
  const pairs = sortedEntries(map).map(([key, value]) => `${key}:${value}`);
  return `map[${pairs.join(' ')}]`;
}
