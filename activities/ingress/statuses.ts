import pMap from 'p-map';

import type { KubeClient } from '../../clients/kubernetes/client.js';
import { hasStatus } from '../../clients/kubernetes/errors.js';
import { listAll } from '../../clients/kubernetes/reader.js';
import { byKey, distinct } from '../../rules/collections.js';
import { type Change, type ChangeSummary, summarize } from '../../rules/engine/changes.js';
import { Fault, type Problem } from '../../rules/engine/fault.js';
import { sectionedServicesOf, type StatusChange, statusChanges } from '../../rules/ingress/policy-status.js';
import { INGRESSES, SERVICES } from '../../rules/ingress/resources.js';
import { keyOf } from '../../rules/kubernetes/ref.js';
import { metadataOf } from '../../rules/kubernetes/resource.js';
import { CONCURRENCY, listAttachments, readByKey, readClasses } from './read-cluster.js';
import type { Context } from './site.js';

export interface StatusWrites {
  changes: ChangeSummary;
  /** Those that were not written. An object that changed since it was read has no problem: it only needs another look. */
  unwritten: { key: string; problem?: Problem }[];
}

/** Each write stands alone, so one object that cannot be written holds up no other. */
export async function writeStatuses(
  kube: KubeClient,
  pending: readonly StatusChange[],
  onWritten: () => void = () => undefined,
): Promise<StatusWrites> {
  const written: Change[] = [];
  const unwritten: StatusWrites['unwritten'] = [];
  const write = async ({ resource, object, status }: StatusChange) => {
    const key = keyOf(object.metadata);
    try {
      await kube.patchStatus(metadataOf(resource), object, status);
      written.push({ action: 'update', kind: `${resource.kind} status`, name: key });
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      if (!hasStatus(error, 404)) unwritten.push({ key, problem: hasStatus(error, 409) ? undefined : error.report });
    } finally {
      onWritten();
    }
  };
  await pMap(pending, write, { concurrency: CONCURRENCY });
  return { changes: summarize(written), unwritten };
}

export async function updatePolicyStatuses({
  kube,
  settings,
}: Context<KubeClient>): Promise<{ changes: ChangeSummary }> {
  // Read first, their versions are older than every input: a status decided from stale ones then loses its race.
  const attachments = await listAttachments(kube);
  const [classes, ingresses, services] = await Promise.all([
    readClasses(kube, settings),
    listAll(kube, INGRESSES),
    readByKey(kube, SERVICES, distinct(attachments.trafficPolicies.flatMap(sectionedServicesOf))),
  ]);
  const inputs = {
    controllerName: settings.controllerName,
    classes,
    ingresses,
    services: byKey(services),
    ...attachments,
  };
  const { changes, unwritten } = await writeStatuses(kube, statusChanges(inputs, Date.now()));
  const [first] = unwritten;
  if (!first) return { changes };
  throw new Fault(
    first.problem ?? { reason: 'Conflict', message: `${first.key} changed while its status was written` },
  );
}
