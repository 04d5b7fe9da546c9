import type { Change } from '../../../engine/rules/changes.js';
import { problemOf } from '../../../engine/rules/fault.js';
import {
  type Correction,
  diffFields,
  type FieldChange,
  type ObjectPlan,
  type PlannedChange,
} from '../../../engine/rules/plan.js';
import { GUARD_RECORD } from '../../../engine/rules/guard.js';
import { hasFinalizer, isDeleting } from '../../../engine/rules/kubernetes/object.js';
import { keyOf } from '../../../engine/rules/kubernetes/ref.js';
import { fieldsOfNewChild } from './child.js';
import type { Assessment } from './fan-out.js';
import { LONGEST_PLAIN_NAME, PARENT_FINALIZER } from './finalizers.js';
import type { Goal } from './goal.js';
import type { NamespacePlan, Step } from './namespace-plan.js';
import { CHILDREN, type Parent, PARENTS } from './resources.js';
import { mergeStatus, statusPatch, type StatusUpdate, statusUpdateOf } from './status.js';
import { addToTally, ANY_NAME, emptyTally, outcomeOf } from './tally.js';

const STRANDED_FINALIZER: Correction = {
  id: 'StrandedFinalizer',
  description: 'a namespace that has no child, or is being deleted, loses its finalizer',
};
const LOST_CHILD: Correction = {
  id: 'LostChild',
  description: 'an unwanted child is found by its owner reference, even when the status does not list it',
};
const LONG_NAME: Correction = {
  id: 'LongName',
  description: 'a ClusterExternalSecret whose name has over 59 characters is served, under a shortened finalizer',
};

export function changeOf(step: Step): Change {
  if ('namespace' in step) {
    return {
      action: 'update',
      kind: 'Namespace',
      name: step.namespace.metadata.name,
      fields: [{ path: 'metadata.finalizers' }],
    };
  }
  // A summary keeps a few examples, and a large template can differ in thousands of fields.
  const fields = step.type === 'update' ? step.drift.slice(0, 20) : [];
  return { action: step.type, kind: CHILDREN.kind, name: keyOf(step.child.metadata), fields };
}

export function parentChange(name: string, ...paths: string[]): Change {
  return { action: 'update', kind: PARENTS.kind, name, fields: paths.map((path) => ({ path })) };
}

/** Spells out what a full pass would do with an assessment. */
export function objectPlanOf(parent: Parent | undefined, assessment: Assessment): ObjectPlan {
  const { goal, plans, held, hold } = assessment;
  const results = plans.map((plan) => ({ plan }));
  const tally = addToTally(emptyTally(), goal, results);
  const outcome = outcomeOf(tally, hold, '');
  const update = statusUpdateOf(goal, results, tally, { covers: () => true, isFinal: true, held });

  const target = { kind: PARENTS.kind, name: goal.parentName };
  const newFields = goal.kind === 'serve' ? fieldsOfNewChild(goal.template) : [];
  const changes = plans.flatMap((plan) =>
    plan.steps.map((step): PlannedChange => ({
      ...changeOf(step),
      fields: step.type === 'create' ? newFields : fieldsOf(goal, step),
      heldBy: step.heldBy,
      correction: correctionOf(parent, plan, step),
    })),
  );
  // The Operator lists such a parent's namespaces as failed, so its status differs for the same reason.
  const correction = changes.some((change) => change.correction === LONG_NAME) ? LONG_NAME : undefined;
  const own = parent ? parentChanges(parent, assessment, update).map((change) => ({ ...change, correction })) : [];
  return {
    target,
    changes: [...changes, ...own],
    problems: outcome.state === 'Converged' ? [] : [problemOf(outcome)],
    wakes: [{ target, scope: [ANY_NAME] }],
  };
}

function fieldsOf({ finalizer }: Goal, step: Step): FieldChange[] {
  if (step.type === 'protect') return [{ path: 'metadata.finalizers', after: finalizer }];
  if (step.type === 'release') return [{ path: 'metadata.finalizers', before: finalizer }];
  return step.type === 'update' ? step.drift : [];
}

function correctionOf(parent: Parent | undefined, { site }: NamespacePlan, step: Step): Correction | undefined {
  const isListed = parent?.status?.provisionedNamespaces?.includes(site.name) ?? false;
  if (step.type === 'release') return parent && isDeleting(parent) && isListed ? undefined : STRANDED_FINALIZER;
  if (step.type === 'delete') {
    return isListed && step.child.metadata.name === parent?.status?.externalSecretName ? undefined : LOST_CHILD;
  }
  return parent && parent.metadata.name.length > LONGEST_PLAIN_NAME ? LONG_NAME : undefined;
}

function parentChanges(
  parent: Parent,
  { goal, plans, pause, guard }: Assessment,
  update: StatusUpdate,
): PlannedChange[] {
  const steps = plans.flatMap((plan) => plan.steps);
  const heldBy = pause ? 'pause' : undefined;
  const change = (fields: FieldChange[], by: PlannedChange['heldBy'] = heldBy): PlannedChange[] =>
    fields.length === 0 ? [] : [{ ...parentChange(goal.parentName), fields, heldBy: by }];
  const record = change(guard?.annotations ? [{ path: `metadata.annotations["${GUARD_RECORD}"]` }] : []);

  const isProtected = hasFinalizer(parent, PARENT_FINALIZER);
  if (isDeleting(parent)) {
    const fields =
      isProtected && goal.kind !== 'freeze' ? [{ path: 'metadata.finalizers', before: PARENT_FINALIZER }] : [];
    return [...record, ...change(fields, heldBy ?? steps.find((step) => step.heldBy)?.heldBy)];
  }

  const status = mergeStatus(parent.status, update);
  const changed = pause ? [] : Object.keys(statusPatch(parent.status, status) ?? {});
  return [
    ...change(isProtected ? [] : [{ path: 'metadata.finalizers', after: PARENT_FINALIZER }]),
    ...record,
    ...change(changed.flatMap((field) => statusFields(field, parent.status?.[field], status[field]))),
  ];
}

/** The lists of namespaces repeat the changes themselves, and a failure's reason can quote a child's spec. */
function statusFields(field: string, before: unknown, after: unknown): FieldChange[] {
  const path = `status.${field}`;
  if (typeof after !== 'string') return [{ path }];
  return diffFields(typeof before === 'string' ? before : undefined, after, undefined, path);
}
