import {
  type Change,
  type Correction,
  diffFields,
  type FieldChange,
  GUARD_RECORD,
  hasFinalizer,
  isDeleting,
  keyOf,
  type ObjectPlan,
  type PlannedChange,
  problemOf,
} from 'evenkeel/engine';

import { fieldsOfNewChild } from './child.js';
import type { FanOutDecision } from './decision.js';
import { LONGEST_PLAIN_NAME, PARENT_FINALIZER } from './finalizers.js';
import type { NamespacePlan, Write } from './namespace-plan.js';
import { CHILDREN, type Parent, PARENTS } from './resources.js';
import { mergeStatus, statusPatch, type StatusUpdate, statusUpdateOf } from './status.js';
import { ANY_NAME, outcomeOf, unfinishedAfter } from './unfinished.js';

export const FINALIZERS_PATH = 'metadata.finalizers';
export const GUARD_RECORD_PATH = `metadata.annotations["${GUARD_RECORD}"]`;

/** A run's summary keeps only a few examples, and a large template can differ in thousands of fields. */
const MOST_FIELDS_IN_SUMMARY = 20;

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

export function changeOf(write: Write): Change {
  if ('namespace' in write) {
    const { name } = write.namespace.metadata;
    return { action: 'update', kind: 'Namespace', name, fields: [{ path: FINALIZERS_PATH }] };
  }
  const fields = write.type === 'update' ? write.drift.slice(0, MOST_FIELDS_IN_SUMMARY) : [];
  return { action: write.type, kind: CHILDREN.kind, name: keyOf(write.child.metadata), fields };
}

export function parentChange(name: string, ...paths: string[]): Change {
  return { action: 'update', kind: PARENTS.kind, name, fields: paths.map((path) => ({ path })) };
}

/** Spells out what a full pass would do, for `evenkeel plan`, shadow mode and the sweep. */
export function objectPlanOf(parent: Parent | undefined, decision: FanOutDecision): ObjectPlan {
  const { desired, plans, guardMessage, hold } = decision;
  const results = plans.map((plan) => ({ plan }));
  const unfinished = unfinishedAfter(desired, results);
  const outcome = outcomeOf(unfinished, hold, '');
  const update = statusUpdateOf(desired, results, unfinished, { covers: () => true, isFinal: true, guardMessage });

  const newChildFields = desired.type === 'provision' ? fieldsOfNewChild(desired.template) : [];
  const changes = plans.flatMap((plan) =>
    plan.writes.flatMap((write): PlannedChange[] => {
      const { heldBy } = write;
      const fields = write.type === 'create' ? newChildFields : fieldsOf(write, desired.finalizer);
      const change = { ...changeOf(write), fields, heldBy, correction: correctionOf(parent, plan, write) };
      if (write.type !== 'update' || write.lostSecret === undefined) return [change];
      // The Operator makes this deletion, but it is the one that a person has to see and approve.
      return [change, { action: 'delete', kind: 'Secret', name: write.lostSecret, fields: [], heldBy }];
    }),
  );
  // The Operator lists the namespaces of a parent with a long name as failed, so that explains the status too.
  const correction = changes.some((change) => change.correction === LONG_NAME) ? LONG_NAME : undefined;
  const own = parent ? parentChanges(parent, decision, update).map((change) => ({ ...change, correction })) : [];
  const target = { kind: PARENTS.kind, name: desired.parentName };
  return {
    target,
    changes: [...changes, ...own],
    problems: outcome.state === 'Converged' ? [] : [problemOf(outcome)],
    wakes: [{ target, scope: [ANY_NAME] }],
  };
}

function fieldsOf(write: Write, finalizer: string): FieldChange[] {
  if (write.type === 'addFinalizer') return [{ path: FINALIZERS_PATH, after: finalizer }];
  if (write.type === 'removeFinalizer') return [{ path: FINALIZERS_PATH, before: finalizer }];
  return write.type === 'update' ? write.drift : [];
}

function correctionOf(parent: Parent | undefined, { state }: NamespacePlan, write: Write): Correction | undefined {
  const isListed = (): boolean => parent?.status?.provisionedNamespaces?.includes(state.name) ?? false;
  if (write.type === 'removeFinalizer')
    return parent && isDeleting(parent) && isListed() ? undefined : STRANDED_FINALIZER;
  if (write.type === 'delete') {
    return isListed() && write.child.metadata.name === parent?.status?.externalSecretName ? undefined : LOST_CHILD;
  }
  return parent && parent.metadata.name.length > LONGEST_PLAIN_NAME ? LONG_NAME : undefined;
}

function parentChanges(parent: Parent, decision: FanOutDecision, update: StatusUpdate): PlannedChange[] {
  const { desired, plans, pause, guard } = decision;
  if (desired.type === 'unwatched') return [];
  const change = (fields: FieldChange[], heldBy?: Write['heldBy']): PlannedChange[] =>
    fields.length === 0 ? [] : [{ ...parentChange(desired.parentName), fields, heldBy: pause ? 'pause' : heldBy }];
  const guardRecord = change(guard?.annotations ? [{ path: GUARD_RECORD_PATH }] : []);
  const hasOurFinalizer = hasFinalizer(parent, PARENT_FINALIZER);

  if (isDeleting(parent)) {
    const isRemoved = hasOurFinalizer && desired.type !== 'invalid';
    const heldBy = plans.flatMap(({ writes }) => writes).find((write) => write.heldBy)?.heldBy;
    return [...guardRecord, ...change(isRemoved ? [{ path: FINALIZERS_PATH, before: PARENT_FINALIZER }] : [], heldBy)];
  }

  const status = mergeStatus(parent.status, update);
  const changed = pause ? [] : Object.keys(statusPatch(parent.status, status) ?? {});
  return [
    ...change(hasOurFinalizer ? [] : [{ path: FINALIZERS_PATH, after: PARENT_FINALIZER }]),
    ...guardRecord,
    ...change(changed.flatMap((field) => statusFields(field, parent.status?.[field], status[field]))),
  ];
}

/** A plan leaves out the values of the lists. They repeat its changes, and a failure's reason can quote a child's spec. */
function statusFields(field: string, before: unknown, after: unknown): FieldChange[] {
  const path = `status.${field}`;
  if (typeof after !== 'string') return [{ path }];
  return diffFields(typeof before === 'string' ? before : undefined, after, undefined, path);
}
