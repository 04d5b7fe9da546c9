import { z } from 'zod';

import { jsonSchema, objectSchema } from '../kubernetes/object.js';
import type { Resource } from '../kubernetes/resource.js';

const text = z.string().optional();
const number = z.number().optional();
const listOf = <T extends z.ZodType>(item: T) => z.array(item).nullish();

const backendSchema = z.looseObject({
  service: z.looseObject({ name: z.string(), port: z.looseObject({ name: text, number }).optional() }).optional(),
});

const loadBalancerStatusSchema = z.looseObject({
  loadBalancer: z.looseObject({ ingress: listOf(z.looseObject({ ip: text, hostname: text })) }).optional(),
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

const ingressClassSchema = objectSchema.extend({
  spec: z
    .looseObject({
      controller: text,
      parameters: z.looseObject({ apiGroup: text, kind: text, name: z.string(), namespace: text }).optional(),
    })
    .optional(),
});

const servicePortSchema = z.looseObject({ name: text, port: z.number(), protocol: text, appProtocol: text });

const serviceSchema = objectSchema.extend({
  spec: z
    .looseObject({
      type: text,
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
});

const endpointSliceSchema = objectSchema.extend({
  ports: listOf(z.looseObject({ name: z.string().nullish(), port: z.number().nullish() })),
  endpoints: listOf(endpointSchema),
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

const conditionSchema = z.looseObject({
  type: z.string(),
  status: z.string(),
  reason: text,
  message: text,
  observedGeneration: number,
  lastTransitionTime: text,
});

const pluginConfigSchema = objectSchema.extend({
  spec: z
    .looseObject({
      ingressClassName: text,
      plugins: listOf(
        z.looseObject({
          name: z.string(),
          enable: z.boolean().optional(),
          config: jsonSchema.optional(),
          secretRef: text,
        }),
      ),
    })
    .optional(),
  status: z.looseObject({ conditions: listOf(conditionSchema) }).optional(),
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

const thresholdsSchema = z.looseObject({
  httpCodes: listOf(z.number()),
  httpFailures: number,
  tcpFailures: number,
  successes: number,
  timeouts: number,
  interval: text,
});

const passiveCheckSchema = z.looseObject({
  type: text,
  healthy: thresholdsSchema.optional(),
  unhealthy: thresholdsSchema.optional(),
});

const activeCheckSchema = passiveCheckSchema.extend({
  timeout: text,
  concurrency: number,
  host: text,
  port: number,
  httpPath: text,
  requestHeaders: listOf(z.string()),
  strictTLS: z.boolean().optional(),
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
      healthCheck: z
        .looseObject({ active: activeCheckSchema.optional(), passive: passiveCheckSchema.optional() })
        .optional(),
    })
    .optional(),
  status: policyStatusSchema,
});

export type Ingress = z.infer<typeof ingressSchema>;
export type ServiceBackend = NonNullable<z.infer<typeof backendSchema>['service']>;
export type IngressClass = z.infer<typeof ingressClassSchema>;
export type Service = z.infer<typeof serviceSchema>;
export type ServicePort = z.infer<typeof servicePortSchema>;
export type Endpoint = z.infer<typeof endpointSchema>;
export type EndpointSlice = z.infer<typeof endpointSliceSchema>;
export type GatewayProxy = z.infer<typeof gatewayProxySchema>;
export type PluginConfig = z.infer<typeof pluginConfigSchema>;
export type RoutePolicy = z.infer<typeof routePolicySchema>;
export type TrafficPolicy = z.infer<typeof trafficPolicySchema>;
export type Thresholds = z.infer<typeof thresholdsSchema>;
export type Condition = z.infer<typeof conditionSchema>;
export type Ancestor = z.infer<typeof ancestorSchema>;

export const NETWORKING_GROUP = 'networking.k8s.io';
export const APISIX_GROUP = 'apisix.apache.org';

/** The label that ties an EndpointSlice to its Service. */
export const SERVICE_NAME_LABEL = 'kubernetes.io/service-name';

const networking = { group: NETWORKING_GROUP, version: 'v1', namespaced: true };
const apisix = { group: APISIX_GROUP, version: 'v1alpha1', namespaced: true };

export const INGRESSES: Resource<Ingress> = {
  ...networking,
  kind: 'Ingress',
  plural: 'ingresses',
  schema: ingressSchema,
};

export const INGRESS_CLASSES: Resource<IngressClass> = {
  ...networking,
  namespaced: false,
  kind: 'IngressClass',
  plural: 'ingressclasses',
  schema: ingressClassSchema,
};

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

export const GATEWAY_PROXIES: Resource<GatewayProxy> = {
  ...apisix,
  kind: 'GatewayProxy',
  plural: 'gatewayproxies',
  schema: gatewayProxySchema,
};

export const PLUGIN_CONFIGS: Resource<PluginConfig> = {
  ...apisix,
  version: 'v2',
  kind: 'ApisixPluginConfig',
  plural: 'apisixpluginconfigs',
  schema: pluginConfigSchema,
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
