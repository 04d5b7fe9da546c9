import type { KubeObject, Resource } from 'evenkeel';
import { jsonObjectSchema, objectSchema, stringMapSchema } from 'evenkeel/engine';
import { z } from 'zod';

import { listOf, number, text } from '../../../../../util/schema-fields.js';
import { APISIX_GROUP } from '../../../gateway/rules/resources.js';
import {
  activeCheckSchema,
  conditionSchema,
  passiveCheckSchema,
  pluginSchema,
  thresholdsSchema,
} from '../../shared/rules/resources.js';

const flag = z.boolean().optional();
const texts = listOf(z.string());
const plugins = listOf(pluginSchema);
const timeoutSchema = z.looseObject({ connect: text, read: text, send: text });
const secretReferenceSchema = z.looseObject({ name: z.string(), namespace: text });

const acceptedSchema = objectSchema.extend({
  status: z.looseObject({ conditions: listOf(conditionSchema) }).optional(),
});

const backendSchema = z.looseObject({
  serviceName: z.string(),
  servicePort: z.union([z.number(), z.string()]),
  resolveGranularity: text,
  subset: text,
  weight: number,
});

const expressionSchema = z.looseObject({
  subject: z.looseObject({ scope: z.string(), name: text }),
  op: z.string(),
  value: text,
  set: texts,
});

const httpRuleSchema = z.looseObject({
  name: z.string(),
  priority: number,
  timeout: timeoutSchema.optional(),
  websocket: flag,
  match: z
    .looseObject({
      hosts: texts,
      paths: texts,
      methods: texts,
      remoteAddrs: texts,
      exprs: listOf(expressionSchema),
      filter_func: text,
    })
    .optional(),
  backends: listOf(backendSchema),
  upstreams: listOf(z.looseObject({ name: text, weight: number })),
  plugin_config_name: text,
  plugin_config_namespace: text,
  plugins,
  authentication: z
    .looseObject({
      enable: flag,
      type: text,
      keyAuth: z.looseObject({ header: text }).optional(),
      jwtAuth: z.looseObject({ header: text, query: text, cookie: text }).optional(),
      ldapAuth: z.looseObject({ base_dn: text, ldap_uri: text, use_tls: flag, uid: text }).optional(),
    })
    .optional(),
});

const streamRuleSchema = z.looseObject({
  name: z.string(),
  protocol: z.string(),
  match: z.looseObject({ ingressPort: z.number(), host: text }),
  backend: backendSchema,
  plugins,
});

const routeSchema = acceptedSchema.extend({
  spec: z
    .looseObject({ ingressClassName: text, http: listOf(httpRuleSchema), stream: listOf(streamRuleSchema) })
    .optional(),
});

/** `timeout` counts the timeouts after which a node is unhealthy. */
const unhealthy = thresholdsSchema.extend({ timeout: number }).optional();

const upstreamSettingsSchema = z.looseObject({
  scheme: text,
  loadbalancer: z.looseObject({ type: text, hashOn: text, key: text }).optional(),
  retries: number,
  timeout: timeoutSchema.optional(),
  passHost: text,
  upstreamHost: text,
  healthCheck: z
    .looseObject({
      /** Its `timeout` is in nanoseconds. */
      active: activeCheckSchema.extend({ timeout: number, unhealthy }).optional(),
      passive: passiveCheckSchema.extend({ unhealthy }).optional(),
    })
    .optional(),
  tlsSecret: secretReferenceSchema.optional(),
  discovery: z.looseObject({ type: z.string(), serviceName: z.string(), args: stringMapSchema.optional() }).optional(),
  subsets: listOf(z.looseObject({ name: z.string(), labels: stringMapSchema })),
});

const upstreamSchema = acceptedSchema.extend({
  spec: upstreamSettingsSchema
    .extend({
      ingressClassName: text,
      externalNodes: listOf(z.looseObject({ type: text, name: text, port: number, weight: number })),
      portLevelSettings: listOf(upstreamSettingsSchema.extend({ port: z.number() })),
    })
    .optional(),
});

const tlsSchema = acceptedSchema.extend({
  spec: z
    .looseObject({
      ingressClassName: text,
      hosts: texts,
      secret: secretReferenceSchema.optional(),
      client: z
        .looseObject({ caSecret: secretReferenceSchema.optional(), depth: number, skip_mtls_uri_regex: texts })
        .optional(),
    })
    .optional(),
});

const authMethodSchema = z
  .looseObject({
    value: jsonObjectSchema.optional(),
    secretRef: z.looseObject({ name: text }).optional(),
  })
  .optional();

const consumerSchema = acceptedSchema.extend({
  spec: z
    .looseObject({
      ingressClassName: text,
      authParameter: z
        .looseObject({
          keyAuth: authMethodSchema,
          basicAuth: authMethodSchema,
          jwtAuth: authMethodSchema,
          wolfRBAC: authMethodSchema,
          hmacAuth: authMethodSchema,
          ldapAuth: authMethodSchema,
        })
        .optional(),
      plugins,
    })
    .optional(),
});

const globalRuleSchema = acceptedSchema.extend({
  spec: z.looseObject({ ingressClassName: text, plugins }).optional(),
});

export type ApisixRoute = z.infer<typeof routeSchema>;
export type HttpRule = z.infer<typeof httpRuleSchema>;
export type StreamRule = z.infer<typeof streamRuleSchema>;
export type RuleBackend = z.infer<typeof backendSchema>;
export type Expression = z.infer<typeof expressionSchema>;
export type Timeout = z.infer<typeof timeoutSchema>;
export type SecretReference = z.infer<typeof secretReferenceSchema>;
export type ApisixUpstream = z.infer<typeof upstreamSchema>;
export type UpstreamSettings = z.infer<typeof upstreamSettingsSchema>;
export type ApisixTls = z.infer<typeof tlsSchema>;
export type ApisixConsumer = z.infer<typeof consumerSchema>;
export type ApisixGlobalRule = z.infer<typeof globalRuleSchema>;

/** What the five kinds have in common. */
export type ApisixObject = z.infer<typeof acceptedSchema> & { spec?: { ingressClassName?: string } };

function resource<T extends KubeObject>(kind: string, plural: string, schema: z.ZodType<T>): Resource<T> {
  return { group: APISIX_GROUP, version: 'v2', namespaced: true, kind, plural, schema };
}

export const APISIX_ROUTES = resource('ApisixRoute', 'apisixroutes', routeSchema);
export const APISIX_UPSTREAMS = resource('ApisixUpstream', 'apisixupstreams', upstreamSchema);
export const APISIX_TLSES = resource('ApisixTls', 'apisixtlses', tlsSchema);
export const APISIX_CONSUMERS = resource('ApisixConsumer', 'apisixconsumers', consumerSchema);
export const APISIX_GLOBAL_RULES = resource('ApisixGlobalRule', 'apisixglobalrules', globalRuleSchema);
