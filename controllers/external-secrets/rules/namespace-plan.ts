import type { KubeObject } from 'evenkeel';
import { controllerOf, type FieldChange, hasFinalizer, isDeleting, keyOf } from 'evenkeel/engine';

import { ownsSecret, secretNameOf } from './child-spec.js';
import { type ChildTemplate, driftOf, newChild, parentNameOf, repairedChild } from './child.js';
import type { DesiredState, Provisioning } from './desired-state.js';
import { isSecretTaken, syncStateOf } from './health.js';
import type { Child } from './resources.js';

/** Holds one namespace as a pass read it. */
export interface NamespaceState {
  name: string;
  /** It is unset when there is no such namespace. */
  namespace: KubeObject | undefined;
  /** These always include the ExternalSecret of the wanted name, whoever owns it. */
  externalSecrets: Child[];
}

export type Write = { heldBy?: 'pause' | 'guard' | 'wave' | 'replacement' } & (
  | { type: 'addFinalizer' | 'removeFinalizer'; namespace: KubeObject }
  | { type: 'create' | 'delete'; child: Child }
  /** The Operator deletes `lostSecret`, given as `namespace/name`, when it sees this update. */
  | { type: 'update'; child: Child; drift: FieldChange[]; lostSecret?: string }
);

export interface NamespacePlan {
  state: NamespaceState;
  /** These are made in order, and each only if those before it succeeded. */
  writes: Write[];
  /**
   * Says where the namespace stands after those writes.
   * - `foreign`: someone else's ExternalSecret has the wanted name.
   * - `terminating`: our child is being deleted, and we can create it again only once it is gone.
   */
  result: 'provisioned' | 'foreign' | 'terminating' | 'unselected';
  /** A child of an earlier name stays, because the wanted one is foreign or terminating. */
  keepsOldChild?: boolean;
}

/** Tells whether a child differs from the template only because an admission webhook changes what we write. */
export type IsMutatedByWebhook = (template: ChildTemplate, child: Child) => boolean;

/** Works out what one namespace needs. {@link applyHolds} then says which of those writes have to wait. */
export function planNamespace(
  desired: DesiredState,
  state: NamespaceState,
  isMutatedByWebhook?: IsMutatedByWebhook,
): NamespacePlan {
  const { namespace } = state;
  const unselected = (writes: Write[]): NamespacePlan => ({ state, writes, result: 'unselected' });
  if (!namespace) return unselected([]);

  const hasOurFinalizer = hasFinalizer(namespace, desired.finalizer);
  const release: Write[] = hasOurFinalizer ? [{ type: 'removeFinalizer', namespace }] : [];
  // Kubernetes deletes the contents of a terminating namespace itself.
  if (isDeleting(namespace) || desired.type === 'release') return unselected(release);
  if (desired.type === 'invalid' || desired.type === 'unwatched') return unselected([]);

  const unwanted = unwantedChildren(desired, state);
  if (desired.type === 'cleanup' || !isSelected(desired, state)) {
    return unselected([...unwanted.map((child): Write => ({ type: 'delete', child })), ...release]);
  }

  const { template } = desired;
  const child = wantedChild(desired, state);
  const keepsOldChild = ownChildren(desired, state).length > 0;
  if (child && !mayManage(desired, child)) {
    return { state, writes: keepsOldChild ? [] : release, result: 'foreign', keepsOldChild };
  }
  if (child && isDeleting(child)) return { state, writes: [], result: 'terminating', keepsOldChild };

  const writes: Write[] = hasOurFinalizer ? [] : [{ type: 'addFinalizer', namespace }];
  const drift = child ? driftOf(template, child) : [];
  const isUpToDate = child !== undefined && (drift.length === 0 || isMutatedByWebhook?.(template, child) === true);
  if (!child) writes.push({ type: 'create', child: newChild(template, state.name) });
  else if (!isUpToDate) {
    const lostSecret = secretLostByUpdate(template, child);
    writes.push({ type: 'update', child: repairedChild(template, child), drift, lostSecret });
  }
  // A child of an earlier name takes its Secret with it, so it stays until we know that the new one works.
  for (const old of unwanted) {
    const isReplaced = isUpToDate && (syncStateOf(child) === 'synced' || waitsForSecretOf(child, old));
    writes.push({ type: 'delete', child: old, heldBy: isReplaced ? undefined : 'replacement' });
  }
  return { state, writes, result: 'provisioned' };
}

export function isSelected(desired: Provisioning, { name, namespace }: NamespaceState): boolean {
  return namespace !== undefined && !isDeleting(namespace) && desired.selects(name, namespace.metadata.labels);
}

