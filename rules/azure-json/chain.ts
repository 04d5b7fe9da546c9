import { ownValue } from '../json.js';
import { groupOf, type KubeObject } from '../kubernetes/object.js';
import type { ObjectRef } from '../kubernetes/ref.js';
import {
  type Cluster,
  CLUSTER_API_GROUP,
  CLUSTER_API_PAUSE,
  CLUSTER_NAME_LABEL,
  WATCH_FILTER_LABEL,
} from './resources.js';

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

export function hasPauseAnnotation({ metadata }: KubeObject): boolean {
  return ownValue(metadata.annotations, CLUSTER_API_PAUSE) !== undefined;
}

export function isClusterPaused(cluster: Cluster): boolean {
  return cluster.spec?.paused === true || hasPauseAnnotation(cluster);
}
