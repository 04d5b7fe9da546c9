import type { Finding } from '../../../../../../engine/rules/health.js';
import type { KubeObject } from '../../../../../../engine/rules/kubernetes/object.js';
import type { Cluster } from '../cluster.js';
import { showKey } from '../../../shared/rules/references.js';
import type { Ingress } from '../resources.js';
import { backendOf } from '../translate/backend.js';
import { pathsOf } from '../translate/paths.js';
import type { Dated } from './dated.js';

/** A rollout or a restart can leave a Service with no pod for about this long. */
const NO_ENDPOINTS_GRACE_MS = 60_000;

/** The paths that answer 503. Paths with one backend make one finding. */
export function backendFindings(ingress: Ingress, cluster: Cluster): Dated[] {
  const found = new Map<string, Dated>();
  for (const path of pathsOf(ingress)) {
    const { service: key, nodes, problem } = backendOf(ingress, path, cluster);
    if (nodes.length > 0 || found.has(key)) continue;
    const service = cluster.services.get(key);
    if (problem) found.set(key, { finding: { fix: 'Correct the backend.', ...problem } });
    else if (!service) found.set(key, { finding: missingService(path.field, key) });
    else {
      const changes = [ingress, service, ...(cluster.slices.get(key) ?? [])].map(lastChangeOf);
      found.set(key, { finding: noEndpoints(path.field, key), from: Math.max(...changes) + NO_ENDPOINTS_GRACE_MS });
    }
  }
  return [...found.values()];
}

function missingService(field: string, key: string): Finding {
  return {
    reason: 'ServiceMissing',
    message: `${field}: Service ${showKey(key)} does not exist, so its requests get 503`,
    fix: 'Create the Service, or correct its name in the Ingress.',
  };
}

function noEndpoints(field: string, key: string): Finding {
  const [namespace = '', name = ''] = key.split('/');
  return {
    reason: 'NoEndpoints',
    message: `${field}: Service ${key} has had no ready pod for over a minute, so its requests get 503`,
    fix: `Run "kubectl describe service ${name} -n ${namespace}", and check the pods that its selector names.`,
  };
}

/** The EndpointSlice controller notes when a pod last changed. Of any other object, only its creation counts. */
function lastChangeOf({ metadata }: KubeObject): number {
  const time = metadata.annotations?.['endpoints.kubernetes.io/last-change-trigger-time'];
  return Date.parse(time ?? metadata.creationTimestamp ?? '') || 0;
}
