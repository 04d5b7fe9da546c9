import type { Resource } from 'evenkeel';
import { jsonSchema, metadataOf, objectSchema } from 'evenkeel/engine';
import { z } from 'zod';

import { listOf, number, text } from '../../../../../util/schema-fields.js';
import { APISIX_GROUP } from '../../../gateway/rules/resources.js';

export const conditionSchema = z.looseObject({
  type: z.string(),
  status: z.string(),
  reason: text,
  message: text,
  observedGeneration: number,
  lastTransitionTime: text,
});

export const pluginSchema = z.looseObject({
  name: z.string(),
  enable: z.boolean().optional(),
  config: jsonSchema.optional(),
  secretRef: text,
});

const pluginConfigSchema = objectSchema.extend({
  spec: z
    .looseObject({
      ingressClassName: text,
      plugins: listOf(pluginSchema),
    })
    .optional(),
  status: z.looseObject({ conditions: listOf(conditionSchema) }).optional(),
});

export const thresholdsSchema = z.looseObject({
  httpCodes: listOf(z.number()),
  httpFailures: number,
  tcpFailures: number,
  successes: number,
  timeouts: number,
  interval: text,
});

export const passiveCheckSchema = z.looseObject({
  type: text,
  healthy: thresholdsSchema.optional(),
  unhealthy: thresholdsSchema.optional(),
});

export const activeCheckSchema = passiveCheckSchema.extend({
  timeout: text,
  concurrency: number,
  host: text,
  port: number,
  httpPath: text,
  requestHeaders: listOf(z.string()),
  strictTLS: z.boolean().optional(),
});

export const healthCheckSchema = z.looseObject({
  active: activeCheckSchema.optional(),
  passive: passiveCheckSchema.optional(),
});

export type HealthCheck = z.infer<typeof healthCheckSchema>;
export type PluginEntry = z.infer<typeof pluginSchema>;
export type PluginConfig = z.infer<typeof pluginConfigSchema>;
export type Thresholds = z.infer<typeof thresholdsSchema>;
export type Condition = z.infer<typeof conditionSchema>;

export const PLUGIN_CONFIGS: Resource<PluginConfig> = {
  group: APISIX_GROUP,
  namespaced: true,
  version: 'v2',
  kind: 'ApisixPluginConfig',
  plural: 'apisixpluginconfigs',
  schema: pluginConfigSchema,
};

/** Only a Pod's labels matter, for subsets. */
export const PODS = metadataOf({
  group: '',
  version: 'v1',
  namespaced: true,
  kind: 'Pod',
  plural: 'pods',
  schema: objectSchema,
});
