import { diffFields, type FieldChange } from '../engine/plan.js';
import { isObject, type JsonObject, ownValue } from '../json.js';
import { controllerOf, groupOf, type KubeObject, type OwnerReference } from '../kubernetes/object.js';
import { apiVersionOf } from '../kubernetes/resource.js';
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

/** The child with its drift undone, and all that belongs to others left alone. */
export function repairedChild(template: Template, child: Child): Child {
  const { labels = {}, annotations = {}, ownerReferences = [] } = child.metadata;
  const ours = managedPart(template, child);
  return {
    ...child,
    metadata: {
      ...child.metadata,
      labels: { ...without(labels, ours.labels), ...template.labels },
      annotations: { ...without(annotations, ours.annotations), ...template.annotations },
      ownerReferences: ownerReferences.map((owner) => (owner.controller ? template.owner : owner)),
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

export function managedPart(template: Pick<Template, 'labels' | 'annotations'>, child: Child): ManagedPart {
  const pick = (field: 'labels' | 'annotations', ...always: string[]): StringMap => {
    const keys = new Set([...Object.keys(template[field]), ...keysWeSet(child, field), ...always]);
    return Object.fromEntries(Object.entries(child.metadata[field] ?? {}).filter(([key]) => keys.has(key)));
  };
  return {
    labels: pick('labels'),
    annotations: pick('annotations', FORCE_SYNC),
    owner: ownerFields(controllerOf(child)),
    spec: canonicalSpec(child.spec ?? {}),
  };
}

/** Where a child differs from the template, or every field for a child that has yet to be made. */
export function driftOf(template: Template, child: Child | undefined): FieldChange[] {
  const wanted = { ...template, owner: ownerFields(template.owner), spec: template.canonicalSpec };
  const before = child && asObject(managedPart(template, child));
  return diffFields(before, asObject(child ? wanted : { ...wanted, owner: {} }), (path) =>
    SECRET_PATH.test(path),
  ).filter(({ before, after, secret }) => child !== undefined || secret === true || !isEmptyObject(before ?? after));
}

function asObject({ labels, annotations, owner, spec }: ManagedPart): JsonObject {
  return { metadata: { labels, annotations, ownerReferences: owner }, spec };
}

function ownerFields(owner: OwnerReference | undefined): JsonObject {
  return owner
    ? { apiVersion: owner.apiVersion, uid: owner.uid, blockOwnerDeletion: owner.blockOwnerDeletion ?? false }
    : {};
}

/** A child may carry no bookkeeping of ours, so the API server's record of who set what stands in for it. */
function keysWeSet(child: Child, field: 'labels' | 'annotations'): string[] {
  return (child.metadata.managedFields ?? []).flatMap(({ manager, fieldsV1 }) => {
    const metadata = isObject(fieldsV1) ? fieldsV1['f:metadata'] : undefined;
    const keys = isObject(metadata) ? metadata[`f:${field}`] : undefined;
    if (!isObject(keys) || !OUR_MANAGERS.some((ours) => ours === manager)) return [];
    return Object.keys(keys).flatMap((key) => (key.startsWith('f:') ? key.slice(2) : []));
  });
}

function without(map: StringMap, removed: StringMap): StringMap {
  return Object.fromEntries(Object.entries(map).filter(([key]) => ownValue(removed, key) === undefined));
}

function isEmptyObject(value: unknown): boolean {
  return isObject(value) && Object.keys(value).length === 0;
}
