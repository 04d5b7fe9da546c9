import { z } from 'zod';

import { objectOr } from '../../../util/json.js';
import type { Resource } from '../kubernetes/resource.js';
import type { Manifest } from './parse.js';
import { invalidManifest } from './place.js';
import { type Schema, schemaSchema } from './schema.js';

const definitionSchema = z.object({
  spec: z.object({
    versions: z.array(
      z.object({ name: z.string(), served: z.boolean(), schema: z.object({ openAPIV3Schema: schemaSchema }) }),
    ),
  }),
});

/** The CustomResourceDefinitions among some manifests. Each is checked only when its kind is asked for. */
export class Definitions {
  readonly #manifests = new Map<string, Manifest[]>();
  readonly #parsed = new Map<Manifest, z.infer<typeof definitionSchema>>();

  constructor(manifests: readonly Manifest[]) {
    for (const manifest of manifests.filter(isDefinition)) {
      const { group, names } = objectOr(manifest.body.spec);
      const key = JSON.stringify([group, objectOr(names).kind]);
      this.#manifests.set(key, [...(this.#manifests.get(key) ?? []), manifest]);
    }
  }

  /** From the last of them that serves this version of the kind, if any does. */
  schemaOf({ group, kind, version }: Resource): Schema | undefined {
    const manifests = this.#manifests.get(JSON.stringify([group, kind])) ?? [];
    const versions = manifests.flatMap((manifest) => this.#parse(manifest).spec.versions);
    return versions.findLast(({ name, served }) => served && name === version)?.schema.openAPIV3Schema;
  }

  #parse(manifest: Manifest): z.infer<typeof definitionSchema> {
    const known = this.#parsed.get(manifest);
    if (known) return known;
    const { data, error } = definitionSchema.safeParse(manifest.body);
    if (error) throw invalidManifest(manifest.place, ...error.issues);
    this.#parsed.set(manifest, data);
    return data;
  }
}

export function isDefinition({ apiVersion, kind }: Manifest): boolean {
  return apiVersion === 'apiextensions.k8s.io/v1' && kind === 'CustomResourceDefinition';
}
