import { fileFields } from '../../../controllers/azure-json/rules/file.js';
import { marshalIndent } from '../../../controllers/azure-json/rules/go-compat.js';
import { principalOf } from '../../../controllers/azure-json/rules/identity.js';
import { configOfAzureCluster, configOfControlPlane } from '../../../controllers/azure-json/rules/cluster-config.js';
import { reportOf } from '../../../engine/rules/fault.js';
import { clusterApiManifests } from '../../support/azure.js';

export const manifests = clusterApiManifests('team');

/** What the rules decide from, with the given parts of each spec changed. */
export function inputs({ pool, azureCluster, controlPlane, name, identity, stored = 'hunter2', ...rest } = {}) {
  return {
    pool: manifests.pool(manifests.machinePool(), pool, { uid: 'pool-uid' }),
    config: controlPlane
      ? configOfControlPlane(manifests.controlPlane(controlPlane))
      : configOfAzureCluster(manifests.azureCluster(azureCluster, name)),
    principal: principalOf(manifests.identity(identity), manifests.storedSecret(stored)),
    clusterName: 'oak',
    mode: 'shared',
    ...rest,
  };
}

export function render(changes = {}, userAssignedClientId?: string) {
  return marshalIndent(fileFields(inputs(changes), userAssignedClientId));
}

/** The report of what `attempt` throws, if it throws. */
export function refusalOf(attempt: () => unknown) {
  try {
    attempt();
    return undefined;
  } catch (error) {
    return reportOf(error);
  }
}
