import { fileFields } from '../../../rules/azure-json/file.js';
import { marshalIndent } from '../../../rules/azure-json/go-json.js';
import { principalOf } from '../../../rules/azure-json/identity.js';
import { scopeOfAzureCluster, scopeOfControlPlane } from '../../../rules/azure-json/scope.js';
import { reportOf } from '../../../rules/engine/fault.js';
import { clusterApiManifests } from '../../support/azure.js';

export const manifests = clusterApiManifests('team');

/** What the rules decide from, with the given parts of each spec changed. */
export function inputs({ pool, azureCluster, controlPlane, name, identity, stored = 'hunter2', ...rest } = {}) {
  return {
    pool: manifests.pool(manifests.machinePool(), pool, { uid: 'pool-uid' }),
    scope: controlPlane
      ? scopeOfControlPlane(manifests.controlPlane(controlPlane))
      : scopeOfAzureCluster(manifests.azureCluster(azureCluster, name)),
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