/** Returns the parent's children in a namespace, except those that are already being deleted. */
export function ownChildren({ parentName }: DesiredState, state: NamespaceState): Child[] {
  return state.externalSecrets.filter((child) => parentNameOf(child) === parentName && !isDeleting(child));
}

export function wantedChild({ template }: Provisioning, state: NamespaceState): Child | undefined {
  return state.externalSecrets.find(({ metadata }) => metadata.name === template.name);
}

/** Tells whether the plan changes or replaces a child that is in use. Only such a plan waits for its wave. */
export function changesLiveChild({ writes }: NamespacePlan): boolean {
  const has = (type: Write['type']): boolean => writes.some((write) => write.type === type);
  return has('update') || (has('create') && has('delete'));
}

/** Tells whether a new child has its data, and cannot write it only because the old child still owns the Secret. */
export function waitsForSecretOf(child: Child, old: Child): boolean {
  const [wanted, taken] = [child, old].map(({ metadata, spec }) => spec && secretNameOf(metadata.name, spec));
  return isSecretTaken(child) && wanted === taken;
}

/** Lists what these namespaces would lose, for the deletion guard to count. */
export function deletionsIn(
  desired: DesiredState,
  states: NamespaceState[],
  isMutatedByWebhook?: IsMutatedByWebhook,
): { children: string[]; secrets: string[] } {
  const children = states.flatMap((state) => unwantedChildren(desired, state)).map(({ metadata }) => keyOf(metadata));
  if (desired.type !== 'provision') return { children, secrets: [] };
  const secrets = states.flatMap((state) => {
    const child = wantedChild(desired, state);
    // This cheap test spares every batch a plan for each namespace of the pass.
    if (!child || secretLostByUpdate(desired.template, child) === undefined) return [];
    const { writes } = planNamespace(desired, state, isMutatedByWebhook);
    return writes.flatMap((write) => (write.type === 'update' && write.lostSecret) || []);
  });
  return { children, secrets };
}

export interface Holds {
  isPaused: boolean;
  guardAdmits: (deletionKey: string) => boolean;
  isInOpenWave: (namespace: string) => boolean;
}

/** Marks the writes that have to wait. `evenkeel approve` shows exactly the deletions that are marked `guard`. */
export function applyHolds(plan: NamespacePlan, { isPaused, guardAdmits, isInOpenWave }: Holds): NamespacePlan {
  const { namespace, name } = plan.state;
  if (!namespace || isDeleting(namespace)) return plan;

  const isGuarded = (write: Write): boolean => {
    if (write.type === 'delete') return !guardAdmits(keyOf(write.child.metadata));
    return write.type === 'update' && write.lostSecret !== undefined && !guardAdmits(write.lostSecret);
  };
  const deletions = plan.writes.filter(({ type }) => type === 'delete');
  const holdOf = (write: Write): Write['heldBy'] => {
    if (isPaused) return 'pause';
    if (isGuarded(write) || (write.type === 'removeFinalizer' && deletions.some(isGuarded))) return 'guard';
    // A new child waits with the one that it replaces, so that undoing a held rename has nothing to delete.
    if (write.type === 'create' && deletions.length > 0 && deletions.every(isGuarded)) return 'guard';
    return 'child' in write && changesLiveChild(plan) && !isInOpenWave(name) ? 'wave' : undefined;
  };
  const writes = plan.writes.map((write) => {
    const heldBy = holdOf(write);
    return heldBy ? { ...write, heldBy } : write;
  });
  return { ...plan, writes };
}

export function dueWrites({ writes }: NamespacePlan): Write[] {
  return writes.filter(({ heldBy }) => heldBy === undefined);
}

function secretLostByUpdate(template: ChildTemplate, { metadata, spec }: Child): string | undefined {
  const name = secretNameOf(metadata.name, spec);
  const isLost = name !== secretNameOf(template.name, template.spec) && ownsSecret(spec) && ownsSecret(template.spec);
  return isLost ? keyOf({ namespace: metadata.namespace, name }) : undefined;
}

function mayManage({ parentName, adopts }: Provisioning, child: Child): boolean {
  return parentNameOf(child) === parentName || (adopts && controllerOf(child) === undefined);
}

function unwantedChildren(desired: DesiredState, state: NamespaceState): Child[] {
  if (!state.namespace || isDeleting(state.namespace)) return [];
  if (desired.type !== 'provision' && desired.type !== 'cleanup') return [];
  const own = ownChildren(desired, state);
  if (desired.type === 'cleanup' || !isSelected(desired, state)) return own;
  // A child of an earlier name stays for as long as nothing can take its place.
  const wanted = wantedChild(desired, state);
  return wanted && (isDeleting(wanted) || !mayManage(desired, wanted)) ? [] : own.filter((child) => child !== wanted);
}
