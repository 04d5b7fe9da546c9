import type { Finding } from 'evenkeel';

import type { Dated } from '../../../shared/rules/health/dated.js';
import { noEndpoints } from '../../../shared/rules/health/endpoints.js';
import { showKey } from '../../../shared/rules/references.js';
import type { Cluster } from '../cluster.js';
import type { Ingress } from '../resources.js';
import { backendOf } from '../translate/backend.js';
import { pathsOf } from '../translate/paths.js';

/** The paths that answer 503. Paths with one backend make one finding. */
export function backendFindings(ingress: Ingress, cluster: Cluster): Dated[] {
  const found = new Map<string, Dated>();
  for (const path of pathsOf(ingress)) {
    const { service: key, nodes, problem } = backendOf(ingress, path, cluster);
    if (nodes.length > 0 || found.has(key)) continue;
    const service = cluster.services.get(key);
    if (problem) found.set(key, { finding: { fix: 'Correct the backend.', ...problem } });
    else if (!service) found.set(key, { finding: missingService(path.field, key) });
    else found.set(key, noEndpoints(ingress, path.field, service, cluster));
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
