import type { ObjectRef } from 'evenkeel';
import { compileSelector, describeTarget, keyOf, type Labels, type Secret, targetOf } from 'evenkeel/engine';

import { ownValue } from '../../../util/json.js';
import { quote } from '../../../util/text.js';
import { BadInput, requireValid } from './bad-input.js';
import { withoutNewline } from './cluster-config.js';
import { goString } from './go-compat.js';
import { CLUSTER_IDENTITIES, type ClusterIdentity } from './resources.js';

const CLIENT_SECRET_KEY = 'clientSecret';

/** Holds an AzureClusterIdentity that the pool may use, with its client secret. It never leaves an activity. */
export interface Principal {
  identity: ClusterIdentity;
  tenantId: string;
  clientId: string;
  /** This is a password or a certificate, if the identity's type keeps one in a Secret. */
  clientSecret?: Buffer;
  /** These are the annotations of that Secret. */
  secretAnnotations?: Record<string, string>;
}

/** Says how to get a token for a principal. It never leaves an activity. */
export type SignIn = { tenantId: string; clientId: string } & (
  | { method: 'password'; password: string }
  | { method: 'certificate'; certificate: Buffer }
  | { method: 'certificate-file'; path: string }
  | { method: 'managed-identity' }
  | { method: 'workload-identity' }
);

export function describeIdentity({ metadata }: ClusterIdentity): string {
  return describeTarget(targetOf(CLUSTER_IDENTITIES.kind, metadata));
}

/** Tells whether {@link checkAllowedNamespaces} will look at the namespace's labels. */
export function allowsByLabel({ spec }: Pick<ClusterIdentity, 'spec'>, namespace: string): boolean {
  const { list, selector } = spec?.allowedNamespaces ?? {};
  const requirements = Object.keys(selector?.matchLabels ?? {}).length + (selector?.matchExpressions?.length ?? 0);
  return requirements > 0 && !list?.includes(namespace);
}

/** `{}` admits every namespace. An absent field, an empty list and an empty selector each admit none. */
export function checkAllowedNamespaces(identity: ClusterIdentity, namespace: string, labels: Labels): void {
  const allowed = identity.spec?.allowedNamespaces;
  if (allowed && !allowed.list && !allowed.selector) return;
  if (allowed?.list?.includes(namespace)) return;
  if (allowed?.selector && allowsByLabel(identity, namespace)) {
    const matches = requireValid(compileSelector(allowed.selector), {
      reason: 'InvalidSelector',
      at: `spec.allowedNamespaces.selector of ${describeIdentity(identity)}`,
      fix: 'Correct the selector.',
    });
    if (matches(labels)) return;
  }
  throw new BadInput({
    reason: 'NamespaceNotAllowed',
    message: `${describeIdentity(identity)} does not admit namespace ${namespace}`,
    fix: `Add ${namespace} to the identity's spec.allowedNamespaces, or use another identity.`,
  });
}

export function usesPassword({ spec }: ClusterIdentity): boolean {
  return spec?.type === 'ServicePrincipal' || spec?.type === 'ManualServicePrincipal';
}

export function storesCertificate({ spec }: ClusterIdentity): boolean {
  return spec?.type === 'ServicePrincipalCertificate' && !spec.certPath;
}

/** Names the Secret that holds an identity's password or certificate. Neither part has a default, so either may be empty. */
export function clientSecretRefOf(identity: ClusterIdentity): Required<ObjectRef> | undefined {
  if (!usesPassword(identity) && !storesCertificate(identity)) return undefined;
  const { name, namespace } = identity.spec?.clientSecret ?? {};
  return { namespace: namespace ?? '', name: name ?? '' };
}

export function principalOf(identity: ClusterIdentity, secret: Secret | undefined): Principal {
  const ids = {
    tenantId: withoutNewline(identity.spec?.tenantID ?? ''),
    clientId: withoutNewline(identity.spec?.clientID ?? ''),
  };
  const ref = clientSecretRefOf(identity);
  if (!ref) return { identity, ...ids };
  if (!secret) {
    throw new BadInput({
      reason: 'ClientSecretMissing',
      message:
        ref.name && ref.namespace
          ? `Secret ${keyOf(ref)}, which ${describeIdentity(identity)} names, does not exist`
          : `spec.clientSecret of ${describeIdentity(identity)} needs both a name and a namespace`,
      fix: `Create the Secret with the key ${CLIENT_SECRET_KEY}, or correct the identity's spec.clientSecret.`,
    });
  }
  const clientSecret = Buffer.from(ownValue(secret.data, CLIENT_SECRET_KEY) ?? '', 'base64');
  return { identity, ...ids, clientSecret, secretAnnotations: secret.metadata.annotations };
}

/** Returns the client secret as it would be written into the file. */
export function clientSecretText({ clientSecret }: Principal): string {
  return clientSecret ? withoutNewline(goString(clientSecret)) : '';
}

/** Refuses an empty client secret, because a file with an empty password would lock every node out. */
export function requireClientSecret(principal: Principal): string {
  const text = clientSecretText(principal);
  if (text) return text;
  const secret = keyOf(clientSecretRefOf(principal.identity) ?? principal.identity.metadata);
  throw new BadInput({
    reason: 'ClientSecretMissing',
    message: `Secret ${secret}, which ${describeIdentity(principal.identity)} names, has nothing under the key ${CLIENT_SECRET_KEY}`,
    fix: `Put the password or certificate under the key ${CLIENT_SECRET_KEY}.`,
  });
}

export function signInOf(principal: Principal): SignIn {
  const { identity, clientSecret = Buffer.alloc(0), tenantId, clientId } = principal;
  const ids = { tenantId, clientId };
  const { type, certPath } = identity.spec ?? {};
  if (usesPassword(identity)) return { ...ids, method: 'password', password: requireClientSecret(principal) };
  if (type === 'UserAssignedMSI') return { ...ids, method: 'managed-identity' };
  if (type === 'WorkloadIdentity') return { ...ids, method: 'workload-identity' };
  if (type === 'ServicePrincipalCertificate') {
    if (certPath) return { ...ids, method: 'certificate-file', path: certPath };
    requireClientSecret(principal);
    // We do not trim it, because the last byte of a PKCS#12 file can look like a newline.
    return { ...ids, method: 'certificate', certificate: clientSecret };
  }
  throw new BadInput({
    reason: 'UnsupportedIdentityType',
    message: `cannot look up the pool's identity: ${describeIdentity(identity)} has type ${quote(type ?? '')}, which Azure's JavaScript SDK cannot sign in with`,
    fix: 'Use an identity of type WorkloadIdentity, UserAssignedMSI, ServicePrincipal or ServicePrincipalCertificate.',
  });
}
