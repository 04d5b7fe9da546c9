import { diffFields, type FieldChange } from '../../../engine/rules/plan.js';
import { isObject, type JsonObject, ownValue } from '../../../engine/rules/json.js';
import {
  controllerOf,
  groupOf,
  type KubeObject,
  type OwnerReference,
} from '../../../engine/rules/kubernetes/object.js';
import { apiVersionOf } from '../../../engine/rules/kubernetes/resource.js';
import { canonicalSpec } from './child-spec.js';
import { type Child, childNameOf, type Parent, PARENTS } from './resources.js';

export const FORCE_SYNC = 'external-secrets.io/force-sync';

/** Keys that the Operator set count as ours, so that those dropped before a takeover are removed after it. */
const OUR_MANAGERS = ['evenkeel', 'external-secrets'];

/** Templates are where people put literal credentials. */
const SECRET_PATH = /^spec\.target\.template\.(data[.[]|templateFrom$)/;

type StringMap = Record<string, string>;

/** What a parent wants of each of its children. */
export interface Template {
  name: string;
  labels: StringMap;
  annotations: StringMap;
  owner: OwnerReference;
  spec: JsonObject;
  canonicalSpec: JsonObject;
}

export function templateOf(parent: Parent): Template {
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

/** The parent that an ExternalSecret belongs to. The UID is not compared: one restored from a backup has a new one. */
export function parentNameOf(child: KubeObject): string | undefined {
  const owner = controllerOf(child);
  return owner?.kind === PARENTS.kind && groupOf(owner.apiVersion) === PARENTS.group ? owner.name : undefined;
}

export function newChild({ name, labels, annotations, owner, spec }: Template, namespace: string): Child {
  return { metadata: { name, namespace, labels, annotations, ownerReferences: [owner] }, spec };
}

/** The child with its drift undone and the parent as its controller, and all that belongs to others left alone. */
export function repairedChild(template: Template, child: Child): Child {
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

/** The parts of a child that are ours to decide. `template` adds the keys that it names to those we have set. */
export interface ManagedPart {
  labels: StringMap;
  annotations: StringMap;
  owner: JsonObject;
  spec: JsonObject;
}

type ManagedMetadata = Omit<ManagedPart, 'spec'>;

export function managedPart(template: Pick<Template, 'labels' | 'annotations'>, child: Child): ManagedPart {
  return { ...managedMetadata(template, child), spec: canonicalSpec(child.spec ?? {}) };
}

function managedMetadata(template: Pick<Template, 'labels' | 'annotations'>, child: Child): ManagedMetadata {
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

/** Every field of a child that has yet to be made. */
export function fieldsOfNewChild(template: Template): FieldChange[] {
  const wanted = { metadata: asJson({ ...template, owner: {} }), spec: template.canonicalSpec };
  return diffFields(undefined, wanted, isSecret).filter(({ after, secret }) => secret || !isEmptyObject(after));
}

/** Where a child differs from the template. */
export function driftOf(template: Template, child: Child): FieldChange[] {
  const wanted = asJson({ ...template, owner: ownerFields(template.owner) });
  const inMetadata = diffFields(asJson(managedMetadata(template, child)), wanted, isSecret, 'metadata');
  const inSpec = specDriftOf(template, child.spec ?? {});
  return inMetadata.length === 0 ? inSpec : [...inMetadata, ...inSpec];
}

/** Children that were read together share one spec, so they can share its comparison too. */
const specDrifts = new WeakMap<JsonObject, { template: Template; drift: FieldChange[] }>();

function specDriftOf(template: Template, spec: JsonObject): FieldChange[] {
  const known = specDrifts.get(spec);
  if (known?.template === template) return known.drift;
  const drift = diffFields(canonicalSpec(spec), template.canonicalSpec, isSecret, 'spec');
  specDrifts.set(spec, { template, drift });
  return drift;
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

/** The entries of `managedFields` that are ours, less their account of the spec, which can be as large as the spec. */
export function managedMetadataFields({
  metadata,
}: Child): { manager: string; fieldsV1: { 'f:metadata': JsonObject } }[] {
  return (metadata.managedFields ?? []).flatMap(({ manager, fieldsV1 }) => {
    const fields = isObject(fieldsV1) ? fieldsV1['f:metadata'] : undefined;
    const ours = OUR_MANAGERS.find((name) => name === manager);
    return ours && isObject(fields) ? { manager: ours, fieldsV1: { 'f:metadata': fields } } : [];
  });
}

/** A child may carry no bookkeeping of ours, so the API server's record of who set what stands in for it. */
function keysWeSet(child: Child, field: 'labels' | 'annotations'): string[] {
  return managedMetadataFields(child).flatMap(({ fieldsV1 }) => {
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
