import { createHash } from 'node:crypto';

import type { z } from 'zod';

import type { PlannedChange } from '../../../../engine/rules/plan.js';
import { objectSchema, stringMapSchema } from '../../../../engine/rules/kubernetes/object.js';
import { keyOf } from '../../../../engine/rules/kubernetes/ref.js';
import type { Resource } from '../../../../engine/rules/kubernetes/resource.js';

export const CHECKSUM = 'example.com/checksum';

const schema = objectSchema.extend({ data: stringMapSchema.optional() });
export type ConfigMap = z.infer<typeof schema>;

export const CONFIG_MAPS: Resource<ConfigMap> = {
  group: '',
  version: 'v1',
  kind: 'ConfigMap',
  plural: 'configmaps',
  namespaced: true,
  schema,
};

export function checksumOf({ data = {} }: ConfigMap): string {
  return createHash('sha256').update(JSON.stringify(data)).digest('hex');
}

/** A ConfigMap that has the annotation gets it filled in. */
export function changesTo(configMap: ConfigMap): PlannedChange[] {
  const [before, after] = [configMap.metadata.annotations?.[CHECKSUM], checksumOf(configMap)];
  if (before === undefined || before === after) return [];
  const fields = [{ path: `metadata.annotations["${CHECKSUM}"]`, before, after }];
  return [{ action: 'update', kind: 'ConfigMap', name: keyOf(configMap.metadata), fields }];
}
