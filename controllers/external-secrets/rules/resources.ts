import { type KubeObject, labelSelectorSchema, type Resource } from 'evenkeel';
import { jsonObjectSchema, objectSchema, stringMapSchema } from 'evenkeel/engine';
import { z } from 'zod';

import type { JsonObject } from '../../../util/json.js';

const conditionSchema = z.looseObject({ type: z.string(), status: z.string(), message: z.string().optional() });

const statusSchema = z.looseObject({
  externalSecretName: z.string().optional(),
  provisionedNamespaces: z.array(z.string()).optional(),
  failedNamespaces: z.array(z.object({ namespace: z.string(), reason: z.string().optional() })).optional(),
  conditions: z.array(conditionSchema).optional(),
});

const parentSchema = objectSchema.extend({
  spec: z
    .looseObject({
      /** We keep it opaque, so that the fields of a newer Operator pass through. */
      externalSecretSpec: jsonObjectSchema.optional(),
      externalSecretName: z.string().optional(),
      externalSecretMetadata: z
        .looseObject({ labels: stringMapSchema.nullish(), annotations: stringMapSchema.nullish() })
        .nullish(),
      namespaceSelector: labelSelectorSchema.nullish(),
      namespaceSelectors: z.array(labelSelectorSchema.nullable()).nullish(),
      namespaces: z.array(z.string()).nullish(),
      refreshTime: z.string().optional(),
    })
    .optional(),
  status: statusSchema.optional(),
});

/** A parent is a ClusterExternalSecret. */
export type Parent = z.infer<typeof parentSchema>;
export type ParentStatus = z.infer<typeof statusSchema>;

/** A child is an ExternalSecret. It has no spec if we read only its metadata. */
export interface Child extends KubeObject {
  spec?: JsonObject;
  status?: { syncedResourceVersion?: string; conditions?: z.infer<typeof conditionSchema>[] };
}

const api = { group: 'external-secrets.io', version: 'v1' };

export const PARENTS: Resource<Parent> = {
  ...api,
  kind: 'ClusterExternalSecret',
  plural: 'clusterexternalsecrets',
  namespaced: false,
  schema: parentSchema,
};

export const CHILDREN: Resource<Child> = {
  ...api,
  kind: 'ExternalSecret',
  plural: 'externalsecrets',
  namespaced: true,
  schema: objectSchema.extend({
    spec: jsonObjectSchema.optional(),
    status: z
      .looseObject({ syncedResourceVersion: z.string().optional(), conditions: z.array(conditionSchema).optional() })
      .optional(),
  }),
};

export function childNameOf({ metadata, spec }: Parent): string {
  return spec?.externalSecretName || metadata.name;
}

/** Returns `True` or `False`, or nothing when there is no Ready condition. */
export function readinessOf({ status }: Parent | Child): string | undefined {
  return status?.conditions?.find(({ type }) => type === 'Ready')?.status;
}
