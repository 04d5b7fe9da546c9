import {
  type ChangeSummary,
  decideGuard,
  hasFinalizer,
  isDeleting,
  listAll,
  MAX_SCOPE_KEYS,
  metadataOf,
  pauseOf,
  retryOnConflict,
  type Scope,
  summarize,
} from 'evenkeel/engine';

import { distinct } from '../../../util/collections.js';
import { revisionOf } from '../rules/annotations.js';
import { FINALIZERS_PATH, GUARD_RECORD_PATH, parentChange } from '../rules/changes.js';
import { guardedOf, isGuardActive, isServedElsewhere } from '../rules/decision.js';
import { namespacesToProbe } from '../rules/empty-selector.js';
import { mayShareFinalizer, namespaceFinalizerOf, PARENT_FINALIZER } from '../rules/finalizers.js';
import { childNameOf, CHILDREN, type Parent, PARENTS, readinessOf } from '../rules/resources.js';
import { namespacesServedBy } from '../rules/selection.js';
import { failedNamespacesIn } from '../rules/status.js';
import { ANY_NAME } from '../rules/unfinished.js';
import { type FanOut, type FanOutContext, rereadParent, SUPERSEDED } from './context.js';
import { listNamespaces, type View } from './read.js';

export interface PassStart {
  /** It is unset when the parent is another installation's, or is gone and another one has the same finalizer. */
  fanOut?: FanOut;
  state: 'present' | 'deleting' | 'gone' | 'unwatched';
  changes: ChangeSummary;
}

/** Reads the parent, gives it its finalizer before any other write, and works out how much the pass must read. */
export function startPass({ kube }: FanOutContext, name: string, scope: Scope): Promise<PassStart> {
  return retryOnConflict(async () => {
    const parent = await kube.get(PARENTS, { name });
    const { watched } = kube;
    // Only a list of all namespaces shows whether the parent selects one that we do not watch.
    const view = viewOf(parent, watched.names ? { ...scope, everything: true } : scope);
    const fanOut = { name, revision: revisionOf(parent), view };
    if (!parent) {
      const others = mayShareFinalizer(name) ? await listAll(kube, metadataOf(PARENTS)) : [];
      const isInUse = others.some(({ metadata }) => namespaceFinalizerOf(metadata.name) === namespaceFinalizerOf(name));
      return { fanOut: isInUse ? undefined : fanOut, state: 'gone', changes: [] };
    }
    const namespaces = watched.names ? await listNamespaces(kube) : [];
    if (isServedElsewhere(parent, namespaces, watched)) return { state: 'unwatched', changes: [] };
    if (isDeleting(parent)) return { fanOut, state: 'deleting', changes: [] };
    const isPartlyWatched = namespacesServedBy(parent, namespaces).some((namespace) => !watched.has(namespace));
    if (hasFinalizer(parent, PARENT_FINALIZER) || isPartlyWatched || pauseOf(parent, Date.now())) {
      return { fanOut, state: 'present', changes: [] };
    }

    const finalizers = [...(parent.metadata.finalizers ?? []), PARENT_FINALIZER];
    await kube.patchMetadata(PARENTS, parent, { finalizers });
    return { fanOut, state: 'present', changes: summarize([parentChange(name, FINALIZERS_PATH)]) };
  });
}

/** Follows a pass that left nothing undone. It removes a deleted parent's finalizer, or else a used approval. */
export function finishPass(context: FanOutContext, fanOut: FanOut): Promise<ChangeSummary | typeof SUPERSEDED> {
  return retryOnConflict(async () => {
    const inputs = await rereadParent(context, fanOut);
    if (inputs === SUPERSEDED) return inputs;
    const { parent } = inputs;
    const guarded = guardedOf(inputs);
    if (!parent || !guarded) return [];

    if (isDeleting(parent)) {
      if (!hasFinalizer(parent, PARENT_FINALIZER)) return [];
      const finalizers = parent.metadata.finalizers?.filter((finalizer) => finalizer !== PARENT_FINALIZER);
      await context.kube.patchMetadata(PARENTS, parent, { finalizers });
      return summarize([parentChange(fanOut.name, FINALIZERS_PATH)]);
    }
    const { annotations } = decideGuard(guarded, [], 0, CHILDREN.kind);
    if (!annotations) return [];
    await context.kube.patchMetadata(PARENTS, parent, { annotations });
    return summarize([parentChange(fanOut.name, GUARD_RECORD_PATH)]);
  });
}

/** A scope narrows the view only while the parent's status shows that all other namespaces are up to date. */
export function viewOf(parent: Parent | undefined, { everything, keys }: Scope): View {
  const asksForAnyName = keys.includes(ANY_NAME);
  if (!parent) return everything || asksForAnyName ? {} : { namespaces: keys };

  const listedName = parent.status?.externalSecretName;
  // A parent without our finalizer has never had a pass, so it has no children under any name.
  const mayBeRenamed =
    listedName === undefined ? hasFinalizer(parent, PARENT_FINALIZER) : listedName !== childNameOf(parent);
  if (asksForAnyName || mayBeRenamed || isGuardActive(parent)) return { anyName: true };

  const failed = failedNamespacesIn(parent.status).map(({ namespace }) => namespace);
  const namespaces = distinct([...keys, ...failed, ...namespacesToProbe(parent)]);
  const hasOwnFailure = failed.length !== (parent.status?.failedNamespaces?.length ?? 0);
  const isStatusComplete = readinessOf(parent) !== undefined && !hasOwnFailure;
  return everything || isDeleting(parent) || !isStatusComplete || namespaces.length > MAX_SCOPE_KEYS
    ? {}
    : { namespaces };
}
