import type { Outcome } from '../../../engine/rules/outcome.js';
import { isObject, ownValue } from '../../../engine/rules/json.js';
import { groupOf, type KubeObject } from '../../../engine/rules/kubernetes/object.js';
import { describeTarget, type ObjectRef, targetOf } from '../../../engine/rules/kubernetes/ref.js';
import { CLUSTER_API_GROUP, CLUSTER_API_PAUSE, CLUSTER_NAME_LABEL, WATCH_FILTER_LABEL } from './resources.js';

/** The pool's MachinePool. Cluster API sets this owner shortly after both are created. */
export function machinePoolRefOf({ metadata }: KubeObject): ObjectRef | undefined {
  const owner = metadata.ownerReferences?.find(
    ({ kind, apiVersion }) => kind === 'MachinePool' && groupOf(apiVersion) === CLUSTER_API_GROUP,
  );
  return owner && { namespace: metadata.namespace, name: owner.name };
}

export function clusterRefOf({ metadata }: KubeObject): ObjectRef | undefined {
  const name = ownValue(metadata.labels, CLUSTER_NAME_LABEL);
  return name ? { namespace: metadata.namespace, name } : undefined;
}

export function passesFilter({ metadata }: KubeObject, watchFilter: string | undefined): boolean {
  return !watchFilter || ownValue(metadata.labels, WATCH_FILTER_LABEL) === watchFilter;
}

/** How a pass must end while Cluster API's own pause is on a pool or its Cluster, as during `clusterctl move`. */
export function clusterApiPause(
  kind: string,
  { metadata, spec }: KubeObject & { spec?: unknown },
): Outcome | undefined {
  const bySpec = kind === 'Cluster' && isObject(spec) && spec.paused === true;
  if (!bySpec && ownValue(metadata.annotations, CLUSTER_API_PAUSE) === undefined) return undefined;
  const marker = bySpec ? 'spec.paused' : `the annotation ${CLUSTER_API_PAUSE}`;
  return {
    state: 'Paused',
    reason: 'PausedByClusterAPI',
    message: `${describeTarget(targetOf(kind, metadata))} is paused by ${marker}`,
    fix: `Remove ${marker} from that ${kind} when it may be written again.`,
  };
}
