import { isObject, type Json, type JsonObject, sameJson } from '../json.js';
import { isLabelKey, isLabelValue } from '../kubernetes/names.js';
import { jsonSchema } from '../kubernetes/object.js';
import type { Resource } from '../kubernetes/resource.js';
import { builtInSchema, secretFlaws, SERVER_FIELDS, storedSecret, withCommonFields } from './built-in.js';
import { mergeThreeWay, withoutDropped } from './merge.js';
import { type Flaw, invalidManifest } from './place.js';
import { flawsOf, type Schema, withDefaults } from './schema.js';
import type { Subject } from './subject.js';
import { listOr, objectOr, textEntries } from './unchecked.js';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const NAMESPACE_NAME_LABEL = 'kubernetes.io/metadata.name';

export interface ApplyOptions {
  /** The manifest stands for the stored object, so its status and the server's own metadata count. */
  isSnapshot: boolean;
  /** Merge as server-side apply under this name does, instead of by kubectl's annotation. */
  fieldManager?: string;
  now: Date;
}

/** The object that the API server would hold after `kubectl apply`. Throws for a manifest that it would refuse. */
export function applied(
  subject: Subject,
  live: JsonObject | undefined,
  kindSchema: Schema,
  options: ApplyOptions,
): JsonObject {
  const { resource, ref, place } = subject;
  const check = (flaws: Flaw[]): void => {
    if (flaws.length > 0) throw invalidManifest(place, ...flaws);
  };
  const schema = withCommonFields(kindSchema);
  const manifest = usersPart(subject, options);

  // kubectl sends a custom resource a plain merge patch, which replaces even the lists in its metadata.
  const patchSchema = builtInSchema(subject.apiVersion, subject.kind) || options.fieldManager ? schema : undefined;
  let object = withDefaults(live ? merged(manifest, live, patchSchema, options) : withoutNulls(manifest), schema);
  check([...flawsOf(object, schema), ...metadataFlaws(objectOr(object.metadata))]);

  if (isCore(resource, 'Secret')) {
    check(secretFlaws(object));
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
export function remembersLastManifest(live: JsonObject, { fieldManager }: ApplyOptions): boolean {
  return fieldManager ? ownership(live, fieldManager).owned.length > 0 : lastApplied(live) !== undefined;
}

function usersPart({ body, ref }: Subject, { isSnapshot }: ApplyOptions): JsonObject {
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

function serverFields({ place }: Subject, object: JsonObject, live: JsonObject | undefined, now: Date): JsonObject {
  const { uid, generation, creationTimestamp } = objectOr(object.metadata);
  const contents = ({ apiVersion, kind, metadata, status, ...rest }: JsonObject): JsonObject => rest;
  const isEdited = live !== undefined && !sameJson(contents(live), contents(object));
  return {
    uid: uid ?? `(UID of the new ${place.object ?? 'object'})`,
    generation: typeof generation === 'number' ? generation + Number(isEdited) : 1,
    creationTimestamp: creationTimestamp ?? now.toISOString().replace(/\.\d+/, ''),
  };
}

function metadataFlaws({ labels, annotations }: JsonObject): Flaw[] {
  const flaw = (field: string, key: string, message: string): Flaw[] => [{ path: ['metadata', field, key], message }];
  return [
    ...textEntries(labels).flatMap(([key, value]) => {
      if (!isLabelKey(key)) return flaw('labels', key, 'is not a valid label key');
      return isLabelValue(value) ? [] : flaw('labels', key, 'is not a valid label value');
    }),
    ...textEntries(annotations).flatMap(([key]) =>
      isLabelKey(key.toLowerCase()) ? [] : flaw('annotations', key, 'is not a valid annotation key'),
    ),
  ];
}

function withMetadata(object: JsonObject, metadata: JsonObject): JsonObject {
  return { ...object, metadata: { ...objectOr(object.metadata), ...metadata } };
}

function isCore({ group, kind }: Resource, wanted: string): boolean {
  return group === '' && kind === wanted;
}
