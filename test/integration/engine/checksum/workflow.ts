import { converged, notFound } from '../../../../engine/rules/outcome.js';
import { defineWorkflow } from '../../../../engine/workflows/define.js';
import type { Pass } from '../../../../engine/workflows/pass.js';
import type { ChecksumActivities } from './activities.js';

export const reconcileConfigMap = defineWorkflow({
  controller: 'checksum',
  kind: 'ConfigMap',
  namespaced: true,
  async pass(pass: Pass<ChecksumActivities>) {
    const result = await pass.quick('write the checksum').writeChecksum(pass.object);
    if (!result) return notFound('ConfigMap');
    pass.record(result.changes);
    return result.pause ?? converged('the checksum is up to date');
  },
});
