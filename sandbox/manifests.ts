import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

import { loadAll } from 'js-yaml';
import { z } from 'zod';

import { AS_KUBECTL } from '../engine/rules/yaml.js';
import { type AdminClient, type Manifest, manifestSchema } from './admin-client.js';
import { packagePath } from './paths.js';
import { messageOf } from './wait.js';

const crdSchema = z.object({
  spec: z.object({
    group: z.string(),
    names: z.object({ kind: z.string() }),
    versions: z.array(z.object({ name: z.string(), served: z.boolean() })),
  }),
});

/** The objects in a folder's YAML files, in the order of the files' names. */
export function readManifests(folder: string): Manifest[] {
  const files = readdirSync(folder).filter((name) => name.endsWith('.yaml'));
  return files.sort().flatMap((name) => readManifestFile(join(folder, name)));
}

function readManifestFile(file: string): Manifest[] {
  try {
    return loadAll(readFileSync(file, 'utf8'), null, AS_KUBECTL).flatMap((document) => {
      const object = manifestSchema.nullish().parse(document);
      return object?.kind === 'List' ? z.array(manifestSchema).parse(object.items) : (object ?? []);
    });
  } catch (error) {
    throw new Error(`cannot read ${file}: ${messageOf(error)}`, { cause: error });
  }
}

/** Installs the CRDs in some folders under `root`, and waits until they are served. */
export async function installCrds(
  cluster: AdminClient,
  folders: readonly string[],
  root = packagePath('sandbox', 'crds'),
): Promise<void> {
  const definitions = folders.flatMap((folder) => readManifests(resolve(root, folder)));
  await Promise.all(definitions.map((definition) => cluster.apply(definition)));
  for (const definition of definitions) {
    const { group, names, versions } = crdSchema.parse(definition).spec;
    for (const { name, served } of versions) if (served) await cluster.waitForKind(names.kind, `${group}/${name}`);
  }
}
