import type { Deletion } from '../engine/guard.js';
import type { FieldChange, PlannedChange } from '../engine/plan.js';
import { hasFinalizer, isDeleting, type KubeObject } from '../kubernetes/object.js';
import { keyOf } from '../kubernetes/ref.js';
import { driftOf, newChild, parentNameOf, repairedChild, type Template } from './child.js';
import type { Goal, ServeGoal } from './goal.js';
import type { Child } from './resources.js';

/** One namespace as it was read. */
export interface Site {
  name: string;
  /** Unset when there is no such namespace. */
  namespace: KubeObject | undefined;
  /** At least the ExternalSecret of the wanted name, whoever owns it. */
  externalSecrets: Child[];
}

export type Step = { heldBy?: PlannedChange['heldBy'] } & (
  | { type: 'protect' | 'release'; namespace: KubeObject }
  | { type: 'create' | 'delete'; child: Child }
  | { type: 'update'; child: Child; drift: FieldChange[] }
);

export interface NamespacePlan {
  site: Site;
  /** In order. Each is taken only if those before it succeeded. */
  steps: Step[];
  /**
   * Where the namespace stands once the steps are taken. `foreign`: someone else's ExternalSecret has the name.
   * `lingering`: our child is being deleted, and can be made again only once it is gone.
   */
  standing: 'provisioned' | 'foreign' | 'lingering' | 'unselected';
}

/** Whether a child's drift is one that writing does not cure, because an admission webhook puts it back. */
export type IsIncurable = (template: Template, child: Child) => boolean;

/** What one namespace needs, before a pause, the guard or a wave holds any of it back. */
export function planNamespace(goal: Goal, site: Site, isIncurable: IsIncurable = () => false): NamespacePlan {
  const { namespace } = site;
  const unselected = (steps: Step[]): NamespacePlan => ({ site, steps, standing: 'unselected' });
  if (!namespace) return unselected([]);

  const release: Step[] = hasFinalizer(namespace, goal.finalizer) ? [{ type: 'release', namespace }] : [];
  // Kubernetes deletes the contents of a terminating namespace itself.
  if (isDeleting(namespace) || goal.kind === 'release') return unselected(release);
  if (goal.kind === 'freeze') return unselected([]);

  const strays = unwantedChildren(goal, site).map((child): Step => ({ type: 'delete', child }));
  if (goal.kind === 'clear' || !isTarget(goal, site)) return unselected([...strays, ...release]);

  // Children of an earlier name go first, because old and new may both claim one Secret.
  const { template } = goal;
  const protect: Step[] = release.length === 0 ? [{ type: 'protect', namespace }] : [];
  const child = site.externalSecrets.find(({ metadata }) => metadata.name === template.name);
  if (!child) {
    const create: Step = { type: 'create', child: newChild(template, site.name) };
    return { site, steps: [...strays, ...protect, create], standing: 'provisioned' };
  }
  if (parentNameOf(child) !== goal.parentName) return { site, steps: [...strays, ...release], standing: 'foreign' };
  if (isDeleting(child)) return { site, steps: strays, standing: 'lingering' };

  const drift = driftOf(template, child);
  const needsUpdate = drift.length > 0 && !isIncurable(template, child);
  const update: Step[] = needsUpdate ? [{ type: 'update', child: repairedChild(template, child), drift }] : [];
  return { site, steps: [...protect, ...update, ...strays], standing: 'provisioned' };
}

export function isTarget(goal: ServeGoal, { name, namespace }: Site): boolean {
  return namespace !== undefined && !isDeleting(namespace) && goal.selects(name, namespace.metadata.labels);
}

/** The parent's children in a namespace, less those that are already being deleted. */
export function ownChildren({ parentName }: Goal, site: Site): Child[] {
  return site.externalSecrets.filter((child) => parentNameOf(child) === parentName && !isDeleting(child));
}

/** Whether the plan alters or replaces a child that is in service. Only such plans wait for their wave. */
export function isRolledOut({ steps, standing }: NamespacePlan): boolean {
  return standing !== 'unselected' && steps.some(({ type }) => type === 'update' || type === 'delete');
}

/** The children that the goal has no use for, as the deletion guard counts them. */
export function deletionsIn(goal: Goal, sites: Site[]): Deletion[] {
  const cause = goal.kind === 'clear' ? 'ordered' : 'implied';
  return sites.flatMap((site) => unwantedChildren(goal, site)).map(({ metadata }) => ({ key: keyOf(metadata), cause }));
}

function unwantedChildren(goal: Goal, site: Site): Child[] {
  if (!site.namespace || isDeleting(site.namespace) || goal.kind === 'release' || goal.kind === 'freeze') return [];
  const keptName = goal.kind === 'serve' && isTarget(goal, site) ? goal.template.name : undefined;
  return ownChildren(goal, site).filter(({ metadata }) => metadata.name !== keptName);
}

export interface Restraints {
  isPaused: boolean;
  admits: (deletionKey: string) => boolean;
  isInOpenWave: (namespace: string) => boolean;
}

/** Marks the first step that is held back, and all that follow it. */
export function restrain(plan: NamespacePlan, { isPaused, admits, isInOpenWave }: Restraints): NamespacePlan {
  const { namespace, name } = plan.site;
  if (!namespace || isDeleting(namespace)) return plan;

  let heldBy: Step['heldBy'] = isPaused ? 'pause' : undefined;
  const steps = plan.steps.map((step) => {
    if (step.type === 'delete' && !admits(keyOf(step.child.metadata))) heldBy ??= 'guard';
    const altersChild = step.type === 'update' || step.type === 'delete';
    if (altersChild && isRolledOut(plan) && !isInOpenWave(name)) heldBy ??= 'wave';
    return heldBy ? { ...step, heldBy } : step;
  });
  return { ...plan, steps };
}

export function dueSteps({ steps }: NamespacePlan): Step[] {
  return steps.filter(({ heldBy }) => heldBy === undefined);
}
