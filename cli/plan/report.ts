import { type Problem, problemOf } from '../../rules/engine/fault.js';
import { needsPass, type ObjectPlan, type PlannedChange } from '../../rules/engine/plan.js';
import { describeTarget, type Target } from '../../rules/kubernetes/ref.js';
import { compareText } from '../../rules/text.js';

/** Those of `kubectl diff`. */
export const EXIT_CODES = { unchanged: 0, changed: 1, error: 2 };

/** What one controller had to say. With an `error`, its plans stop short. */
export interface ControllerPlans {
  controller: string;
  plans: ObjectPlan[];
  error?: Problem;
}

/** What `-o json` prints, and so a public format. */
export interface Report {
  summary: Summary;
  /** Only those with something to report. */
  objects: ObjectReport[];
  /** Controllers that could not finish. */
  errors: (Problem & { controller: string })[];
  notes: string[];
  /** False when something could not be read, so that there may be more changes than are shown. */
  complete: boolean;
}

export interface Summary {
  /** How many were compared. */
  objects: number;
  create: number;
  update: number;
  delete: number;
  /** These three count among the changes above. */
  held: number;
  corrections: number;
  rerouting: number;
  problems: number;
}

export interface ObjectReport extends Target {
  controller: string;
  changes: PlannedChange[];
  problems: Problem[];
  unknown?: Problem;
}

/** @param offline What was not asked of a gateway or a cloud is then no failure. */
export function buildReport(results: ControllerPlans[], notes: string[], offline: boolean): Report {
  const objects = results.flatMap(({ controller, plans }) =>
    plans
      .filter(needsPass)
      .map((plan) => objectReport(controller, plan))
      .sort((left, right) => compareText(describeTarget(left), describeTarget(right))),
  );
  const errors = results.flatMap(({ controller, error }) => (error ? [{ controller, ...problemOf(error) }] : []));
  const changes = objects.flatMap((object) => object.changes);
  const count = (matches: (change: PlannedChange) => unknown): number => changes.filter(matches).length;
  const summary = {
    objects: results.reduce((sum, { plans }) => sum + plans.length, 0),
    create: count(({ action }) => action === 'create'),
    update: count(({ action }) => action === 'update'),
    delete: count(({ action }) => action === 'delete'),
    held: count(({ heldBy }) => heldBy),
    corrections: count(({ correction }) => correction),
    rerouting: count(({ correction }) => correction?.reroutes),
    problems: objects.reduce((sum, { problems }) => sum + problems.length, 0),
  };
  const complete = errors.length === 0 && (offline || objects.every(({ unknown }) => !unknown));
  return { summary, objects, errors, notes, complete };
}

export function exitCodeOf({ complete, objects }: Report): number {
  if (!complete) return EXIT_CODES.error;
  return objects.some(({ changes }) => changes.length > 0) ? EXIT_CODES.changed : EXIT_CODES.unchanged;
}

/** Copies field by field, so that nothing a controller has left on its objects becomes part of the format. */
function objectReport(controller: string, { target, changes, problems, unknown }: ObjectPlan): ObjectReport {
  return {
    controller,
    kind: target.kind,
    namespace: target.namespace,
    name: target.name,
    changes: changes.map(({ action, kind, name, fields, heldBy, correction }) => ({
      action,
      kind,
      name,
      fields: fields.map(({ path, before, after, secret }) => (secret ? { path, secret } : { path, before, after })),
      heldBy,
      correction: correction && {
        id: correction.id,
        description: correction.description,
        reroutes: correction.reroutes ?? false,
      },
    })),
    problems: problems.map(problemOf),
    unknown: unknown && problemOf(unknown),
  };
}
