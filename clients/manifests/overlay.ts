import pMap from 'p-map';

import type { JsonObject } from '../../rules/json.js';
import { NAMESPACES } from '../../rules/kubernetes/core.js';
import { jsonObjectSchema, objectSchema } from '../../rules/kubernetes/object.js';
import { keyOf } from '../../rules/kubernetes/ref.js';
import { apiVersionOf, qualifiedName, type Resource } from '../../rules/kubernetes/resource.js';
import { applied, type ApplyOptions } from '../../rules/manifests/apply.js';
import { builtInSchema } from '../../rules/manifests/built-in.js';
import { type Application, caveatsOf } from '../../rules/manifests/caveats.js';
import { Definitions, isDefinition } from '../../rules/manifests/definitions.js';
import type { Manifest } from '../../rules/manifests/parse.js';
import { invalidManifest } from '../../rules/manifests/place.js';
import type { Schema } from '../../rules/manifests/schema.js';
import { type Subject, subjectOf } from '../../rules/manifests/subject.js';
import { hasStatus } from '../kubernetes/errors.js';
import type { KubeReader } from '../kubernetes/reader.js';
import { OverlayReader } from './overlay-reader.js';

const CONCURRENCY = 16;

export interface OverlayOptions extends ApplyOptions {
  below: KubeReader;
  /** The kinds that the controllers read. Manifests of any other are passed over. */
  known: readonly Resource[];
  /** The schema of a custom resource whose CRD is not among the manifests, or `undefined` if it is not installed. */
  installedSchema: (resource: Resource) => Promise<Schema | undefined>;
  defaultNamespace: string;
}

export interface Overlay {
  reader: KubeReader;
  /** What the reader of a plan should know about how the manifests were taken. */
  notes: string[];
}

/** The cluster as `kubectl apply` of some manifests, in their order, would leave it. Nothing is written. */
export async function overlayOf(manifests: readonly Manifest[], options: OverlayOptions): Promise<Overlay> {
  const definitions = new Definitions(manifests);
  const subjects: Subject[] = [];
  const unrelated: Manifest[] = [];
  for (const manifest of manifests.filter((each) => !isDefinition(each))) {
    const subject = subjectOf(manifest, options.known, options.defaultNamespace);
    if (subject) subjects.push(subject);
    else unrelated.push(manifest);
  }

  const reader = new OverlayReader(options.below, definitions);
  const schemaOf = schemaFinder(definitions, options);
  const prepared = await pMap(
    subjects,
    async (subject) => ({ subject, schema: await schemaOf(subject), stored: await readWhole(reader, subject) }),
    { concurrency: CONCURRENCY },
  );

  const applications = new Map<string, Application>();
  for (const { subject, schema, stored } of prepared) {
    const key = `${qualifiedName(subject.resource)} ${keyOf(subject.ref)}`;
    const earlier = applications.get(key);
    const result = applied(subject, earlier?.result ?? stored, schema, options);
    applications.set(key, { subject, stored, result, isRepeated: earlier !== undefined });
    reader.set(subject.resource, subject.ref, result);
  }
  const missingNamespaces = options.isSnapshot ? [] : await missingNamespacesOf(subjects, reader);
  return {
    reader,
    notes: caveatsOf({ applications: [...applications.values()], unrelated, missingNamespaces }, options),
  };
}

async function missingNamespacesOf(subjects: Subject[], reader: KubeReader): Promise<string[]> {
  const names = new Set(subjects.flatMap(({ ref }) => ref.namespace ?? []));
  const check = async (name: string): Promise<string[]> => {
    try {
      return (await reader.get(NAMESPACES, { name })) ? [] : [name];
    } catch (error) {
      // Not every controller needs this right.
      if (hasStatus(error, 403)) return [];
      throw error;
    }
  };
  return (await pMap(names, check, { concurrency: CONCURRENCY })).flat();
}

async function readWhole(reader: KubeReader, { resource, ref }: Subject): Promise<JsonObject | undefined> {
  const stored = await reader.get({ ...resource, schema: objectSchema, metadataOnly: undefined }, ref);
  return jsonObjectSchema.optional().parse(stored);
}

function schemaFinder(definitions: Definitions, options: OverlayOptions): (subject: Subject) => Promise<Schema> {
  const installed = new Map<string, Promise<Schema | undefined>>();
  return async ({ apiVersion, kind, resource, place }) => {
    const given = builtInSchema(apiVersion, kind) ?? definitions.schemaOf(resource);
    if (given) return given;

    const key = `${apiVersion} ${kind}`;
    if (!installed.has(key)) installed.set(key, options.installedSchema(resource));
    const schema = await installed.get(key);
    if (schema) return schema;

    const versions = options.known.filter((each) => each.group === resource.group && each.kind === kind);
    const others = new Set(versions.map(apiVersionOf).filter((version) => version !== apiVersion));
    const fix = others.size > 0 ? `use ${[...others].join(' or ')}` : 'install its CRD, or add that to the files';
    throw invalidManifest(place, { path: ['apiVersion'], message: `${kind} is not served in ${apiVersion}; ${fix}` });
  };
}
