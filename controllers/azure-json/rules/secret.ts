import type { KubeObject, ObjectRef, Problem } from 'evenkeel';
import {
  apiVersionOf,
  controllerOf,
  groupOf,
  isDnsSubdomain,
  keyOf,
  type OwnerReference,
  type Secret,
} from 'evenkeel/engine';

import { isObject, type JsonObject, sameJson } from '../../../util/json.js';
import { quote } from '../../../util/text.js';
import { BadInput } from './bad-input.js';
import { fileFields, type FileInputs, usesClusterIdentity } from './file.js';
import { marshalIndent } from './go-compat.js';
import { clientSecretRefOf, clientSecretText, describeIdentity, storesCertificate, usesPassword } from './identity.js';
import { type Pool, POOLS } from './resources.js';

/** `shared` keeps the label by which CAPZ also writes the Secret. `takeover` swaps it for {@link TAKEOVER_LABEL}. */
export type SecretMode = 'shared' | 'takeover';

export const TAKEOVER_LABEL = 'evenkeel.dev/azure-json';
/** Both labels have this value. */
export const OWNED = 'owned';
/** In shared mode, our label with this value keeps CAPZ away from a Secret into which it would put a private key. */
const WITHOUT_KEY = 'without-key';
export const FILE_KEY = 'azure.json';

/** On a password's Secret, this lists the namespaces whose pools may get it through another namespace's identity. */
const ALLOWED_NAMESPACES = 'evenkeel.dev/allowed-namespaces';

const SUFFIX = '-azure-json';
const DATA_KEYS = [FILE_KEY, 'control-plane-azure.json', 'worker-node-azure.json'];

export interface SecretInputs extends FileInputs {
  clusterName: string;
  mode: SecretMode;
  existing: Secret | undefined;
}

export interface SecretWrite {
  action: 'create' | 'update';
  secret: Secret;
}

/** A `problem` means that the Secret is out of date, and that we cannot update it. */
export type SecretDecision = SecretWrite | { action: 'none'; problem?: Problem };

export function secretRefOf({ name, namespace }: ObjectRef): ObjectRef {
  return { namespace, name: `${name}${SUFFIX}` };
}

/** Names the pool that a Secret of this name would belong to. */
export function poolRefOf({ name, namespace }: ObjectRef): ObjectRef | undefined {
  return name.endsWith(SUFFIX) ? { namespace, name: name.slice(0, -SUFFIX.length) } : undefined;
}

/** A Secret with neither CAPZ's label nor ours was made by a user, and is never touched. */
export function isUserProvided({ metadata: { labels } }: KubeObject, clusterName: string): boolean {
  return !Object.entries(labels ?? {}).some((label) => isOwnershipLabel(label, clusterName));
}

/** Refuses a Secret that could not be written whatever it held, before anything is asked of Azure. */
export function checkWritable(pool: Pool, existing: KubeObject | undefined): void {
  const ref = secretRefOf(pool.metadata);
  if (!isDnsSubdomain(ref.name)) {
    throw new BadInput({
      reason: 'NameTooLong',
      message: `the pool's name followed by ${SUFFIX} is longer than a Secret's name may be`,
      fix: `Give the pool a name of at most ${253 - SUFFIX.length} characters.`,
    });
  }
  const controller = existing && controllerOf(existing);
  if (controller && !refersToPool(controller, pool)) {
    throw new BadInput({
      reason: 'SecretOwnedByOther',
      message: `Secret ${keyOf(ref)} is controlled by ${controller.kind} ${quote(controller.name)}`,
      fix: 'Rename the pool or that object: both claim a Secret of this name.',
    });
  }
}

/**
 * Anyone who may create an AzureClusterIdentity can name a Secret in any namespace, and can then read its password in
 * their own pool's file. So a password leaves its namespace only if someone in that namespace has agreed.
 */
export function checkPasswordMayBeCopied({ pool, principal, existing, mode }: SecretInputs): void {
  const { identity, secretAnnotations } = principal;
  const source = clientSecretRefOf(identity);
  if (!source || !usesPassword(identity) || !usesClusterIdentity(pool)) return;
  const { namespace = '' } = pool.metadata;
  if (source.namespace === identity.metadata.namespace || source.namespace === namespace) return;
  if (secretAnnotations?.[ALLOWED_NAMESPACES]?.split(/[\s,]+/).includes(namespace)) return;
  // CAPZ has no such rule, and keeping up a file that it wrote reveals nothing. We must not take that file over,
  // though, because nobody would then write the next password.
  if (mode === 'shared' && storedFields(existing).aadClientSecret === clientSecretText(principal)) return;
  throw new BadInput({
    reason: 'ClientSecretNotAllowed',
    message: `${describeIdentity(identity)} names Secret ${keyOf(source)} of another namespace, whose password may not be copied into namespace ${namespace}`,
    fix: `Add ${namespace} to that Secret's annotation ${ALLOWED_NAMESPACES}, keep the Secret in the identity's namespace, or give the pool a managed identity.`,
  });
}

