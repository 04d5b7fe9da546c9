import type { Resource } from 'evenkeel';
import { jsonSchema, loadBalancerStatusSchema, objectSchema } from 'evenkeel/engine';
import { z } from 'zod';

import { listOf, number, text } from '../../../../../util/schema-fields.js';
import { APISIX_GROUP, NETWORKING_GROUP } from '../../../gateway/rules/resources.js';
import { conditionSchema, healthCheckSchema } from '../../shared/rules/resources.js';

const backendSchema = z.looseObject({
  service: z.looseObject({ name: z.string(), port: z.looseObject({ name: text, number }).optional() }).optional(),
});

const pathSchema = z.looseObject({ path: text, pathType: text, backend: backendSchema });

const ingressSchema = objectSchema.extend({
  spec: z
    .looseObject({
      ingressClassName: text,
      defaultBackend: backendSchema.optional(),
      rules: listOf(z.looseObject({ host: text, http: z.looseObject({ paths: listOf(pathSchema) }).nullish() })),
      tls: listOf(z.looseObject({ hosts: listOf(z.string()), secretName: text })),
    })
    .optional(),
  status: loadBalancerStatusSchema.optional(),
});

const targetRefsSchema = listOf(z.looseObject({ group: text, kind: z.string(), name: z.string(), sectionName: text }));

const ancestorSchema = z.looseObject({
  ancestorRef: z.looseObject({ group: text, kind: text, name: z.string() }),
  controllerName: z.string(),
  conditions: listOf(conditionSchema),
});

const policyStatusSchema = z.looseObject({ ancestors: listOf(ancestorSchema) }).optional();

const routePolicySchema = objectSchema.extend({
  spec: z.looseObject({ targetRefs: targetRefsSchema, priority: number, vars: listOf(jsonSchema) }).optional(),
  status: policyStatusSchema,
});

const trafficPolicySchema = objectSchema.extend({
  spec: z
    .looseObject({
      targetRefs: targetRefsSchema,
      scheme: text,
      passHost: text,
      upstreamHost: text,
      retries: number,
      timeout: z.looseObject({ connect: text, send: text, read: text }).optional(),
      loadbalancer: z.looseObject({ type: text, hashOn: text, key: text }).optional(),
      healthCheck: healthCheckSchema.optional(),
    })
    .optional(),
  status: policyStatusSchema,
});

export type Ingress = z.infer<typeof ingressSchema>;
export type ServiceBackend = NonNullable<z.infer<typeof backendSchema>['service']>;
export type RoutePolicy = z.infer<typeof routePolicySchema>;
export type TrafficPolicy = z.infer<typeof trafficPolicySchema>;
export type Ancestor = z.infer<typeof ancestorSchema>;

const apisix = { group: APISIX_GROUP, version: 'v1alpha1', namespaced: true };

export const INGRESSES: Resource<Ingress> = {
  group: NETWORKING_GROUP,
  version: 'v1',
  namespaced: true,
  kind: 'Ingress',
  plural: 'ingresses',
  schema: ingressSchema,
};

export const ROUTE_POLICIES: Resource<RoutePolicy> = {
  ...apisix,
  kind: 'HTTPRoutePolicy',
  plural: 'httproutepolicies',
  schema: routePolicySchema,
};

export const TRAFFIC_POLICIES: Resource<TrafficPolicy> = {
  ...apisix,
  kind: 'BackendTrafficPolicy',
  plural: 'backendtrafficpolicies',
  schema: trafficPolicySchema,
};
