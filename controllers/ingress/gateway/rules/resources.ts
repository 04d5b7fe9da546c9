import type { Resource } from 'evenkeel';
import { jsonSchema, objectSchema } from 'evenkeel/engine';
import { z } from 'zod';

import { listOf, number, text } from '../../../../util/schema-fields.js';

export const NETWORKING_GROUP = 'networking.k8s.io';

export const APISIX_GROUP = 'apisix.apache.org';

const ingressClassSchema = objectSchema.extend({
  spec: z
    .looseObject({
      controller: text,
      parameters: z.looseObject({ apiGroup: text, kind: text, name: z.string(), namespace: text }).optional(),
    })
    .optional(),
});

const adminKeySchema = z.looseObject({
  value: text,
  valueFrom: z
    .looseObject({ secretKeyRef: z.looseObject({ name: z.string(), key: z.string() }).optional() })
    .optional(),
});

const controlPlaneSchema = z.looseObject({
  mode: text,
  endpoints: listOf(z.string()),
  service: z.looseObject({ name: z.string(), port: number }).optional(),
  tlsVerify: z.boolean().optional(),
  auth: z.looseObject({ adminKey: adminKeySchema.optional() }).optional(),
});

const gatewayProxySchema = objectSchema.extend({
  spec: z
    .looseObject({
      provider: z.looseObject({ controlPlane: controlPlaneSchema.optional() }).optional(),
      plugins: listOf(z.looseObject({ name: text, enabled: z.boolean().optional(), config: jsonSchema.optional() })),
      pluginMetadata: z.record(z.string(), jsonSchema).optional(),
      statusAddress: listOf(z.string()),
      publishService: text,
    })
    .optional(),
});

export type IngressClass = z.infer<typeof ingressClassSchema>;

export type GatewayProxy = z.infer<typeof gatewayProxySchema>;

export const INGRESS_CLASSES: Resource<IngressClass> = {
  group: NETWORKING_GROUP,
  version: 'v1',
  namespaced: false,
  kind: 'IngressClass',
  plural: 'ingressclasses',
  schema: ingressClassSchema,
};

export const GATEWAY_PROXIES: Resource<GatewayProxy> = {
  group: APISIX_GROUP,
  version: 'v1alpha1',
  namespaced: true,
  kind: 'GatewayProxy',
  plural: 'gatewayproxies',
  schema: gatewayProxySchema,
};
