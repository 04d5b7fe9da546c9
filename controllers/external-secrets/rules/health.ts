import type { Finding, Health } from '../../../engine/rules/health.js';
import type { Labels } from '../../../engine/rules/kubernetes/selector.js';
import { compareText, counted, someOf } from '../../../engine/rules/text.js';
import { CHILDREN, PARENTS } from './resources.js';
import { selectionOf, type Selectors } from './selection.js';

export interface FanOutFacts {
  name: string;
  /** Unset while it is being deleted or its deletions are held, when selecting nothing is no news. */
  selectors: Selectors | undefined;
  namespaces: Iterable<[name: string, namespace: { labels?: Labels }]>;
  /** The `namespace/name` keys of its children that report Ready false. */
  failing: string[];
}

export function fanOutHealth(facts: FanOutFacts): Health {
  const findings = [selectsNothing(facts), failingChildren(facts)].filter((finding) => finding !== undefined);
  return { target: { kind: PARENTS.kind, name: facts.name }, findings };
}

/** A selector that is invalid blocks its run, which says so. */
function selectsNothing({ selectors, namespaces }: FanOutFacts): Finding | undefined {
  const selection = selectors && selectionOf(selectors);
  if (!selection?.ok) return undefined;
  for (const [name, { labels }] of namespaces) if (selection.value(name, labels)) return undefined;
  return {
    reason: 'NothingSelected',
    message: `it selects no namespace, so it makes no ${CHILDREN.kind}`,
    fix: 'Compare its selectors with "kubectl get namespaces --show-labels".',
  };
}

/** A child's own message comes from a secret store, and so is pointed to and not repeated. */
function failingChildren({ failing }: FanOutFacts): Finding | undefined {
  const keys = failing.toSorted(compareText);
  const [namespace, name] = keys[0]?.split('/') ?? [];
  if (!namespace || !name) return undefined;
  return {
    reason: 'ChildNotReady',
    message: `External Secrets Operator cannot sync ${counted(keys.length, CHILDREN.kind)}: ${someOf(keys)}`,
    fix: `Run "kubectl describe externalsecret ${name} -n ${namespace}" for the store's answer.`,
  };
}
