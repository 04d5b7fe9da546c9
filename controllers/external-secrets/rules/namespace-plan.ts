import type { Deletion } from '../../../engine/rules/guard.js';
import type { FieldChange, PlannedChange } from '../../../engine/rules/plan.js';
import { controllerOf, hasFinalizer, isDeleting, type KubeObject } from '../../../engine/rules/kubernetes/object.js';
import { keyOf } from '../../../engine/rules/kubernetes/ref.js';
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
  /** A child of an earlier name stays, because the wanted one is foreign or lingering. */
  keepsStrays?: boolean;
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

  const deletions = unwantedChildren(goal, site).map((child): Step => ({ type: 'delete', child }));
  if (goal.kind === 'clear' || !isTarget(goal, site)) return unselected([...deletions, ...release]);

  const { template } = goal;
  const child = wantedChild(goal, site);
  const keepsStrays = ownChildren(goal, site).length > 0;
  if (child && !mayServe(goal, child))
    return { site, steps: keepsStrays ? [] : release, standing: 'foreign', keepsStrays };
  if (child && isDeleting(child)) return { site, steps: [], standing: 'lingering', keepsStrays };

  const steps: Step[] = release.length === 0 ? [{ type: 'protect', namespace }] : [];
  const drift = child ? driftOf(template, child) : [];
  if (!child) steps.push({ type: 'create', child: newChild(template, site.name) });
  else if (drift.length > 0 && !isIncurable(template, child)) {
    steps.push({ type: 'update', child: repairedChild(template, child), drift });
  }
  // Children of an earlier name go last, so that they stay if the new one is refused. Where both claim one Secret, the
  // Operator syncs the new child as soon as the old one's Secret is gone.
  return { site, steps: [...steps, ...deletions], standing: 'provisioned' };
}

function wantedChild({ template }: ServeGoal, site: Site): Child | undefined {
  return site.externalSecrets.find(({ metadata }) => metadata.name === template.name);
}

function mayServe({ parentName, adopts }: ServeGoal, child: Child): boolean {
  return parentNameOf(child) === parentName || (adopts && controllerOf(child) === undefined);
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
export function deletionsIn(goal: Goal, sites: Site[], cause: Deletion['cause']): Deletion[] {
  return sites.flatMap((site) => unwantedChildren(goal, site)).map(({ metadata }) => ({ key: keyOf(metadata), cause }));
}

function unwantedChildren(goal: Goal, site: Site): Child[] {
  if (!site.namespace || isDeleting(site.namespace) || goal.kind === 'release' || goal.kind === 'freeze') return [];
  const own = ownChildren(goal, site);
  if (goal.kind === 'clear' || !isTarget(goal, site)) return own;
  // A child of an earlier name stays for as long as nothing can take its place.
  const wanted = wantedChild(goal, site);
  return wanted && (isDeleting(wanted) || !mayServe(goal, wanted)) ? [] : own.filter((child) => child !== wanted);
}

export interface Restraints {
  isPaused: boolean;
  admits: (deletionKey: string) => boolean;
  isInOpenWave: (namespace: string) => boolean;
}

/** Marks the steps that are held back. `evenkeel approve` shows exactly the deletions that are marked `guard`. */
export function restrain(plan: NamespacePlan, { isPaused, admits, isInOpenWave }: Restraints): NamespacePlan {
  const { namespace, name } = plan.site;
  if (!namespace || isDeleting(namespace)) return plan;

  const isGuarded = (step: Step): boolean => step.type === 'delete' && !admits(keyOf(step.child.metadata));
  const deletions = plan.steps.filter(({ type }) => type === 'delete');
  const holderOf = (step: Step): Step['heldBy'] => {
    if (isPaused) return 'pause';
    if (isGuarded(step) || (step.type === 'release' && deletions.some(isGuarded))) return 'guard';
    // A replacement waits with what it replaces, so that undoing a held rename has nothing to delete.
    if (step.type === 'create' && deletions.length > 0 && deletions.every(isGuarded)) return 'guard';
    return 'child' in step && isRolledOut(plan) && !isInOpenWave(name) ? 'wave' : undefined;
  };
  const steps = plan.steps.map((step) => {
    const heldBy = holderOf(step);
    return heldBy ? { ...step, heldBy } : step;
  });
  return { ...plan, steps };
}

export function dueSteps({ steps }: NamespacePlan): Step[] {
  return steps.filter(({ heldBy }) => heldBy === undefined);
}
