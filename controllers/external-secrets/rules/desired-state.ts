import type { Problem } from 'evenkeel';
import { hasFinalizer, invalidLimit, isDeleting } from 'evenkeel/engine';

import { parseDuration } from '../../../util/duration.js';
import { misspelledAnnotationOf, parseAdopt } from './annotations.js';
import { invalidDurationIn } from './child-spec.js';
import { type ChildTemplate, templateOf } from './child.js';
import { namespaceFinalizerOf } from './finalizers.js';
import type { Parent } from './resources.js';
import { type Selection, selectionOf } from './selection.js';
import { type Waves, wavesOf } from './waves.js';

const DEFAULT_REFRESH_MS = 3_600_000;

interface Common {
  parentName: string;
  /** This is the finalizer that the parent puts on namespaces. */
  finalizer: string;
  /** Says what is wrong with the parent itself. */
  problem?: Problem;
}

/** The parent wants a child in each selected namespace, and in no other. */
export interface Provisioning extends Common {
  type: 'provision';
  template: ChildTemplate;
  selects: Selection;
  waves: Waves | undefined;
  adopts: boolean;
}

/** Says what a parent asks of every namespace. A terminating namespace loses our finalizer in every case. */
export type DesiredState =
  | Provisioning
  /** The parent is being deleted, so its children go, and then its finalizers. */
  | (Common & { type: 'cleanup' })
  /** The parent is gone, or orphans its children, so only its finalizers go. */
  | (Common & { type: 'release' })
  /** We cannot trust what the parent says, so nothing changes. */
  | (Common & { type: 'invalid' })
  /** We watch only some of the parent's namespaces, so nothing changes, not even on the parent itself. */
  | (Common & { type: 'unwatched'; problem: Problem });

export function desiredStateOf(parentName: string, parent: Parent | undefined): DesiredState {
  const common = { parentName, finalizer: namespaceFinalizerOf(parentName) };
  const invalid = (problem: Problem): DesiredState => ({ ...common, type: 'invalid', problem });
  const invalidAnnotation = (message: string): DesiredState =>
    invalid({ reason: 'InvalidAnnotation', message, fix: 'Correct the annotation.' });
  if (!parent || (isDeleting(parent) && hasFinalizer(parent, 'orphan'))) return { ...common, type: 'release' };

  const badLimit = invalidLimit(parent);
  if (badLimit) return invalid(badLimit);
  if (isDeleting(parent)) return { ...common, type: 'cleanup' };

  const selection = selectionOf(parent.spec);
  if (!selection.ok) {
    return invalid({ reason: 'InvalidSelector', message: selection.error, fix: 'Correct the selector.' });
  }
  const misspelling = misspelledAnnotationOf(parent);
  if (misspelling) return invalidAnnotation(misspelling);
  const waves = wavesOf(parent);
  if (!waves.ok) return invalidAnnotation(waves.error);
  const adopts = parseAdopt(parent);
  if (!adopts.ok) return invalidAnnotation(adopts.error);
  const template = templateOf(parent);
  const badDuration = invalidDurationIn(template.spec);
  if (badDuration) return invalid({ reason: 'InvalidDuration', message: badDuration, fix: 'Correct the duration.' });

  return {
    ...common,
    type: 'provision',
    template,
    selects: selection.value,
    waves: waves.value,
    adopts: adopts.value,
    problem: refreshPeriodOf(parent.spec?.refreshTime).problem,
  };
}

/** Returns the time between periodic passes. Zero or less means that there are none. */
export function refreshPeriodOf(refreshTime: string | undefined): { periodMs: number; problem?: Problem } {
  if (refreshTime === undefined) return { periodMs: DEFAULT_REFRESH_MS };
  const period = parseDuration(refreshTime);
  if (period.ok) return { periodMs: period.value };
  const fix = 'Correct the duration. Until then one hour is used.';
  return {
    periodMs: DEFAULT_REFRESH_MS,
    problem: { reason: 'InvalidDuration', message: `spec.refreshTime: ${period.error}`, fix },
  };
}
