import { sameJson } from '../../../util/json.js';
import { objectSchema } from '../../rules/kubernetes/object.js';
import { ENDPOINT_SLICES, SERVICE_NAME_LABEL } from '../../rules/kubernetes/service.js';
import {
  needsPods,
  type Pod,
  PODS,
  type Selection,
  selectionOf,
  SLICE_MANAGER,
  sliceOf,
  withPorts,
} from '../../rules/manifests/endpoints.js';
import type { ApplyResult } from '../../rules/manifests/notes.js';
import { hasStatus } from '../kubernetes/errors.js';
import { type KubeReader, listAll } from '../kubernetes/reader.js';
import type { OverlayReader } from './overlay-reader.js';

/**
 * Lays over the cluster the EndpointSlices that Kubernetes would write for a new or edited Service.
 * @returns Which pods they were derived from, if the manifest alone was not enough.
 */
export async function followService(
  reader: OverlayReader,
  { subject, stored, result }: ApplyResult,
  hasPods: boolean,
): Promise<ApplyResult['endpoints']> {
  const [before, after] = [selectionOf(stored), selectionOf(result)];
  if (subject.kind !== 'Service' || !after || sameJson(before, after) || (!hasPods && !stored)) return undefined;

  const { namespace, name } = subject.ref;
  const labelSelector = `${SERVICE_NAME_LABEL}=${name},${SLICE_MANAGER}`;
  const slices = await listAll(reader, ENDPOINT_SLICES, { namespace, labelSelector });
  const pods = hasPods && needsPods(before, after) ? await selectedPods(reader, namespace, after) : undefined;
  if (!pods) {
    for (const slice of slices) reader.set(ENDPOINT_SLICES, slice.metadata, withPorts(slice, before, after));
    return needsPods(before, after) ? 'unknown pods' : undefined;
  }
  for (const { metadata } of slices) reader.remove(ENDPOINT_SLICES, metadata);
  for (const slice of pods.map((pod) => sliceOf(name, after, pod))) {
    if (slice) reader.set(ENDPOINT_SLICES, objectSchema.parse(slice).metadata, slice);
  }
  return 'present pods';
}

async function selectedPods(
  reader: KubeReader,
  namespace: string | undefined,
  { selector }: Selection,
): Promise<Pod[] | undefined> {
  const labelSelector = Object.entries(selector)
    .map((label) => label.join('='))
    .join(',');
  try {
    return await listAll(reader, PODS, { namespace, labelSelector });
  } catch (error) {
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
}
