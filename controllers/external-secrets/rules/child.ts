import type { KubeObject } from 'evenkeel';
import {
  apiVersionOf,
  controllerOf,
  diffFields,
  type FieldChange,
  groupOf,
  type OwnerReference,
} from 'evenkeel/engine';

import { digestOf } from '../../../util/digest.js';
import { isObject, type Json, type JsonObject, ownValue } from '../../../util/json.js';
import { canonicalSpec } from './child-spec.js';
import { type Child, childNameOf, type Parent, PARENTS } from './resources.js';

export const FORCE_SYNC = 'external-secrets.io/force-sync';

/** Keys that the Operator set count as ours, so we also remove those that the parent dropped before we took over. */
const OUR_MANAGERS = ['evenkeel', 'external-secrets'];

/** Templates are where people put literal credentials. */
const SECRET_PATH = /^spec\.target\.template\.(data[.[]|templateFrom$)/;

type StringMap = Record<string, string>;

/** Says what a parent wants each of its children to be. */
export interface ChildTemplate {
  name: string;
  labels: StringMap;
  annotations: StringMap;
  owner: OwnerReference;
  spec: JsonObject;
  canonicalSpec: JsonObject;
}

export function templateOf(parent: Parent): ChildTemplate {
  const { name, uid = '', annotations: own } = parent.metadata;
  const { labels, annotations } = parent.spec?.externalSecretMetadata ?? {};
  const { [FORCE_SYNC]: listed, ...others } = annotations ?? {};
  const forceSync = own?.[FORCE_SYNC];
  const spec = parent.spec?.externalSecretSpec ?? {};
  return {
    name: childNameOf(parent),
    labels: labels ?? {},
    annotations: forceSync === undefined ? others : { ...others, [FORCE_SYNC]: forceSync },
    owner: {
      apiVersion: apiVersionOf(PARENTS),
      kind: PARENTS.kind,
      name,
      uid,
      controller: true,
      blockOwnerDeletion: true,
    },
    spec,
    canonicalSpec: canonicalSpec(spec),
  };
}

/** Names the parent that controls an ExternalSecret. We ignore its UID, which is new after a restore from a backup. */
export function parentNameOf(child: KubeObject): string | undefined {
  const owner = controllerOf(child);
  return owner?.kind === PARENTS.kind && groupOf(owner.apiVersion) === PARENTS.group ? owner.name : undefined;
}

export function newChild({ name, labels, annotations, owner, spec }: ChildTemplate, namespace: string): Child {
  return { metadata: { name, namespace, labels, annotations, ownerReferences: [owner] }, spec };
}

/** Undoes a child's drift and makes the parent its controller. Whatever others have set on it stays. */
export function repairedChild(template: ChildTemplate, child: Child): Child {
  const { labels = {}, annotations = {}, ownerReferences = [] } = child.metadata;
  const ours = managedMetadata(template, child);
  const otherOwners = ownerReferences.filter(({ controller, uid }) => !controller && uid !== template.owner.uid);
  return {
    ...child,
    metadata: {
      ...child.metadata,
      labels: { ...without(labels, ours.labels), ...template.labels },
      annotations: { ...without(annotations, ours.annotations), ...template.annotations },
      ownerReferences: [template.owner, ...otherOwners],
    },
    spec: template.spec,
  };
}

/** Holds the parts of a child that we decide. */
export interface ManagedPart {
  labels: StringMap;
  annotations: StringMap;
  owner: JsonObject;
  spec: JsonObject;
}

type ManagedMetadata = Omit<ManagedPart, 'spec'>;

/** A label or annotation is ours if we have set it, or if the template names it. */
export function managedPart(template: Pick<ChildTemplate, 'labels' | 'annotations'>, child: Child): ManagedPart {
  return { ...managedMetadata(template, child), spec: canonicalSpec(child.spec ?? {}) };
}

function managedMetadata(template: Pick<ChildTemplate, 'labels' | 'annotations'>, child: Child): ManagedMetadata {
  const pick = (field: 'labels' | 'annotations', ...always: string[]): StringMap => {
    const keys = new Set([...Object.keys(template[field]), ...keysWeSet(child, field), ...always]);
    return Object.fromEntries(Object.entries(child.metadata[field] ?? {}).filter(([key]) => keys.has(key)));
  };
  return {
    labels: pick('labels'),
    annotations: pick('annotations', FORCE_SYNC),
    owner: ownerFields(controllerOf(child)),
  };
}

/** Lists every field of a child that does not exist yet. */
export function fieldsOfNewChild(template: ChildTemplate): FieldChange[] {
  const wanted = { metadata: asJson({ ...template, owner: {} }), spec: template.canonicalSpec };
  return diffFields(undefined, wanted, isSecret).filter(({ after, secret }) => secret || !isEmptyObject(after));
}

/** Lists the fields in which a child differs from the template. */
export function driftOf(template: ChildTemplate, child: Child): FieldChange[] {
  const wanted = asJson({ ...template, owner: ownerFields(template.owner) });
  const inMetadata = diffFields(asJson(managedMetadata(template, child)), wanted, isSecret, 'metadata');
  const inSpec = specDriftOf(template, child.spec ?? {});
  return inMetadata.length === 0 ? inSpec : [...inMetadata, ...inSpec];
}

/** Interned children share one spec, so we compare it only once. */
const specDrifts = new WeakMap<JsonObject, { template: ChildTemplate; drift: FieldChange[] }>();

function specDriftOf(template: ChildTemplate, spec: JsonObject): FieldChange[] {
  const known = specDrifts.get(spec);
  if (known?.template === template) return known.drift;
  const drift = diffFields(canonicalSpec(spec), template.canonicalSpec, isSecret, 'spec');
  specDrifts.set(spec, { template, drift });
  return drift;
}

/**
 * Returns a function that makes children share their equal parts, so that a thousand copies of a large template take
 * the memory of one. Nothing may change a child afterwards.
 */
export function childInterner(): (child: Child) => Child {
  const [internField, internSpec, internMap] = [interner<Json>(), interner<JsonObject>(), interner<StringMap>()];

  // We intern a spec field by field, because a webhook may have made one of them different in every namespace.
  const sharedSpec = (spec: JsonObject): JsonObject => {
    const fields = Object.entries(spec).map(([name, value]) => ({ name, value, digest: digestOf(name, value) }));
    const shared = Object.fromEntries(fields.map(({ name, value, digest }) => [name, internField(digest, value)]));
    return internSpec(fields.map(({ digest }) => digest).join(), shared);
  };

  return (child) => {
    const { annotations } = child.metadata;
    const metadata = {
      ...child.metadata,
      annotations: annotations && internMap(digestOf(annotations), annotations),
      managedFields: ourManagedFields(child),
    };
    return { ...child, metadata, spec: child.spec && sharedSpec(child.spec) };
  };
}

/** The function that this returns always answers with the first value that it was given for a key. */
function interner<T>(): (key: string, value: T) => T {
  const values = new Map<string, T>();
  return (key, value) => {
    if (!values.has(key)) values.set(key, value);
    return values.get(key) ?? value;
  };
}

function isSecret(path: string): boolean {
  return SECRET_PATH.test(path);
}

function asJson({ labels, annotations, owner }: ManagedMetadata): JsonObject {
  return { labels, annotations, ownerReferences: owner };
}

function ownerFields(owner: OwnerReference | undefined): JsonObject {
  return owner
    ? { apiVersion: owner.apiVersion, uid: owner.uid, blockOwnerDeletion: owner.blockOwnerDeletion ?? false }
    : {};
}

/** Returns our entries of `managedFields` without their part about the spec, which can be as large as the spec. */
function ourManagedFields({ metadata }: Child): { manager: string; fieldsV1: { 'f:metadata': JsonObject } }[] {
  return (metadata.managedFields ?? []).flatMap(({ manager, fieldsV1 }) => {
    const fields = isObject(fieldsV1) ? fieldsV1['f:metadata'] : undefined;
    const ours = OUR_MANAGERS.find((name) => name === manager);
    return ours && isObject(fields) ? { manager: ours, fieldsV1: { 'f:metadata': fields } } : [];
  });
}

/** The Operator would copy any bookkeeping key of ours onto the Secret, so we go by the API server's own record. */
function keysWeSet(child: Child, field: 'labels' | 'annotations'): string[] {
  return ourManagedFields(child).flatMap(({ fieldsV1 }) => {
    const keys = fieldsV1['f:metadata'][`f:${field}`];
    return Object.keys(isObject(keys) ? keys : {}).flatMap((key) => (key.startsWith('f:') ? key.slice(2) : []));
  });
}

function without(map: StringMap, removed: StringMap): StringMap {
  return Object.fromEntries(Object.entries(map).filter(([key]) => ownValue(removed, key) === undefined));
}

function isEmptyObject(value: unknown): boolean {
  return isObject(value) && Object.keys(value).length === 0;
}
