import type { KubeObject } from 'evenkeel';
import { keyOf, type Service } from 'evenkeel/engine';

import type { BackendInputs } from '../nodes.js';
import type { Dated } from './dated.js';

/** A rollout or a restart can leave a Service with no pod for about this long. */
const NO_ENDPOINTS_GRACE_MS = 60_000;

/** For a backend whose Service exists and gives no node. */
export function noEndpoints(owner: KubeObject, field: string, service: Service, { slices }: BackendInputs): Dated {
  const [key, { namespace = '', name }] = [keyOf(service.metadata), service.metadata];
  const changes = [owner, service, ...(slices.get(key) ?? [])].map(lastChangeOf);
  const finding = {
    reason: 'NoEndpoints',
    message: `${field}: Service ${key} has had no ready pod for over a minute, so its requests get 503`,
    fix: `Run "kubectl describe service ${name} -n ${namespace}", and check the pods that its selector names.`,
  };
  return { finding, from: Math.max(...changes) + NO_ENDPOINTS_GRACE_MS };
}

/** The EndpointSlice controller notes when a pod last changed. Of any other object, only its creation counts. */
function lastChangeOf({ metadata }: KubeObject): number {
  const time = metadata.annotations?.['endpoints.kubernetes.io/last-change-trigger-time'];
  return Date.parse(time ?? metadata.creationTimestamp ?? '') || 0;
}
