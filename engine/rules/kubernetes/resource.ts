import type { z } from 'zod';

import { type KubeObject, objectSchema } from './object.js';

/** Where the API server keeps a kind, and the shape we read it in. */
export interface Resource<T extends KubeObject = KubeObject> {
  /** Empty for the core group. */
  group: string;
  version: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  schema: z.ZodType<T>;
  /** The server sends only `metadata`. See {@link metadataOf}. */
  metadataOnly?: true;
}

/** The same kind, read without its body. This is how Secrets are listed and watched without fetching a value. */
export function metadataOf(resource: Resource): Resource {
  return { ...resource, schema: objectSchema, metadataOnly: true };
}

export function apiVersionOf({ group, version }: Resource): string {
  return group ? `${group}/${version}` : version;
}

/** `ingresses.networking.k8s.io`, as kubectl and RBAC errors spell it. */
export function qualifiedName({ group, plural }: Pick<Resource, 'group' | 'plural'>): string {
  return group ? `${plural}.${group}` : plural;
}
