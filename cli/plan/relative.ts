import type { Problem } from '../../engine/rules/fault.js';
import { describeTarget } from '../../engine/rules/kubernetes/ref.js';
import type { FieldChange, ObjectPlan, PlannedChange } from '../../engine/rules/plan.js';
import { sameJson } from '../../util/json.js';

/**
 * Gives what some files cause, by subtracting the plans without them from the plans with them.
 * @param isBaseDone Whether what `without` creates is taken to exist, as for a base that stands for the cluster.
 */
export function causedBy(withFiles: ObjectPlan[], without: ObjectPlan[], isBaseDone: boolean): ObjectPlan[] {
  const earlier = new Map(without.map((plan) => [describeTarget(plan.target), plan]));
  const planned = new Set(withFiles.map(({ target }) => describeTarget(target)));
  const gone = without.filter(({ target }) => isBaseDone && !planned.has(describeTarget(target)));
  return [...withFiles, ...gone.map(({ target }): ObjectPlan => ({ target, changes: [], problems: [] }))].map(
    (plan) => {
      const before = earlier.get(describeTarget(plan.target)) ?? { changes: [], problems: [], effects: [] };
      const changes = isBaseDone ? sinceBase(plan.changes, before.changes) : newChanges(plan.changes, before.changes);
      const problems = new Set(before.problems.map(gistOf));
      // If an effect was held back and no longer is, the files have released it.
      const isHeldAlike = plan.changes.some(({ heldBy }) => heldBy) === before.changes.some(({ heldBy }) => heldBy);
      const effects = new Set(isHeldAlike ? before.effects?.map((effect) => JSON.stringify(effect)) : []);
      return {
        ...plan,
        // A correction explains a difference from the previous controller. These changes come from the files instead.
        changes: changes.map((change) => ({ ...change, correction: undefined })),
        problems: plan.problems.filter((problem) => !problems.has(gistOf(problem))),
        effects: plan.effects?.filter((effect) => !effects.has(JSON.stringify(effect))),
      };
    },
  );
}

/** A problem is not new just because its path has moved to another index in the list. */
function gistOf({ reason, message }: Problem): string {
  return `${reason} ${message.replace(/\[\d+\]/g, '[]')}`;
}

/** One object can have several changes, such as a parent's finalizer and its status. */
function fieldsByChange(
  changes: PlannedChange[],
  keyOf: (change: PlannedChange) => string,
): Map<string, FieldChange[]> {
  const fields = new Map<string, FieldChange[]>();
  for (const change of changes) fields.set(keyOf(change), [...(fields.get(keyOf(change)) ?? []), ...change.fields]);
  return fields;
}

function newChanges(changes: PlannedChange[], before: PlannedChange[]): PlannedChange[] {
  const keyOf = ({ action, kind, name, heldBy }: PlannedChange): string => [action, kind, name, heldBy].join(' ');
  const due = fieldsByChange(before, keyOf);
  return changes.flatMap((change) => {
    const known = due.get(keyOf(change));
    const fields = change.fields.filter((field) => !known?.some((other) => sameJson(field, other)));
    return known && fields.length === 0 ? [] : { ...change, fields };
  });
}

/** What both plans create is updated where they differ, and what only the base creates is deleted. */
function sinceBase(changes: PlannedChange[], before: PlannedChange[]): PlannedChange[] {
  const keyOf = ({ kind, name }: PlannedChange): string => `${kind} ${name}`;
  const isCreation = ({ action }: PlannedChange): boolean => action === 'create';
  const made = fieldsByChange(before.filter(isCreation), keyOf);
  const wanted = new Set(changes.map(keyOf));
  const creations = changes.filter(isCreation).flatMap((change): PlannedChange[] => {
    const old = made.get(keyOf(change));
    if (!old) return [change];
    const fields = differences(old, change.fields);
    return fields.length > 0 ? [{ ...change, action: 'update', fields }] : [];
  });
  const deletions = before
    .filter((change) => isCreation(change) && !wanted.has(keyOf(change)))
    .map(({ kind, name }): PlannedChange => ({ action: 'delete', kind, name, fields: [] }));
  const others = changes.filter((change) => !isCreation(change));
  return [...creations, ...deletions, ...newChanges(others, before)];
}

function differences(old: FieldChange[], now: FieldChange[]): FieldChange[] {
  const byPath = (fields: FieldChange[]) => new Map(fields.map((field) => [field.path, field]));
  const [was, is] = [byPath(old), byPath(now)];
  return [...new Map([...was, ...is]).values()].flatMap(({ path, secret }) => {
    if (sameJson(was.get(path), is.get(path))) return [];
    return secret ? { path, secret } : { path, before: was.get(path)?.after, after: is.get(path)?.after };
  });
}
