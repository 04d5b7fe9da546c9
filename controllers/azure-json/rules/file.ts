import type { Problem } from '../../../engine/rules/fault.js';
import type { JsonObject } from '../../../engine/rules/json.js';
import { BadInput, valueOf } from './bad-input.js';
import { describeIdentity, type Principal, requireStoredText, usesPassword } from './identity.js';
import { omitEmpty, overrideFields } from './overrides.js';
import { type IdentityId, parseIdentityId } from './resource-id.js';
import type { Pool } from './resources.js';
import type { Scope } from './scope.js';

export interface FileInputs {
  pool: Pool;
  scope: Scope;
  principal: Principal;
}

/** A pool with no identity of its own, whose nodes sign in as the cluster's identity. */
export function borrowsCredentials({ spec }: Pool): boolean {
  return (spec?.identity ?? 'None') === 'None';
}

/** The identity whose client ID the file needs, if it needs one. */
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
  return valueOf(parseIdentityId(first.providerID), {
    reason: 'InvalidResourceID',
    at: 'spec.userAssignedIdentities[0].providerID',
    fix: 'Set it to azure:///subscriptions/…/resourceGroups/…/providers/Microsoft.ManagedIdentity/userAssignedIdentities/NAME.',
  });
}

/**
 * The content of azure.json, in the order that CAPZ writes it.
 * @param userAssignedClientId What Azure answered for {@link identityToLookUp}.
 */
export function fileFields({ pool, scope, principal }: FileInputs, userAssignedClientId?: string): JsonObject {
  const borrows = borrowsCredentials(pool);
  const password = borrows && usesPassword(principal.identity) ? requireStoredText(principal) : '';
  return {
    cloud: scope.cloud.name,
    tenantId: principal.tenantId,
    subscriptionId: scope.subscription,
    ...omitEmpty({
      aadClientId: borrows && principal.clientId,
      aadClientSecret: password,
    }),
    resourceGroup: scope.resourceGroup,
    securityGroupName: scope.subnet.securityGroup,
    securityGroupResourceGroup: scope.vnet.resourceGroup,
    location: scope.location,
    ...omitEmpty({
      extendedLocationType: scope.extendedLocation?.type,
      extendedLocationName: scope.extendedLocation?.name,
    }),
    vmType: 'vmss',
    vnetName: scope.vnet.name,
    vnetResourceGroup: scope.vnet.resourceGroup,
    subnetName: scope.subnet.name,
    routeTableName: scope.subnet.routeTable,
    loadBalancerSku: 'Standard',
    loadBalancerName: scope.loadBalancer,
    maximumLoadBalancerRuleCount: 250,
    useManagedIdentityExtension: !borrows,
    useInstanceMetadata: true,
    enableVmssFlexNodes: true,
    ...omitEmpty({ userAssignedIdentityID: userAssignedClientId }),
    ...overrideFields(scope),
  };
}

/** What the owner of a pool without an identity should know about its file. */
export function credentialWarning({ pool, principal: { identity } }: FileInputs): Required<Problem> | undefined {
  if (!borrowsCredentials(pool)) return undefined;
  const fix = "Set the pool's spec.identity to UserAssigned or SystemAssigned.";
  if (usesPassword(identity)) {
    const message = `the password of ${describeIdentity(identity)} is in azure.json, so it will sit on the disk of every VM; a managed identity is safer`;
    return { reason: 'VMIdentityNone', message, fix };
  }
  const message = `azure.json holds no credential that nodes can use: the pool has no identity, and ${describeIdentity(identity)} has no password`;
  return { reason: 'NoNodeCredential', message, fix };
}
