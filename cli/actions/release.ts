import pMap from 'p-map';

import { type KubeClient, retryOnConflict } from '../../engine/clients/kubernetes/client.js';
import { hasStatus } from '../../engine/clients/kubernetes/errors.js';
import { listAll } from '../../engine/clients/kubernetes/reader.js';
import { Fault, type Problem, reportOf } from '../../engine/rules/fault.js';
import { NAMESPACES } from '../../engine/rules/kubernetes/core.js';
import { isDeleting, type KubeObject } from '../../engine/rules/kubernetes/object.js';
import { describeTarget, type Target, targetOf } from '../../engine/rules/kubernetes/ref.js';
import { metadataOf, type Resource } from '../../engine/rules/kubernetes/resource.js';
import { selectControllers } from '../../engine/worker/installation.js';
import type { Settings } from '../../engine/worker/settings.js';
import { counted, someOf } from '../../util/text.js';
import { openCluster } from '../cluster.js';
import { confirm, type Consent, show, showProposal } from '../output.js';
import { headings, type Line, table, warn } from '../terminal.js';

const CONCURRENCY = 16;

interface Holder {
  resource: Resource;
  object: KubeObject;
  target: Target;
  /** Ours, as they were shown. */
  finalizers: string[];
}

export async function release(settings: Settings, { yes, dryRun }: Consent): Promise<void> {
  const kube = openCluster(settings);
  const holders = await findHolders(settings, kube);
  const objects = holders.map(({ target, finalizers, object }) => ({
    object: target,
    finalizers,
    deleting: isDeleting(object),
  }));
  const finish = (released: boolean, ...lines: Line[]): void => show(settings, { objects, released }, () => lines);
  if (holders.length === 0) {
    finish(false, 'No object has a finalizer of ours.');
    return;
  }

  const what = counted(holders.length, 'object');
  const rows = holders.map(({ target, finalizers }) => [describeTarget(target), finalizers.join(', ')]);
  showProposal(settings, table([headings('OBJECT', 'FINALIZERS TO REMOVE'), ...rows]));
  const deleting = objects.filter((each) => each.deleting).map(({ object }) => describeTarget(object));
  if (deleting.length > 0) {
    warn(
      `already being deleted, so Kubernetes will then remove each with all that it owns: ${someOf(deleting, deleting.length, 10)}`,
    );
  }
  if (dryRun) {
    finish(false);
    return;
  }
  if (!yes) await confirm(`Remove these finalizers from ${what} of ${kube.connection.server}?`);

  const failures = (await pMap(holders, (holder) => tryToRelease(kube, holder), { concurrency: CONCURRENCY })).flat();
  const [failure] = failures;
  if (failure) {
    const message = `released ${holders.length - failures.length} of ${what}, and failed on the rest: ${failure.message}`;
    throw new Fault({ ...failure, message, fix: 'Run the command again once that is put right.' });
  }
  finish(true, `Released ${what}. If Evenkeel still runs, it will put the finalizers back.`);
}

async function findHolders(settings: Settings, kube: KubeClient): Promise<Holder[]> {
  const holders: Holder[] = [];
  for (const { resource: whole, isOurs } of selectControllers(settings).flatMap((each) => each.finalizers ?? [])) {
    const resource = metadataOf(whole);
    for (const object of await listAll(kube, resource)) {
      if (resource.kind === NAMESPACES.kind && !kube.watched.has(object.metadata.name)) continue;
      const finalizers = object.metadata.finalizers?.filter(isOurs) ?? [];
      if (finalizers.length > 0)
        holders.push({ resource, object, target: targetOf(resource.kind, object.metadata), finalizers });
    }
  }
  return holders;
}

/** One object that fails must not keep the others held. */
async function tryToRelease(kube: KubeClient, { resource, object, target, finalizers }: Holder): Promise<Problem[]> {
  try {
    await retryOnConflict(async (isRetry) => {
      const current = isRetry ? await kube.get(resource, target) : object;
      const kept = current?.metadata.finalizers?.filter((finalizer) => !finalizers.includes(finalizer));
      if (current && kept) await kube.patchMetadata(resource, current, { finalizers: kept });
    });
    return [];
  } catch (error) {
    return hasStatus(error, 404) && error.isObjectMissing ? [] : [reportOf(error)];
  }
}
