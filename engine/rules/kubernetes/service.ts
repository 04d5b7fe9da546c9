import { z } from 'zod';

import { listOf, text } from '../../../util/schema-fields.js';
import { objectSchema } from './object.js';
import type { Resource } from './resource.js';

export const loadBalancerStatusSchema = z.looseObject({
  loadBalancer: z.looseObject({ ingress: listOf(z.looseObject({ ip: text, hostname: text })) }).optional(),
});

const servicePortSchema = z.looseObject({ name: text, port: z.number(), protocol: text, appProtocol: text });

const serviceSchema = objectSchema.extend({
  spec: z
    .looseObject({
      type: text,
      clusterIP: text,
      externalName: text,
      externalIPs: listOf(z.string()),
      ports: listOf(servicePortSchema),
    })
    .optional(),
  status: loadBalancerStatusSchema.optional(),
});

const flag = z.boolean().nullish();

const endpointSchema = z.looseObject({
  addresses: z.array(z.string()),
  conditions: z.looseObject({ ready: flag, serving: flag, terminating: flag }).optional(),
  targetRef: z.looseObject({ kind: text, namespace: text, name: text }).optional(),
});

const endpointSliceSchema = objectSchema.extend({
  ports: listOf(z.looseObject({ name: z.string().nullish(), port: z.number().nullish() })),
  endpoints: listOf(endpointSchema),
});

export type Service = z.infer<typeof serviceSchema>;

export type ServicePort = z.infer<typeof servicePortSchema>;

export type Endpoint = z.infer<typeof endpointSchema>;

export type EndpointSlice = z.infer<typeof endpointSliceSchema>;

/** The label that ties an EndpointSlice to its Service. */
export const SERVICE_NAME_LABEL = 'kubernetes.io/service-name';

export const SERVICES: Resource<Service> = {
  group: '',
  version: 'v1',
  namespaced: true,
  kind: 'Service',
  plural: 'services',
  schema: serviceSchema,
};

export const ENDPOINT_SLICES: Resource<EndpointSlice> = {
  group: 'discovery.k8s.io',
  version: 'v1',
  namespaced: true,
  kind: 'EndpointSlice',
  plural: 'endpointslices',
  schema: endpointSliceSchema,
};

/** An IPv6 address needs brackets, in a node as in a URL. */
export function bracketed(host: string): string {
  return host.includes(':') ? `[${host}]` : host;
}
