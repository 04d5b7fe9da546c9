import type { Change } from '../rules/changes.js';
import type { FaultReport } from '../rules/fault.js';
import { GUARD_RECORD, recordOf } from '../rules/guard-record.js';
import { decideGuard, type Deletion, invalidLimit } from '../rules/guard.js';
import { SECRETS } from '../rules/kubernetes/core.js';
import { hasFinalizer, isDeleting, jsonObjectSchema, type KubeObject } from '../rules/kubernetes/object.js';
import { keyOf } from '../rules/kubernetes/ref.js';
import { diffFields, type PlannedChange, withoutValues } from '../rules/plan.js';
import type { Portion } from '../rules/portion.js';
import { compareText, counted } from '../rules/text.js';
import { APPLIED, appliedOf, canOwn, finalizerOf, idOf, type OwnedObject } from './child.js';
import { isStillOwned, ownedPart } from './managed-fields.js';
import { type Family, isServed, type Wanted } from './read.js';
import type { ControllerSpec } from './spec.js';

// What to write for one parent. The pass, the sweep and `plan` all ask this, so they cannot disagree.

/** The engine's own marks on a child, which a plan leaves out. */
const BOOKKEEPING = /^metadata\.(ownerReferences|(labels|annotations)\["evenkeel\.dev\/)/;

export interface ChildWrite {
  change: PlannedChange;
  /** The manifest to apply, or for a deletion the stored child. */
  child: OwnedObject;
  live?: KubeObject;
  /** The same manifest was applied before, or may have been, so another writer may be undoing it. */
  isRepair: boolean;
}

export interface Decision {
  /** A merge patch of the parent's metadata. It must be written before any child is. */
  metadata?: { finalizers?: string[]; annotations?: Record<string, string | null> };
  applies: ChildWrite[];
  deletions: ChildWrite[];
  /** Whether the finalizer goes once the deletions are done. */
  releases: boolean;
  problems: FaultReport[];
  /** The children that exist and stay as they are, or that are applied again. */
  kept: OwnedObject[];
  /** The wanted children that cannot be applied, because another object has their name. */
  obstructed: OwnedObject[];
}

export interface DecisionOptions {
  defaultLimit: Portion | undefined;
  now: number;
  /** The parent's CRD is being deleted, which deletes every parent although nobody asked for that. */
  isUninstalled?: boolean;
}

export function decide<T extends KubeObject>(
  spec: ControllerSpec<T>,
  { parent, children }: Family<T>,
  wanted: Wanted,
  options: DecisionOptions,
): Decision {
  const nothing = { applies: [], deletions: [], releases: false, kept: children, obstructed: [] };
  if (wanted.type === 'failed') return { ...nothing, problems: [wanted.failure] };
  const badLimit = invalidLimit(parent);
  if (badLimit) return { ...nothing, problems: [{ ...badLimit, lasting: true }] };

  const stored = new Map([...children, ...wanted.unlabelled].map((child) => [idOf(child), child.object]));
  const isOurs = (live: KubeObject): boolean => appliedOf(spec.name, live)?.parent === keyOf(parent.metadata);
  const problems: FaultReport[] = [];
  const obstructed: OwnedObject[] = [];
  const applies = wanted.manifests.flatMap((manifest) => {
    const live = stored.get(idOf(manifest));
    if (!live || (isOurs(live) && !isDeleting(live)))
      return applyOf(spec.name, manifest, live, wanted.usesSecrets) ?? [];
    problems.push(isDeleting(live) ? stillTerminating(manifest) : notOwned(manifest));
    obstructed.push(manifest);
    return [];
  });

  const wantedIds = new Set(wanted.manifests.map(idOf));
  const unwanted = children.filter(
    (child) => !wantedIds.has(idOf(child)) && !isDeleting(child.object) && !isOrphaned(parent, child),
  );
  const cause = causeOf(parent, options);
  const deletions = unwanted.map(({ object }) => ({ key: keyOf(object.metadata), cause }));
  const noun = spec.owns.length === 1 ? spec.owns[0]?.kind : undefined;
  const guard = decideGuard({ object: parent, ...options }, deletions, children.length, noun ?? 'object');
  if (guard.held) problems.push({ ...guard.held, lasting: true });

  const finalizer = finalizerOf(spec.name);
  const needsFinalizer =
    wanted.manifests.length > 0 || (spec.steps !== undefined && isServed(spec, parent) && !isDeleting(parent));
  const finalizers =
    needsFinalizer && !hasFinalizer(parent, finalizer) ? [...(parent.metadata.finalizers ?? []), finalizer] : undefined;
  return {
    metadata: (finalizers ?? guard.annotations) && { finalizers, annotations: guard.annotations },
    applies,
    deletions: unwanted.map((child) => {
      const heldBy = guard.admits(keyOf(child.object.metadata)) ? undefined : 'guard';
      return { child, isRepair: false, change: { ...changeOf('delete', child), heldBy } };
    }),
    releases: !needsFinalizer && !guard.held && hasFinalizer(parent, finalizer),
    problems,
    obstructed,
    kept: [...children, ...wanted.unlabelled].filter((child) => wantedIds.has(idOf(child)) && isOurs(child.object)),
  };
}

/** The one problem that a status or a run shows. The order in which writes failed must not decide it. */
export function mainProblem(problems: FaultReport[]): FaultReport | undefined {
  const [first, ...others] = problems.toSorted((left, right) => compareText(left.message, right.message));
  return first && others.length > 0
    ? { ...first, message: `${first.message} (and ${counted(others.length, 'other problem')})` }
    : first;
}

/** The changes to the parent's own metadata, for a plan. */
export function metadataChanges(kind: string, parent: KubeObject, { metadata, releases }: Decision): PlannedChange[] {
  const paths = [
    ...(metadata?.finalizers !== undefined || releases ? ['metadata.finalizers'] : []),
    ...(metadata?.annotations ? [`metadata.annotations["${GUARD_RECORD}"]`] : []),
  ];
  const fields = paths.map((path) => ({ path }));
  return fields.length > 0 ? [{ action: 'update', kind, name: keyOf(parent.metadata), fields }] : [];
}

function applyOf(
  controller: string,
  child: OwnedObject,
  live: KubeObject | undefined,
  usesSecrets: boolean,
): ChildWrite | undefined {
  const isSameManifest = live?.metadata.annotations?.[APPLIED] === child.object.metadata.annotations?.[APPLIED];
  const { name, namespace, ...metadata } = child.object.metadata;
  const wanted = jsonObjectSchema.parse({ ...child.object, metadata });
  const owned = live && ownedPart(live, controller);
  if (isSameManifest && isStillOwned(wanted, owned)) return undefined;

  const hidesValues = usesSecrets || child.resource.kind === SECRETS.kind;
  const differences = diffFields(owned, wanted).filter(({ path }) => !BOOKKEEPING.test(path));
  const fields = hidesValues ? withoutValues(differences) : differences;
  return {
    child,
    live,
    isRepair: !live || isSameManifest,
    change: { ...changeOf(live ? 'update' : 'create', child), fields },
  };
}

function changeOf(action: Change['action'], { resource, object }: OwnedObject): PlannedChange {
  return { action, kind: resource.kind, name: keyOf(object.metadata), fields: [] };
}

function causeOf(parent: KubeObject, { isUninstalled }: DecisionOptions): Deletion['cause'] {
  if (!isDeleting(parent)) return 'implied';
  return isUninstalled || recordOf(parent).holds === 'missing' ? 'missing' : 'ordered';
}

/** `kubectl delete --cascade=orphan` sets this finalizer, and removes it once it has taken the owner references off. */
function isOrphaned(parent: KubeObject, { object: { metadata } }: OwnedObject): boolean {
  const isReferenced = metadata.ownerReferences?.some(({ uid }) => uid === parent.metadata.uid) ?? false;
  return isDeleting(parent) && (hasFinalizer(parent, 'orphan') || (canOwn(parent, metadata) && !isReferenced));
}

function notOwned(child: OwnedObject): FaultReport {
  return {
    reason: 'NotOwned',
    message: `${idOf(child)} exists and was not made for this object, so it is left as it is`,
    fix: 'Delete it, or give one of the two another name.',
    lasting: true,
    // It lacks the controller's label, so no watch sees it go.
    retryAfterMs: 30_000,
  };
}

function stillTerminating(child: OwnedObject): FaultReport {
  return { reason: 'ChildTerminating', message: `${idOf(child)} is being deleted, and is made again once it is gone` };
}
