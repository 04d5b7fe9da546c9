import { parseDuration } from '../../../engine/rules/duration.js';
import type { Problem } from '../../../engine/rules/fault.js';
import { invalidLimit } from '../../../engine/rules/guard.js';
import { hasFinalizer, isDeleting } from '../../../engine/rules/kubernetes/object.js';
import { adoptsOf, misspellingIn } from './annotations.js';
import { invalidDurationIn } from './child-spec.js';
import { type Template, templateOf } from './child.js';
import { namespaceFinalizerOf } from './finalizers.js';
import type { Parent } from './resources.js';
import { type Selection, selectionOf } from './selection.js';
import { type Waves, wavesOf } from './waves.js';

const DEFAULT_REFRESH_MS = 3_600_000;

interface GoalOfAny {
  parentName: string;
  /** The parent's finalizer on namespaces. */
  finalizer: string;
  /** What is wrong with the parent itself. */
  problem?: Problem;
}

/** Keep a child in each selected namespace, and in no other. */
export interface ServeGoal extends GoalOfAny {
  kind: 'serve';
  template: Template;
  selects: Selection;
  waves: Waves | undefined;
  adopts: boolean;
}

/** What a parent asks of every namespace. In all four cases, a namespace that is being deleted is released. */
export type Goal =
  | ServeGoal
  /** The parent is being deleted: delete the children, then release the namespaces. */
  | (GoalOfAny & { kind: 'clear' })
  /** The parent is gone, or leaves its children behind: only release the namespaces. */
  | (GoalOfAny & { kind: 'release' })
  /** The parent cannot be understood: change nothing. */
  | (GoalOfAny & { kind: 'freeze' });

export function goalOf(parentName: string, parent: Parent | undefined): Goal {
  const goal = { parentName, finalizer: namespaceFinalizerOf(parentName) };
  const freeze = (problem: Problem): Goal => ({ ...goal, kind: 'freeze', problem });
  if (!parent || (isDeleting(parent) && hasFinalizer(parent, 'orphan'))) return { ...goal, kind: 'release' };

  const limitProblem = invalidLimit(parent);
  if (limitProblem) return freeze(limitProblem);
  if (isDeleting(parent)) return { ...goal, kind: 'clear' };

  const selection = selectionOf(parent.spec);
  if (!selection.ok)
    return freeze({ reason: 'InvalidSelector', message: selection.error, fix: 'Correct the selector.' });
  const misspelling = misspellingIn(parent);
  if (misspelling) return freeze(invalidAnnotation(misspelling));
  const waves = wavesOf(parent);
  if (!waves.ok) return freeze(invalidAnnotation(waves.error));
  const adopts = adoptsOf(parent);
  if (!adopts.ok) return freeze(invalidAnnotation(adopts.error));
  const template = templateOf(parent);
  const badDuration = invalidDurationIn(template.spec);
  if (badDuration) return freeze({ reason: 'InvalidDuration', message: badDuration, fix: 'Correct the duration.' });

  const { problem } = refreshOf(parent.spec?.refreshTime);
  return {
    ...goal,
    kind: 'serve',
    template,
    selects: selection.value,
    waves: waves.value,
    adopts: adopts.value,
    problem,
  };
}

function invalidAnnotation(message: string): Problem {
  return { reason: 'InvalidAnnotation', message, fix: 'Correct the annotation.' };
}

/** The time between periodic passes. Zero or less means none. */
export function refreshOf(refreshTime: string | undefined): { periodMs: number; problem?: Problem } {
  if (refreshTime === undefined) return { periodMs: DEFAULT_REFRESH_MS };
  const period = parseDuration(refreshTime);
  if (period.ok) return { periodMs: period.value };
  const fix = 'Correct the duration. Until then one hour is used.';
  return {
    periodMs: DEFAULT_REFRESH_MS,
    problem: { reason: 'InvalidDuration', message: `spec.refreshTime: ${period.error}`, fix },
  };
}
