import { isObject, type Json, type JsonObject, listOr, objectOr, ownValue, sameJson } from '../../../util/json.js';
import { jsonSchema } from '../kubernetes/object.js';
import type { Resource } from '../kubernetes/resource.js';
import {
  builtInSchema,
  metadataErrors,
  secretErrors,
  SERVER_FIELDS,
  storedSecret,
  withCommonFields,
} from './built-in.js';
import type { KnownManifest } from './known-manifest.js';
import { mergeThreeWay, withoutDropped } from './merge.js';
import { type FieldError, invalidManifest } from './place.js';
import { type Schema, schemaErrors, withDefaults } from './schema.js';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const NAMESPACE_NAME_LABEL = 'kubernetes.io/metadata.name';

export interface ApplyOptions {
  /** The manifest stands for the stored object, so its status and the server's own metadata count. */
  isSnapshot: boolean;
  /** Merge as server-side apply under this name does, instead of by kubectl's annotation. */
  fieldManager?: string;
  now: Date;
}

/** What is sent to the API server. Only server-side apply leaves the merge to it. */
export type ApplyRequest =
  | { type: 'apply'; body: JsonObject; fieldManager: string }
  | { type: 'create'; body: JsonObject }
  | { type: 'patch'; body: JsonObject[] };

export function applyRequestOf(
  subject: KnownManifest,
  live: JsonObject | undefined,
  options: ApplyOptions,
): ApplyRequest {
  const [manifest, { fieldManager }] = [specifiedFields(subject, options), options];
  // Helm 3 has a manager's name too, but merges by itself, and the server would remove none of its fields.
  const entries = listOr(objectOr(live?.metadata).managedFields).map(objectOr);
  const isServerSide = entries.some(({ manager, operation }) => manager === fieldManager && operation === 'Apply');
  if (fieldManager && isServerSide) return { type: 'apply', body: manifest, fieldManager };
  if (!live) return { type: 'create', body: withoutNulls(manifest) };

  const builtIn = builtInSchema(subject.apiVersion, subject.kind);
  const object = merged(manifest, live, builtIn || fieldManager ? withCommonFields(builtIn ?? {}) : undefined, options);
  const [{ metadata: before, ...was }, { metadata: after, ...is }] = [live, object];
  return { type: 'patch', body: [...edits('', was, is), ...edits('/metadata', objectOr(before), objectOr(after))] };
}

/** A JSON patch of whole fields. It names no version, so a status that is written meanwhile does not make it fail. */
function edits(parent: string, before: JsonObject, after: JsonObject): JsonObject[] {
  return Object.keys({ ...before, ...after }).flatMap((key): JsonObject[] => {
    const [path, value] = [`${parent}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`, ownValue(after, key)];
    if (sameJson(ownValue(before, key), value)) return [];
    return [value === undefined ? { op: 'remove', path } : { op: 'add', path, value }];
  });
}

/** A stored object as if `kubectl apply` had last been given this manifest. */
export function withLastManifest(live: JsonObject, last: KnownManifest, options: ApplyOptions): JsonObject {
  const record = { [LAST_APPLIED]: JSON.stringify(specifiedFields(last, options)) };
  return withMetadata(live, { annotations: { ...objectOr(objectOr(live.metadata).annotations), ...record } });
}

/** The API server's answer to a dry run. Its UID for a new object is random, and will not be the real one. */
export function fromDryRun(subject: KnownManifest, live: JsonObject | undefined, answer: JsonObject): JsonObject {
  return live ? answer : withMetadata(answer, { uid: newUid(subject) });
}

/**
 * The object that the API server would hold after `kubectl apply`, for when it cannot be asked. Throws for a manifest
 * that it would refuse.
 */
export function applied(
  subject: KnownManifest,
  live: JsonObject | undefined,
  kindSchema: Schema,
  options: ApplyOptions,
): JsonObject {
  const { resource, ref, place } = subject;
  const check = (errors: FieldError[]): void => {
    if (errors.length > 0) throw invalidManifest(place, ...errors);
  };
  const schema = withCommonFields(kindSchema);
  const manifest = specifiedFields(subject, options);

  // kubectl sends a custom resource a plain merge patch, which replaces even the lists in its metadata.
  const patchSchema = builtInSchema(subject.apiVersion, subject.kind) || options.fieldManager ? schema : undefined;
  let object = withDefaults(live ? merged(manifest, live, patchSchema, options) : withoutNulls(manifest), schema);
  check([...schemaErrors(object, schema), ...metadataErrors(objectOr(object.metadata))]);

  if (isCore(resource, 'Secret')) {
    check(secretErrors(object));
    object = storedSecret(object);
  }
  const { labels, annotations } = objectOr(object.metadata);
  object = withMetadata(object, {
    ...serverFields(subject, object, live, options.now),
    ...(isCore(resource, 'Namespace') && { labels: { ...objectOr(labels), [NAMESPACE_NAME_LABEL]: ref.name } }),
    annotations: { ...objectOr(annotations), [LAST_APPLIED]: JSON.stringify(manifest) },
  });
  check(resource.schema.safeParse(object).error?.issues ?? []);
  return object;
}

