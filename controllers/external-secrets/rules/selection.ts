import type { KubeObject } from 'evenkeel';
import { compileSelector, hasFinalizer, isDeleting, type Labels, type Matcher } from 'evenkeel/engine';

import { accepted, type Parsed, refused } from '../../../util/parsed.js';
import { truncate } from '../../../util/text.js';
import { namespaceFinalizerOf } from './finalizers.js';
import type { Parent } from './resources.js';

export type Selection = (namespace: string, labels: Labels) => boolean;

export type Selectors = Pick<NonNullable<Parent['spec']>, 'namespaceSelector' | 'namespaceSelectors' | 'namespaces'>;

export const SELECTOR_FAILURE = 'failed to convert label selector';

export function selectorsOf({ spec }: Parent): Selectors {
  const { namespaceSelector, namespaceSelectors, namespaces } = spec ?? {};
  return { namespaceSelector, namespaceSelectors, namespaces };
}

/** Selects the union of the three fields. One invalid selector fails them all, because we would prune its namespaces. */
export function selectionOf({ namespaceSelector, namespaceSelectors, namespaces }: Selectors = {}): Parsed<Selection> {
  const matchers: Matcher[] = [];
  for (const selector of [namespaceSelector, ...(namespaceSelectors ?? [])]) {
    if (!selector) continue;
    const matcher = compileSelector(selector);
    if (!matcher.ok) return refused(`${SELECTOR_FAILURE} ${truncate(JSON.stringify(selector), 150)}: ${matcher.error}`);
    matchers.push(matcher.value);
  }
  const named = new Set(namespaces);
  return accepted((namespace, labels) => named.has(namespace) || matchers.some((matches) => matches(labels)));
}

/** Names the namespaces that the parent selects, or that have its finalizer. */
export function namespacesServedBy({ metadata, spec }: Parent, namespaces: KubeObject[]): string[] {
  const selection = selectionOf(spec);
  const finalizer = namespaceFinalizerOf(metadata.name);
  const isSelected = (namespace: KubeObject): boolean =>
    selection.ok && !isDeleting(namespace) && selection.value(namespace.metadata.name, namespace.metadata.labels);
  return namespaces
    .filter((namespace) => isSelected(namespace) || hasFinalizer(namespace, finalizer))
    .map((namespace) => namespace.metadata.name);
}
