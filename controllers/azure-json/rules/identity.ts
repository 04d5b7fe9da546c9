import { ownValue } from '../../../engine/rules/json.js';
import type { Secret } from '../../../engine/rules/kubernetes/core.js';
import { describeTarget, keyOf, type ObjectRef, targetOf } from '../../../engine/rules/kubernetes/ref.js';
import { compileSelector, type Labels } from '../../../engine/rules/kubernetes/selector.js';
import { quote } from '../../../engine/rules/text.js';
import { BadInput, valueOf } from './bad-input.js';
import { goString } from './go-json.js';
import { CLUSTER_IDENTITIES, type ClusterIdentity } from './resources.js';
import { withoutNewline } from './scope.js';

const STORED_KEY = 'clientSecret';

/** An AzureClusterIdentity that admits the pool, with its stored secret. It never leaves an activity. */
export interface Principal {
  identity: ClusterIdentity;
  tenantId: string;
  clientId: string;
  /** A password or a certificate, if the identity's type stores one. */
  stored?: Buffer;
}

/** How to get a token for a principal. It never leaves an activity. */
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

/** Whether {@link checkAdmission} will look at the namespace's labels. */
export function admitsByLabel({ spec }: Pick<ClusterIdentity, 'spec'>, namespace: string): boolean {
  const { list, selector } = spec?.allowedNamespaces ?? {};
  const requirements = Object.keys(selector?.matchLabels ?? {}).length + (selector?.matchExpressions?.length ?? 0);
  return requirements > 0 && !list?.includes(namespace);
}

/** `{}` admits every namespace. An absent field, an empty list and an empty selector each admit none. */
export function checkAdmission(identity: ClusterIdentity, namespace: string, labels: Labels): void {
  const allowed = identity.spec?.allowedNamespaces;
  if (allowed && !allowed.list && !allowed.selector) return;
  if (allowed?.list?.includes(namespace)) return;
  if (allowed?.selector && admitsByLabel(identity, namespace)) {
    const matches = valueOf(compileSelector(allowed.selector), {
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

/** The Secret that an identity keeps its password or certificate in. Either part may be empty: neither has a default. */
export function storedSecretRefOf(identity: ClusterIdentity): Required<ObjectRef> | undefined {
  if (!usesPassword(identity) && !storesCertificate(identity)) return undefined;
  const { name, namespace } = identity.spec?.clientSecret ?? {};
  return { namespace: namespace ?? '', name: name ?? '' };
}

export function principalOf(identity: ClusterIdentity, secret: Secret | undefined): Principal {
  const ids = {
    tenantId: withoutNewline(identity.spec?.tenantID ?? ''),
    clientId: withoutNewline(identity.spec?.clientID ?? ''),
  };
  const ref = storedSecretRefOf(identity);
  if (!ref) return { identity, ...ids };
  if (!secret) {
    throw new BadInput({
      reason: 'ClientSecretMissing',
      message:
        ref.name && ref.namespace
          ? `Secret ${keyOf(ref)}, which ${describeIdentity(identity)} names, does not exist`
          : `spec.clientSecret of ${describeIdentity(identity)} needs both a name and a namespace`,
      fix: `Create the Secret with the key ${STORED_KEY}, or correct the identity's spec.clientSecret.`,
    });
  }
  return { identity, ...ids, stored: Buffer.from(ownValue(secret.data, STORED_KEY) ?? '', 'base64') };
}

/** The stored secret as it would enter the file. */
export function storedTextOf({ stored }: Principal): string {
  return stored ? withoutNewline(goString(stored)) : '';
}

/** The stored secret, where it is about to be used: a file with an empty password would lock every node out. */
export function requireStoredText(principal: Principal): string {
  const text = storedTextOf(principal);
  if (text) return text;
  const secret = keyOf(storedSecretRefOf(principal.identity) ?? principal.identity.metadata);
  throw new BadInput({
    reason: 'ClientSecretMissing',
    message: `Secret ${secret}, which ${describeIdentity(principal.identity)} names, has nothing under the key ${STORED_KEY}`,
    fix: `Put the password or certificate under the key ${STORED_KEY}.`,
  });
}

export function signInOf(principal: Principal): SignIn {
  const { identity, stored = Buffer.alloc(0), ...ids } = principal;
  const { type, certPath } = identity.spec ?? {};
  if (usesPassword(identity)) return { ...ids, method: 'password', password: requireStoredText(principal) };
  if (type === 'UserAssignedMSI') return { ...ids, method: 'managed-identity' };
  if (type === 'WorkloadIdentity') return { ...ids, method: 'workload-identity' };
  if (type === 'ServicePrincipalCertificate') {
    if (certPath) return { ...ids, method: 'certificate-file', path: certPath };
    requireStoredText(principal);
    // Not trimmed: the last byte of a PKCS#12 file can look like a newline.
    return { ...ids, method: 'certificate', certificate: stored };
  }
  throw new BadInput({
    reason: 'UnsupportedIdentityType',
    message: `cannot look up the pool's identity: ${describeIdentity(identity)} has type ${quote(type ?? '')}, which Azure's JavaScript SDK cannot sign in with`,
    fix: 'Use an identity of type WorkloadIdentity, UserAssignedMSI, ServicePrincipal or ServicePrincipalCertificate.',
  });
}