/** Without a record of the last manifest, `kubectl apply` cannot tell a dropped field from someone else's. */
export function hasLastApplied(live: JsonObject, { fieldManager }: ApplyOptions): boolean {
  return fieldManager ? ownership(live, fieldManager).owned.length > 0 : lastApplied(live) !== undefined;
}

function specifiedFields({ body, ref }: KnownManifest, { isSnapshot }: ApplyOptions): JsonObject {
  const { status, ...rest } = body;
  const { namespace, annotations = null, ...metadata } = objectOr(body.metadata);
  const { [LAST_APPLIED]: record, ...ownAnnotations } = objectOr(annotations);
  return {
    ...(isSnapshot ? body : rest),
    metadata: {
      ...Object.fromEntries(Object.entries(metadata).filter(([key]) => isSnapshot || !SERVER_FIELDS.includes(key))),
      ...ref,
      annotations: isObject(annotations) || annotations === null ? ownAnnotations : annotations,
    },
  };
}

/** kubectl drops the nulls of an object that it creates, also where the server would keep them. */
function withoutNulls(object: JsonObject): JsonObject {
  const pruned = (value: Json): Json => {
    if (Array.isArray(value)) return value.map(pruned);
    return isObject(value) ? withoutNulls(value) : value;
  };
  return Object.fromEntries(
    Object.entries(object).flatMap(([key, value]) => (value === null ? [] : [[key, pruned(value)] as const])),
  );
}

function merged(manifest: JsonObject, live: JsonObject, schema: Schema | undefined, options: ApplyOptions): JsonObject {
  if (options.fieldManager) {
    const { owned, others } = ownership(live, options.fieldManager);
    return mergeThreeWay(undefined, manifest, withoutDropped(live, manifest, owned, others), schema);
  }
  // A record of a manifest that was saved from the cluster lists fields that no patch can remove.
  const { status, metadata, ...last } = objectOr(lastApplied(live));
  const removable = Object.entries(objectOr(metadata)).filter(([key]) => !SERVER_FIELDS.includes(key));
  return mergeThreeWay({ ...last, metadata: Object.fromEntries(removable) }, manifest, live, schema);
}

function lastApplied({ metadata }: JsonObject): Json | undefined {
  const record = objectOr(objectOr(metadata).annotations)[LAST_APPLIED];
  try {
    return typeof record === 'string' ? jsonSchema.parse(JSON.parse(record)) : undefined;
  } catch {
    return undefined;
  }
}

function ownership({ metadata }: JsonObject, fieldManager: string): { owned: Json[]; others: Json[] } {
  const entries = listOr(objectOr(metadata).managedFields).map(objectOr);
  const trees = (isOurs: boolean): Json[] =>
    entries
      .filter(({ manager, subresource }) => (manager === fieldManager && !subresource) === isOurs)
      .map(({ fieldsV1 }) => fieldsV1 ?? {});
  return { owned: trees(true), others: trees(false) };
}

function newUid({ place }: KnownManifest): string {
  return `(UID of the new ${place.object ?? 'object'})`;
}

function serverFields(subject: KnownManifest, object: JsonObject, live: JsonObject | undefined, now: Date): JsonObject {
  const { uid, generation, creationTimestamp } = objectOr(object.metadata);
  const contents = ({ apiVersion, kind, metadata, status, ...rest }: JsonObject): JsonObject => rest;
  const isEdited = live !== undefined && !sameJson(contents(live), contents(object));
  return {
    uid: uid ?? newUid(subject),
    generation: typeof generation === 'number' ? generation + Number(isEdited) : 1,
    creationTimestamp: creationTimestamp ?? now.toISOString().replace(/\.\d+/, ''),
  };
}

function withMetadata(object: JsonObject, metadata: JsonObject): JsonObject {
  return { ...object, metadata: { ...objectOr(object.metadata), ...metadata } };
}

function isCore({ group, kind }: Resource, wanted: string): boolean {
  return group === '' && kind === wanted;
}
