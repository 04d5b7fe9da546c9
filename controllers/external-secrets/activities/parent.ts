import { retryOnConflict } from '../../../engine/clients/kubernetes/client.js';
import { listAll } from '../../../engine/clients/kubernetes/reader.js';
import { type ChangeSummary, summarize } from '../../../engine/rules/changes.js';
import { decideGuard, GUARD_RECORD } from '../../../engine/rules/guard.js';
import { pauseOf } from '../../../engine/rules/pause.js';
import { MAX_SCOPE_KEYS, type Scope } from '../../../engine/rules/work.js';
import { parentChange } from '../rules/changes.js';
import { guardedOf, isGuardBusy } from '../rules/fan-out.js';
import { mayBeShortened, namespaceFinalizerOf, PARENT_FINALIZER } from '../rules/finalizers.js';
import { CHILDREN, childNameOf, type Parent, PARENTS, readinessOf } from '../rules/resources.js';
import { revisionOf } from '../rules/revision.js';
import { failedNamespacesIn } from '../rules/status.js';
import { ANY_NAME } from '../rules/tally.js';
import { hasFinalizer, isDeleting } from '../../../engine/rules/kubernetes/object.js';
import { metadataOf } from '../../../engine/rules/kubernetes/resource.js';
import { type FanOut, type FanOutContext, readSituation, SUPERSEDED } from './context.js';
import type { View } from './sites.js';

export interface Opening {
  /** Unset when there is nothing to do: no such parent, and its finalizer is another's. */
  fanOut?: FanOut;
  state: 'present' | 'deleting' | 'gone';
  changes: ChangeSummary;
}

/** Reads the parent, gives it its finalizer before any other write, and works out how much the pass must read. */
export function openFanOut({ kube }: FanOutContext, name: string, scope: Scope): Promise<Opening> {
  return retryOnConflict(async () => {
    const parent = await kube.get(PARENTS, { name });
    const fanOut = { name, revision: revisionOf(parent), view: viewOf(parent, scope) };
    if (!parent) {
      const others = mayBeShortened(name) ? await listAll(kube, metadataOf(PARENTS)) : [];
      const isTaken = others.some(({ metadata }) => namespaceFinalizerOf(metadata.name) === namespaceFinalizerOf(name));
      return { fanOut: isTaken ? undefined : fanOut, state: 'gone', changes: [] };
    }
    if (isDeleting(parent)) return { fanOut, state: 'deleting', changes: [] };
    if (hasFinalizer(parent, PARENT_FINALIZER) || pauseOf(parent, Date.now()))
      return { fanOut, state: 'present', changes: [] };

    await kube.patchMetadata(PARENTS, parent, {
      finalizers: [...(parent.metadata.finalizers ?? []), PARENT_FINALIZER],
    });
    return { fanOut, state: 'present', changes: summarize([parentChange(name, 'metadata.finalizers')]) };
  });
}

/** After a pass that left nothing undone: lets a parent that is being deleted go, or retires a spent approval. */
export function closeFanOut(context: FanOutContext, fanOut: FanOut): Promise<ChangeSummary | typeof SUPERSEDED> {
  return retryOnConflict(async () => {
    const situation = await readSituation(context, fanOut);
    if (situation === SUPERSEDED) return situation;
    const { parent } = situation;
    const guarded = guardedOf(situation);
    if (!parent || !guarded) return [];

    if (isDeleting(parent)) {
      if (!hasFinalizer(parent, PARENT_FINALIZER)) return [];
      const finalizers = parent.metadata.finalizers?.filter((finalizer) => finalizer !== PARENT_FINALIZER);
      await context.kube.patchMetadata(PARENTS, parent, { finalizers });
      return summarize([parentChange(fanOut.name, 'metadata.finalizers')]);
    }
    const { annotations } = decideGuard(guarded, [], 0, CHILDREN.kind);
    if (!annotations) return [];
    await context.kube.patchMetadata(PARENTS, parent, { annotations });
    return summarize([parentChange(fanOut.name, `metadata.annotations["${GUARD_RECORD}"]`)]);
  });
}

/** A scope narrows the view only while the parent shows that everything outside it is settled. */
function viewOf(parent: Parent | undefined, { everything, keys }: Scope): View {
  const isAskedForAnyName = keys.includes(ANY_NAME);
  if (!parent) return everything || isAskedForAnyName ? {} : { namespaces: keys };

  const listedName = parent.status?.externalSecretName;
  // A parent that has never had a pass has no children, under any name.
  const isRenamed =
    listedName === undefined ? hasFinalizer(parent, PARENT_FINALIZER) : listedName !== childNameOf(parent);
  if (isAskedForAnyName || isRenamed || isGuardBusy(parent)) return { anyName: true };

  const failed = failedNamespacesIn(parent.status).map(({ namespace }) => namespace);
  const namespaces = [...new Set([...keys, ...failed])];
  const isSettled =
    readinessOf(parent) !== undefined && failed.length === (parent.status?.failedNamespaces?.length ?? 0);
  return everything || isDeleting(parent) || !isSettled || namespaces.length > MAX_SCOPE_KEYS ? {} : { namespaces };
}
