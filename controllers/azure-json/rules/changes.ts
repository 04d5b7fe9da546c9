import { type Correction, diffFields, type FieldChange, keyOf, type PlannedChange, type Secret } from 'evenkeel/engine';

import { type JsonObject, ownValue, sameJson } from '../../../util/json.js';
import { capzWritesPrivateKey, FILE_KEY, type SecretInputs, type SecretWrite, storedFields } from './secret.js';

const PRIVATE_KEY_LEFT_OUT: Correction = {
  id: 'PrivateKeyLeftOut',
  description: "CAPZ puts a certificate's private key into aadClientSecret, where nodes cannot use it",
};

const OWNER_REFRESHED: Correction = {
  id: 'OwnerUIDRefreshed',
  description: "CAPZ keeps an owner reference whose UID is no longer the pool's",
};

const TAKEN_OVER: Correction = {
  id: 'SecretTakenOver',
  description: "--azure-secret-mode takeover swaps CAPZ's label for Evenkeel's",
};

const HANDED_BACK: Correction = {
  id: 'SecretHandedBack',
  description: "--azure-secret-mode shared puts CAPZ's label back",
};

/** Describes a write. It names the fields of the file that change, and never their values. */
export function changeOf(inputs: SecretInputs, { action, secret }: SecretWrite): PlannedChange {
  const { existing } = inputs;
  const metadata = diffFields(existing && metadataOf(existing), metadataOf(secret));
  const change = { action, kind: 'Secret', name: keyOf(secret.metadata) };
  const fields = [...dataChanges(existing, secret), ...metadata];
  const correction = existing && correctionOf(inputs, existing, secret);
  return correction ? { ...change, fields, correction } : { ...change, fields };
}

/** Names a correction only if it explains the whole write, so that it never hides another difference. */
function correctionOf(inputs: SecretInputs, before: Secret, after: Secret): Correction | undefined {
  const ownerCounts = [before, after].map(({ metadata }) => metadata.ownerReferences?.length);
  if (ownerCounts[0] !== ownerCounts[1]) return undefined;
  if (!sameJson(before.data, after.data)) {
    return capzWritesPrivateKey(inputs) && losesOnlyKey(before, after) ? PRIVATE_KEY_LEFT_OUT : undefined;
  }
  if (sameJson(before.metadata.labels, after.metadata.labels)) return OWNER_REFRESHED;
  if (inputs.mode === 'takeover') return TAKEN_OVER;
  return capzWritesPrivateKey(inputs) ? PRIVATE_KEY_LEFT_OUT : HANDED_BACK;
}

function losesOnlyKey(before: Secret, after: Secret): boolean {
  const copiesOfFile = Object.fromEntries(Object.keys(after.data ?? {}).map((key) => [key, before.data?.[FILE_KEY]]));
  const { aadClientSecret, ...rest } = storedFields(before);
  return sameJson(before.data, copiesOfFile) && aadClientSecret !== undefined && sameJson(rest, storedFields(after));
}

function dataChanges(before: Secret | undefined, after: Secret): FieldChange[] {
  const inFile = before ? changedKeys(storedFields(before), storedFields(after)) : [];
  return changedKeys(before?.data ?? {}, after.data ?? {})
    .flatMap((key) => {
      const path = `data[${JSON.stringify(key)}]`;
      return key === FILE_KEY && inFile.length > 0 ? inFile.map((field) => `${path}.${field}`) : [path];
    })
    .map((path) => ({ path, secret: true }));
}

/** A key that someone else wrote is part of a Secret's value, so it is named only if it looks like a field's name. */
function changedKeys(before: Record<string, unknown>, after: Record<string, unknown>): string[] {
  const keys = new Set([...Object.keys(after), ...Object.keys(before).filter((key) => /^[A-Za-z.-]{1,40}$/.test(key))]);
  return [...keys].filter((key) => !sameJson(ownValue(before, key), ownValue(after, key)));
}

function metadataOf({ metadata: { labels = {}, ownerReferences = [] } }: Secret): JsonObject {
  const owners = ownerReferences.map(({ kind, name, uid }) => ({ kind, name, uid }));
  return { metadata: { labels, ownerReferences: owners } };
}
