import { randomUUID } from 'node:crypto';

import { type KubeObject, NAMESPACES } from 'evenkeel';
import {
  type BatchRecord,
  type ChangeSummary,
  hasFinalizer,
  listAll,
  metadataOf,
  pauseOf,
  workThrough,
} from 'evenkeel/engine';

import { distinct } from '../../../util/collections.js';
import { revisionOf } from '../rules/annotations.js';
import { desiredStateOf } from '../rules/desired-state.js';
import { namespaceFinalizerOf, PARENT_FINALIZER } from '../rules/finalizers.js';
import { childNameOf, CHILDREN, type Parent, PARENTS } from '../rules/resources.js';
import { namespacesServedBy } from '../rules/selection.js';
import { keysToRequeue, unfinishedAfter } from '../rules/unfinished.js';
import { writeBatch } from './batch.js';
import { type FanOutContext, SUPERSEDED } from './context.js';
import { viewOf } from './parent.js';

// If each of fifty parents served a new namespace in its own run, each would read and patch that namespace, which grows
// with every finalizer. Here they share one read and one patch.

const PARENTS_AT_ONCE = 8;

export interface NewNamespacesResult extends BatchRecord {
  /** These parents have to look at these namespaces in their own runs. */
  handOver: { parent: string; namespaces: string[] }[];
}

interface NewNamespace {
  object: KubeObject;
  /** ExternalSecrets of these names exist there already. */
  takenNames: Set<string>;
}

interface ParentResult {
  isDone: boolean;
  changes: ChangeSummary;
}

/** Creates the missing children of every parent in a few namespaces. All else is left to the parents' own runs. */
export async function serveNewNamespaces(context: FanOutContext, names: string[]): Promise<NewNamespacesResult> {
  const { kube } = context;
  const namespaces = (await Promise.all(names.toSorted().map((name) => readNamespace(context, name)))).flat();
  const objects = namespaces.map(({ object }) => object);
  const selecting = (await listAll(kube, PARENTS))
    .map((parent) => ({ parent, selected: namespacesServedBy(parent, objects) }))
    .filter(({ selected }) => selected.length > 0);
  const creating = selecting.filter(({ parent }) => needsOnlyNewChildren(parent, namespaces));

  const patched = await Promise.all(
    objects.map((object) => {
      const finalizers = creating
        .filter(({ selected }) => selected.includes(object.metadata.name))
        .map(({ parent }) => namespaceFinalizerOf(parent.metadata.name));
      if (finalizers.length === 0) return Promise.resolve(object);
      // If this fails, each parent tries to add its own finalizer, and reports what goes wrong.
      return kube.setFinalizer(NAMESPACES, object, distinct(finalizers), true).catch(() => object);
    }),
  );
  const results = await workThrough(creating, {
    concurrency: PARENTS_AT_ONCE,
    work: ({ parent, selected }) =>
      createChildren(
        context,
        parent,
        patched.filter(({ metadata }) => selected.includes(metadata.name)),
      ),
    whenSlow: (): ParentResult => ({ isDone: false, changes: [] }),
  });

  const resultOf = new Map(creating.map(({ parent }, index) => [parent, results[index]]));
  return {
    written: [...resultOf].flatMap(([{ metadata }, result]) =>
      result?.changes.length ? [{ key: metadata.name, changes: result.changes }] : [],
    ),
    handOver: selecting
      .filter(({ parent }) => !resultOf.get(parent)?.isDone)
      .map(({ parent, selected }) => ({ parent: parent.metadata.name, namespaces: selected })),
  };
}

async function readNamespace({ kube }: FanOutContext, name: string): Promise<NewNamespace[]> {
  const [object, externalSecrets] = await Promise.all([
    kube.get(NAMESPACES, { name }),
    listAll(kube, metadataOf(CHILDREN), { namespace: name }),
  ]);
  return object ? [{ object, takenNames: new Set(externalSecrets.map(({ metadata }) => metadata.name)) }] : [];
}

function needsOnlyNewChildren(parent: Parent, namespaces: NewNamespace[]): boolean {
  const { type, problem } = desiredStateOf(parent.metadata.name, parent);
  const isUpToDateElsewhere = viewOf(parent, { everything: false, keys: [] }).namespaces?.length === 0;
  return (
    type === 'provision' &&
    !problem &&
    !pauseOf(parent, Date.now()) &&
    hasFinalizer(parent, PARENT_FINALIZER) &&
    isUpToDateElsewhere &&
    !namespaces.some(({ takenNames }) => takenNames.has(childNameOf(parent)))
  );
}

/** Writes one batch just as the parent's own run would, so it also sees a pause or an edit that has come since. */
async function createChildren(context: FanOutContext, parent: Parent, namespaces: KubeObject[]): Promise<ParentResult> {
  const { name } = parent.metadata;
  const states = namespaces.map((namespace) => ({ name: namespace.metadata.name, namespace, externalSecrets: [] }));
  const readingId = randomUUID();
  context.readings.set(readingId, states);
  const fanOut = { name, revision: revisionOf(parent), view: { namespaces: states.map((state) => state.name) } };
  try {
    const tally = unfinishedAfter(desiredStateOf(name, parent), []);
    const result = await writeBatch(context, { fanOut, readingId, preview: [], tally });
    if (result === SUPERSEDED) return { isDone: false, changes: [] };
    const isDone = !result.next && !result.tally.hasHeld && keysToRequeue(result.tally).length === 0;
    return { isDone, changes: result.changes };
  } catch {
    // The parent's own run meets the same failure, and shows and retries it.
    return { isDone: false, changes: [] };
  }
}
