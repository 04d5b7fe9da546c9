import { z } from 'zod';

import type { Json, JsonObject } from '../../../util/json.js';
import { compareText } from '../../../util/text.js';
import { keyOf } from './ref.js';

// Schemas here and in each controller describe the fields we read, and are no stricter than the API server:
// whatever it stored must parse. They are loose, so that a read followed by a replace erases no newer field.

/** Any JSON value, passed through without a copy. Every input was decoded from JSON. */
export const jsonSchema = z.custom<Json>((value) => value !== undefined);

export const jsonObjectSchema = z.custom<JsonObject>(
  (value) => typeof value === 'object' && value !== null && !Array.isArray(value),
  'Invalid input: expected object',
);

export const stringMapSchema = z.record(z.string(), z.string());

const ownerReferenceSchema = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  name: z.string(),
  uid: z.string(),
  controller: z.boolean().optional(),
  blockOwnerDeletion: z.boolean().optional(),
});

const metadataSchema = z.looseObject({
  name: z.string(),
  namespace: z.string().optional(),
  uid: z.string().optional(),
  resourceVersion: z.string().optional(),
  generation: z.number().optional(),
  creationTimestamp: z.string().nullish(),
  deletionTimestamp: z.string().optional(),
  labels: stringMapSchema.optional(),
  annotations: stringMapSchema.optional(),
  finalizers: z.array(z.string()).optional(),
  ownerReferences: z.array(ownerReferenceSchema).optional(),
  managedFields: z.array(jsonObjectSchema).optional(),
});

/** What every object has. Give a kind its own fields with `objectSchema.extend({ spec: … })`. */
export const objectSchema = z.looseObject({ metadata: metadataSchema });

export type OwnerReference = z.infer<typeof ownerReferenceSchema>;
export type Metadata = z.infer<typeof metadataSchema>;

export interface KubeObject {
  metadata: Metadata;
}

export function controllerOf(object: KubeObject): OwnerReference | undefined {
  return object.metadata.ownerReferences?.find((owner) => owner.controller === true);
}

/** The group of `apps/v1` is `apps`; that of `v1` is empty. */
export function groupOf(apiVersion: string): string {
  return apiVersion.includes('/') ? apiVersion.slice(0, apiVersion.indexOf('/')) : '';
}

export function isDeleting(object: KubeObject): boolean {
  return object.metadata.deletionTimestamp !== undefined;
}

export function hasFinalizer(object: KubeObject, finalizer: string): boolean {
  return object.metadata.finalizers?.includes(finalizer) ?? false;
}

export function byKey<T extends KubeObject>(objects: readonly T[]): Map<string, T> {
  return new Map(objects.map((object) => [keyOf(object.metadata), object]));
}

/** How every tie is broken: by age, then by name. A manifest that is not applied yet is the youngest. */
export function oldestFirst({ metadata: left }: KubeObject, { metadata: right }: KubeObject): number {
  return (
    compareText(left.creationTimestamp ?? '~', right.creationTimestamp ?? '~') || compareText(keyOf(left), keyOf(right))
  );
}
