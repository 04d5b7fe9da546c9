import { z } from 'zod';

import { objectSchema, stringMapSchema } from './object.js';
import { metadataOf, type Resource } from './resource.js';

const core = { group: '', version: 'v1', schema: objectSchema };

/** Only a namespace's metadata matters to any controller. */
export const NAMESPACES = metadataOf({ ...core, kind: 'Namespace', plural: 'namespaces', namespaced: false });

export const EVENTS: Resource = { ...core, kind: 'Event', plural: 'events', namespaced: true };

const secretSchema = objectSchema.extend({
  /** Values are in base64. */
  data: stringMapSchema.optional(),
});

export type Secret = z.infer<typeof secretSchema>;

export const SECRETS: Resource<Secret> = {
  ...core,
  kind: 'Secret',
  plural: 'secrets',
  namespaced: true,
  schema: secretSchema,
};

const configMapSchema = objectSchema.extend({ data: stringMapSchema.optional() });

export type ConfigMap = z.infer<typeof configMapSchema>;

export const CONFIG_MAPS: Resource<ConfigMap> = {
  ...core,
  kind: 'ConfigMap',
  plural: 'configmaps',
  namespaced: true,
  schema: configMapSchema,
};

const leaseSchema = objectSchema.extend({
  spec: z
    .looseObject({
      holderIdentity: z.string().nullish(),
      renewTime: z.string().nullish(),
      leaseDurationSeconds: z.number().nullish(),
    })
    .optional(),
});

export type Lease = z.infer<typeof leaseSchema>;

export const LEASES: Resource<Lease> = {
  group: 'coordination.k8s.io',
  version: 'v1',
  kind: 'Lease',
  plural: 'leases',
  namespaced: true,
  schema: leaseSchema,
};

export function secretText(secret: Secret | undefined, key: string): string | undefined {
  const encoded = secret?.data && Object.hasOwn(secret.data, key) ? secret.data[key] : undefined;
  return encoded === undefined ? undefined : Buffer.from(encoded, 'base64').toString();
}
