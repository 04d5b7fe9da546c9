import type { Problem } from 'evenkeel';

import type { JsonObject } from '../../../util/json.js';
import { BadInput, requireValid } from './bad-input.js';
import type { ClusterConfig } from './cluster-config.js';
import { describeIdentity, type Principal, requireClientSecret, usesPassword } from './identity.js';
import { omitEmpty, overrideFields } from './overrides.js';
import { type IdentityId, parseIdentityId } from './resource-id.js';
import type { Pool } from './resources.js';

export interface FileInputs {
  pool: Pool;
  config: ClusterConfig;
  principal: Principal;
}

/** The nodes of a pool with no identity of its own sign in as the cluster's identity. */
export function usesClusterIdentity({ spec }: Pool): boolean {
  return (spec?.identity ?? 'None') === 'None';
}

/** Returns the identity whose client ID the file needs, if it needs one. */
export function identityToLookUp({ spec }: Pool): IdentityId | undefined {
  if (spec?.identity !== 'UserAssigned') return undefined;
  const [first] = spec.userAssignedIdentities ?? [];
  if (!first) {
    throw new BadInput({
      reason: 'UserAssignedIdentityMissing',
      message: 'spec.identity is UserAssigned, but spec.userAssignedIdentities is empty',
      fix: 'Add the identity to spec.userAssignedIdentities, or change spec.identity.',
    });
  }
  return requireValid(parseIdentityId(first.providerID), {
    reason: 'InvalidResourceID',
    at: 'spec.userAssignedIdentities[0].providerID',
    fix: 'Set it to azure:///subscriptions/…/resourceGroups/…/providers/Microsoft.ManagedIdentity/userAssignedIdentities/NAME.',
  });
}

/**
 * Returns the content of azure.json, in the order in which CAPZ writes it.
 * @param userAssignedClientId Azure gave this for {@link identityToLookUp}.
 */
export function fileFields({ pool, config, principal }: FileInputs, userAssignedClientId?: string): JsonObject {
  const signsInAsCluster = usesClusterIdentity(pool);
  const password = signsInAsCluster && usesPassword(principal.identity) ? requireClientSecret(principal) : '';
  return {
    cloud: config.cloud.name,
    tenantId: principal.tenantId,
    subscriptionId: config.subscription,
    ...omitEmpty({
      aadClientId: signsInAsCluster && principal.clientId,
      aadClientSecret: password,
    }),
    resourceGroup: config.resourceGroup,
    securityGroupName: config.subnet.securityGroup,
    securityGroupResourceGroup: config.vnet.resourceGroup,
    location: config.location,
    ...omitEmpty({
      extendedLocationType: config.extendedLocation?.type,
      extendedLocationName: config.extendedLocation?.name,
    }),
    vmType: 'vmss',
    vnetName: config.vnet.name,
    vnetResourceGroup: config.vnet.resourceGroup,
    subnetName: config.subnet.name,
    routeTableName: config.subnet.routeTable,
    loadBalancerSku: 'Standard',
    loadBalancerName: config.loadBalancer,
    maximumLoadBalancerRuleCount: 250,
    useManagedIdentityExtension: !signsInAsCluster,
    useInstanceMetadata: true,
    enableVmssFlexNodes: true,
    ...omitEmpty({ userAssignedIdentityID: userAssignedClientId }),
    ...overrideFields(config),
  };
}

/** Tells the owner of a pool without an identity what that means for its file. */
export function credentialWarning({ pool, principal: { identity } }: FileInputs): Required<Problem> | undefined {
  if (!usesClusterIdentity(pool)) return undefined;
  const fix = "Set the pool's spec.identity to UserAssigned or SystemAssigned.";
  if (usesPassword(identity)) {
    const message = `the password of ${describeIdentity(identity)} is in azure.json, so it will sit on the disk of every VM; a managed identity is safer`;
    return { reason: 'VMIdentityNone', message, fix };
  }
  const message = `azure.json holds no credential that nodes can use: the pool has no identity, and ${describeIdentity(identity)} has no password`;
  return { reason: 'NoNodeCredential', message, fix };
}
