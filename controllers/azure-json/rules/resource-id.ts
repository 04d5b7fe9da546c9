import { accepted, type Parsed, refused } from '../../../util/parsed.js';
import { quote } from '../../../util/text.js';

/** Names a user-assigned managed identity in Azure. */
export interface IdentityId {
  subscription: string;
  resourceGroup: string;
  name: string;
}

const IDENTITY_TYPE = 'Microsoft.ManagedIdentity/userAssignedIdentities';

/** Azure's own limits are lower. This one keeps what goes into a URL and into history small. */
const LONGEST_ID = 1024;

/** Reads a pool's `providerID`: an Azure resource ID, with or without `azure://` before it. */
export function parseIdentityId(providerId: string): Parsed<IdentityId> {
  const refuse = (why: string) => refused(`${quote(providerId)} ${why}`);
  const path = providerId.replace(/^azure:\/\//, '');
  if (path.length > LONGEST_ID) return refuse(`is longer than ${LONGEST_ID} characters`);
  if (!path.startsWith('/')) return refuse('starts with neither "/" nor "azure:///"');

  const parts = path.split('/').filter((part) => part !== '');
  // A URL drops a dot segment, so the request would name another resource.
  if (parts.some((part) => /^\.\.?$|[\p{Cc}\p{Cs}]/u.test(part))) return refuse('has a part that cannot be a name');

  const [, subscription, resourceGroup, type, name, child] =
    /^subscriptions\/([^/]+)\/resourceGroups\/([^/]+)\/providers\/([^/]+\/[^/]+)\/([^/]+)(\/.*)?$/is.exec(
      parts.join('/'),
    ) ?? [];
  if (!subscription || !resourceGroup || !type || !name) {
    return refuse('is not of the form /subscriptions/…/resourceGroups/…/providers/…/…/NAME');
  }
  if (type.toLowerCase() !== IDENTITY_TYPE.toLowerCase()) return refuse(`names a ${quote(type)}, not an identity`);
  if (child) return refuse('names something inside an identity, not the identity');
  return accepted({ subscription, resourceGroup, name });
}

export function formatIdentityId({ subscription, resourceGroup, name }: IdentityId): string {
  return `/subscriptions/${subscription}/resourceGroups/${resourceGroup}/providers/${IDENTITY_TYPE}/${name}`;
}
