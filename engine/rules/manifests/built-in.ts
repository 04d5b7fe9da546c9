import { type Json, type JsonObject, objectOr, ownValue } from '../../../util/json.js';
import { isLabelKey, isLabelValue } from '../kubernetes/names.js';
import type { FieldError } from './place.js';
import type { Schema } from './schema.js';

// The API server defaults its own kinds in code, and publishes none of that. These are the fields a controller reads.

const text: Schema = { type: 'string' };
const integer: Schema = { type: 'integer' };
const boolean: Schema = { type: 'boolean' };
const textMap: Schema = { type: 'object', additionalProperties: text };
const listOf = (items: Schema): Schema => ({ type: 'array', items });
const closed = (properties: Record<string, Schema>, ...required: string[]): Schema => ({
  type: 'object',
  properties,
  required,
});
const open = (properties: Record<string, Schema> = {}, ...required: string[]): Schema => ({
  ...closed(properties, ...required),
  'x-kubernetes-preserve-unknown-fields': true,
});
const mergedList = (items: Schema, key?: string): Schema => ({
  ...listOf(items),
  'x-kubernetes-patch-strategy': 'merge',
  'x-kubernetes-patch-merge-key': key,
});

/** Fields of `metadata` that are the server's to set. */
export const SERVER_FIELDS = [
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
  'managedFields',
  'selfLink',
];

const owner = open({ apiVersion: text, kind: text, name: text, uid: text }, 'apiVersion', 'kind', 'name', 'uid');

const metadata = closed({
  ...Object.fromEntries(SERVER_FIELDS.map((field) => [field, {}])),
  name: text,
  generateName: text,
  namespace: text,
  labels: textMap,
  annotations: textMap,
  finalizers: mergedList(text),
  ownerReferences: mergedList(owner, 'uid'),
});

const backend = closed({
  service: closed({ name: text, port: closed({ name: text, number: integer }) }, 'name', 'port'),
  resource: open(),
});
const pathType = { ...text, enum: ['Exact', 'Prefix', 'ImplementationSpecific'] };
const ingressPath = closed({ path: text, pathType, backend }, 'pathType', 'backend');
const ingress = closed({
  ingressClassName: text,
  defaultBackend: backend,
  rules: listOf(closed({ host: text, http: closed({ paths: listOf(ingressPath) }, 'paths') })),
  tls: listOf(closed({ hosts: listOf(text), secretName: text })),
});

const scope = { ...text, default: 'Cluster' };
const parameters = closed({ apiGroup: text, kind: text, name: text, namespace: text, scope }, 'kind', 'name');

const port = { name: text, port: integer, protocol: { ...text, default: 'TCP' }, appProtocol: text };
const service = open({
  type: { ...text, default: 'ClusterIP', enum: ['ClusterIP', 'NodePort', 'LoadBalancer', 'ExternalName'] },
  selector: textMap,
  ports: mergedList(closed({ ...port, targetPort: {}, nodePort: integer }, 'port'), 'port'),
});

const FIELDS: Record<string, Record<string, Schema>> = {
  'v1 Namespace': { spec: open() },
  'v1 ConfigMap': { immutable: boolean, data: textMap, binaryData: textMap },
  'v1 Secret': { type: { ...text, default: 'Opaque' }, immutable: boolean, data: textMap, stringData: textMap },
  'v1 Service': { spec: service },
  'networking.k8s.io/v1 Ingress': { spec: ingress },
  'networking.k8s.io/v1 IngressClass': { spec: closed({ controller: text, parameters }, 'controller') },
  'discovery.k8s.io/v1 EndpointSlice': {
    addressType: text,
    // A port without a name matches every Service port, and one named "" only an unnamed one.
    ports: listOf(closed({ ...port, name: { ...text, default: '' } })),
    endpoints: listOf(open({ addresses: listOf(text) }, 'addresses')),
  },
};

export function builtInSchema(apiVersion: string, kind: string): Schema | undefined {
  const fields = ownValue(FIELDS, `${apiVersion} ${kind}`);
  return fields && closed(fields);
}

/** Adds the fields that every object has to a kind's own. Applying never changes a status, so that is not checked. */
export function withCommonFields(schema: Schema): Schema {
  return { ...schema, properties: { ...schema.properties, apiVersion: text, kind: text, metadata, status: {} } };
}

export function metadataErrors({ labels, annotations }: JsonObject): FieldError[] {
  const fieldError = (field: string, key: string, message: string): FieldError[] => [
    { path: ['metadata', field, key], message },
  ];
  return [
    ...textEntries(labels).flatMap(([key, value]) => {
      if (!isLabelKey(key)) return fieldError('labels', key, 'is not a valid label key');
      return isLabelValue(value) ? [] : fieldError('labels', key, 'is not a valid label value');
    }),
    ...textEntries(annotations).flatMap(([key]) =>
      isLabelKey(key.toLowerCase()) ? [] : fieldError('annotations', key, 'is not a valid annotation key'),
    ),
  ];
}

const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;

export function secretErrors({ data }: JsonObject): FieldError[] {
  return textEntries(data).flatMap(([key, value]) => {
    const joined = value.replace(/[\r\n]/g, '');
    if (joined.length % 4 === 0 && BASE64.test(joined)) return [];
    return [{ path: ['data', key], message: 'is not base64; plain text goes in stringData' }];
  });
}

/** The server folds `stringData` into `data`, and keeps bytes: the line breaks of wrapped base64 are lost. */
export function storedSecret({ data, stringData, ...rest }: JsonObject): JsonObject {
  const entries = [
    ...textEntries(data).map(([key, value]) => [key, Buffer.from(value, 'base64')] as const),
    ...textEntries(stringData).map(([key, value]) => [key, Buffer.from(value)] as const),
  ].map(([key, bytes]) => [key, bytes.toString('base64')] as const);
  return entries.length === 0 ? rest : { ...rest, data: Object.fromEntries(entries) };
}

/** A value of another type is left out here, and reported by the check of the schema. */
function textEntries(map: Json | undefined): [string, string][] {
  return Object.entries(objectOr(map)).filter((entry): entry is [string, string] => typeof entry[1] === 'string');
}
