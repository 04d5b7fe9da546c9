import { z } from 'zod';

import { Fault } from '../../rules/fault.js';
import { apiVersionOf, type Resource } from '../../rules/kubernetes/resource.js';
import { type Schema, schemaSchema } from '../../rules/manifests/schema.js';
import type { LiveReader } from '../kubernetes/live-reader.js';
import { groupPath } from '../kubernetes/paths.js';

const KINDS = 'x-kubernetes-group-version-kind';

const documentSchema = z.object({
  components: z.object({
    schemas: z.record(z.string(), z.looseObject({ [KINDS]: z.array(z.object({ kind: z.string() })).optional() })),
  }),
});

/**
 * Looks up the schemas of installed CRDs in the API server's OpenAPI v3 documents. Every account may read those,
 * while reading a CRD takes a right of its own. The function returned gives `undefined` for a kind not installed.
 */
export function publishedSchemas(reader: LiveReader): (resource: Resource) => Promise<Schema | undefined> {
  return async (resource) => {
    if (!(await reader.serves(resource))) return undefined;
    const answer = await reader.connection.send({
      action: { verb: 'get', resource: { group: '', plural: `/openapi/v3${groupPath(resource)}` } },
      method: 'GET',
      path: `/openapi/v3${groupPath(resource)}`,
      timeoutMs: 30_000,
    });
    const schemas = Object.values(documentSchema.parse(answer).components.schemas);
    const found = schemas.find((schema) => schema[KINDS]?.some(({ kind }) => kind === resource.kind));
    if (found) return schemaSchema.parse(found);
    throw new Fault({
      reason: 'SchemaNotPublished',
      message: `the API server has published no schema for ${resource.kind} in ${apiVersionOf(resource)}`,
      fix: 'If its CRD was installed just now, try again.',
    });
  };
}