/** Decides what to do about a Secret that is missing, or that carries CAPZ's label or ours. */
export function decideSecret(inputs: SecretInputs, userAssignedClientId?: string): SecretDecision {
  const { existing, pool } = inputs;
  const data = dataOf(fileFields(inputs, userAssignedClientId));
  const labels = labelsFor(inputs);
  const ownerReferences = withOwner(existing?.metadata.ownerReferences ?? [], pool);
  if (!existing) {
    const metadata = { ...secretRefOf(pool.metadata), labels, ownerReferences };
    return { action: 'create', secret: { metadata, type: 'Opaque', data } };
  }

  const secret = { ...existing, metadata: { ...existing.metadata, labels, ownerReferences }, data };
  if (sameJson(secret, existing)) return { action: 'none' };
  if (existing.immutable === true && !sameJson(data, existing.data)) {
    return { action: 'none', problem: immutable(existing) };
  }
  return { action: 'update', secret };
}

/** Tells whether CAPZ would put a certificate's private key into this file. Only there do our bytes differ. */
export function capzWritesPrivateKey({ pool, principal }: FileInputs): boolean {
  return usesClusterIdentity(pool) && storesCertificate(principal.identity) && clientSecretText(principal) !== '';
}

/** Returns the fields of the file in a Secret, or none if the file is not a JSON object. */
export function storedFields(secret: Secret | undefined): Record<string, unknown> {
  try {
    const fields: unknown = JSON.parse(Buffer.from(secret?.data?.[FILE_KEY] ?? '', 'base64').toString());
    return isObject(fields) ? fields : {};
  } catch {
    return {};
  }
}

export function storedClientId(secret: Secret | undefined): string | undefined {
  const { userAssignedIdentityID } = storedFields(secret);
  return typeof userAssignedIdentityID === 'string' && userAssignedIdentityID ? userAssignedIdentityID : undefined;
}

/** Returns the latest time at which a Secret may have been written, in milliseconds. The server records only seconds. */
export function lastWrittenAt({ metadata }: KubeObject): number {
  const times = metadata.managedFields?.map(({ time }) => (typeof time === 'string' ? Date.parse(time) : 0)) ?? [];
  return Math.max(0, ...times) + 999;
}

function immutable({ metadata }: Secret): Problem {
  return {
    reason: 'SecretImmutable',
    message: `Secret ${keyOf(metadata)} is out of date, and is marked immutable`,
    fix: 'Delete the Secret. It is created again at once.',
  };
}

function dataOf(fields: JsonObject): Record<string, string> {
  const file = Buffer.from(marshalIndent(fields)).toString('base64');
  return Object.fromEntries(DATA_KEYS.map((key) => [key, file]));
}

/** Tells whether a label marks the Secret as CAPZ's or as ours. */
function isOwnershipLabel([key, value]: [string, string], clusterName: string): boolean {
  if (key === TAKEOVER_LABEL) return value === OWNED || value === WITHOUT_KEY;
  return key === clusterName && value === OWNED;
}

function labelsFor(inputs: SecretInputs): Record<string, string> {
  const others = Object.entries(inputs.existing?.metadata.labels ?? {}).filter(
    (label) => !isOwnershipLabel(label, inputs.clusterName),
  );
  return { ...Object.fromEntries(others), ...ownershipLabelFor(inputs) };
}

function ownershipLabelFor(inputs: SecretInputs): Record<string, string> {
  if (inputs.mode === 'takeover') return { [TAKEOVER_LABEL]: OWNED };
  return capzWritesPrivateKey(inputs) ? { [TAKEOVER_LABEL]: WITHOUT_KEY } : { [inputs.clusterName]: OWNED };
}

/** An owner's UID goes stale when the pool is recreated or moved, and the garbage collector then deletes the Secret. */
function withOwner(owners: OwnerReference[], pool: Pool): OwnerReference[] {
  const { name, uid } = pool.metadata;
  if (owners.some((owner) => refersToPool(owner, pool))) {
    return owners.map((owner) => (refersToPool(owner, pool) ? { ...owner, uid: uid ?? owner.uid } : owner));
  }
  return [...owners, { apiVersion: apiVersionOf(POOLS), kind: POOLS.kind, name, uid: uid ?? '', controller: true }];
}

function refersToPool({ apiVersion, kind, name }: OwnerReference, pool: Pool): boolean {
  return groupOf(apiVersion) === POOLS.group && kind === POOLS.kind && name === pool.metadata.name;
}
