import pMap from 'p-map';

import { groupBy } from '../../../util/collections.js';
import { type JsonObject, listOr, objectOr } from '../../../util/json.js';
import { NAMESPACES } from '../../rules/kubernetes/core.js';
import { jsonObjectSchema, objectSchema } from '../../rules/kubernetes/object.js';
import { keyOf, type Target, targetOf } from '../../rules/kubernetes/ref.js';
import { apiVersionOf, qualifiedName, type Resource } from '../../rules/kubernetes/resource.js';
import { isSecretUnreadable } from '../../rules/kubernetes/unreadable-secret.js';
import {
  applied,
  type ApplyOptions,
  applyRequestOf,
  fromDryRun,
  hasLastApplied,
  withLastManifest,
} from '../../rules/manifests/apply.js';
import { builtInSchema } from '../../rules/manifests/built-in.js';
import { Definitions, isDefinition } from '../../rules/manifests/definitions.js';
import { identify, type KnownManifest } from '../../rules/manifests/known-manifest.js';
import { type ApplyResult, notesOf } from '../../rules/manifests/notes.js';
import type { Manifest } from '../../rules/manifests/parse.js';
import { invalidManifest } from '../../rules/manifests/place.js';
import type { Schema } from '../../rules/manifests/schema.js';
import { hasStatus } from '../kubernetes/errors.js';
import type { KubeReader } from '../kubernetes/reader.js';
import type { DryRun } from './dry-run.js';
import { followService } from './endpoints.js';
import { OverlayReader } from './overlay-reader.js';

const CONCURRENCY = 16;

export interface OverlayOptions extends ApplyOptions {
  below: KubeReader;
  /** The kinds that the controllers read. Manifests of any other are passed over. */
  known: readonly Resource[];
  /** The schema of a custom resource whose CRD is not among the manifests, or `undefined` if it is not installed. */
  installedSchema: (resource: Resource) => Promise<Schema | undefined>;
  defaultNamespace: string;
  dryRun?: DryRun;
  /** The manifests as they were. An object that only these have is deleted. */
  base?: readonly Manifest[];
}

export interface Overlay {
  reader: KubeReader;
  /** The stored objects whose manifests are gone. */
  removed: Target[];
  /** What the reader of a plan should know about how the manifests were taken. */
  notes: string[];
}

/** The cluster as `kubectl apply` of some manifests, in their order, would leave it. Nothing is written. */
export async function overlayOf(manifests: readonly Manifest[], options: OverlayOptions): Promise<Overlay> {
  const definitions = new Definitions(manifests);
  const { subjects, unrelated, unwatched } = classify(manifests, options);
  const reader = new OverlayReader(options.below, definitions);
  const base = groupBy(classify(options.base ?? [], options).subjects, identityOf);
  const context = { reader, base, definitions, schemaOf: schemaFinder(definitions, options), options };

  const byObject = groupBy(subjects, identityOf);
  const applications = await pMap(byObject.values(), (same) => applyAll(same, context), { concurrency: CONCURRENCY });
  for (const { subject, result } of applications) reader.set(subject.resource, subject.ref, result);
  const follow = async (application: ApplyResult): Promise<ApplyResult> => ({
    ...application,
    endpoints: await followService(reader, application, !options.isSnapshot),
  });
  const followed = await pMap(applications, follow, { concurrency: CONCURRENCY });

  const dropped = [...base].flatMap(([identity, [subject]]) => (byObject.has(identity) ? [] : subject));
  const removed = await pMap(dropped, (subject) => remove(subject, context), { concurrency: CONCURRENCY });
  const missingNamespaces = options.isSnapshot ? [] : await missingNamespacesOf(subjects, reader);
  const notes = notesOf({ applications: followed, unrelated, unwatched, missingNamespaces }, options);
  return { reader, removed: removed.flat(), notes };
}

interface Context {
  reader: OverlayReader;
  base: ReadonlyMap<string, KnownManifest[]>;
  definitions: Definitions;
  schemaOf: (subject: KnownManifest) => Promise<Schema>;
  options: OverlayOptions;
}

function classify(manifests: readonly Manifest[], { known, defaultNamespace, below }: OverlayOptions) {
  const subjects: KnownManifest[] = [];
  const unrelated: Manifest[] = [];
  const unwatched: KnownManifest[] = [];
  for (const manifest of manifests.filter((each) => !isDefinition(each))) {
    const subject = identify(manifest, known, defaultNamespace);
    if (!subject) unrelated.push(manifest);
    else (below.watched.has(subject.ref.namespace) ? subjects : unwatched).push(subject);
  }
  return { subjects, unrelated, unwatched };
}

function identityOf({ resource, ref }: KnownManifest): string {
  return `${qualifiedName(resource)} ${keyOf(ref)}`;
}

/** Prefers the API server's dry run, unless the result depends on another manifest, which the server cannot see. */
async function applyAll(
  [subject, ...repeats]: [KnownManifest, ...KnownManifest[]],
  context: Context,
): Promise<ApplyResult> {
  const { reader, definitions, schemaOf } = context;
  const read = await readWhole(reader, subject);
  const { stored, options } = withBaseAsLastApplied(read === 'unreadable' ? undefined : read, subject, context);
  const lacksLastApplied = stored !== undefined && !hasLastApplied(stored, options);
  const application = { subject, stored, isRepeated: repeats.length > 0, lacksLastApplied };
  const mayAsk = read !== 'unreadable' && repeats.length === 0 && !definitions.schemaOf(subject.resource);
  const answer = mayAsk ? await options.dryRun?.(subject, applyRequestOf(subject, stored, options)) : undefined;
  if (answer?.type === 'stored') return { ...application, result: fromDryRun(subject, stored, answer.object) };

  // The local check runs before the server's refusal is reported, since it names the field without quoting a value.
  let result = applied(subject, stored, await schemaOf(subject), options);
  if (answer?.type === 'refused') {
    const message = `${answer.message}; "kubectl apply --dry-run=server" gives the server's own words`;
    throw invalidManifest(subject.place, { path: [], message });
  }
  for (const repeat of repeats) result = applied(repeat, result, await schemaOf(repeat), options);
  return { ...application, result, unasked: options.dryRun && (read === 'unreadable' ? read : 'no dry run') };
}

/** Where the cluster has no record of the last manifest, the base says which fields this one has dropped. */
function withBaseAsLastApplied(stored: JsonObject | undefined, subject: KnownManifest, { base, options }: Context) {
  const last = base.get(identityOf(subject))?.at(-1);
  if (!stored || !last || hasLastApplied(stored, options)) return { stored, options };
  return { stored: withLastManifest(stored, last, options), options: { ...options, fieldManager: undefined } };
}

/** An object with finalizers stays until its controllers have cleaned up, which is what they are asked to plan. */
async function remove(subject: KnownManifest, { reader, options }: Context): Promise<Target[]> {
  const { resource, ref } = subject;
  const stored = await readWhole(options.below, subject);
  if (!stored) return [];
  const metadata = stored === 'unreadable' ? {} : objectOr(stored.metadata);
  if (stored === 'unreadable' || resource.kind === NAMESPACES.kind || listOr(metadata.finalizers).length === 0) {
    reader.remove(resource, ref);
  } else {
    reader.set(resource, ref, { ...stored, metadata: { deletionTimestamp: options.now.toISOString(), ...metadata } });
  }
  return [targetOf(resource.kind, ref)];
}

async function missingNamespacesOf(subjects: KnownManifest[], reader: KubeReader): Promise<string[]> {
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

async function readWhole(
  reader: KubeReader,
  { resource, ref }: KnownManifest,
): Promise<JsonObject | 'unreadable' | undefined> {
  try {
    const stored = await reader.get({ ...resource, schema: objectSchema, metadataOnly: undefined }, ref);
    return jsonObjectSchema.optional().parse(stored);
  } catch (error) {
    if (isSecretUnreadable(error)) return 'unreadable';
    throw error;
  }
}

function schemaFinder(definitions: Definitions, options: OverlayOptions): (subject: KnownManifest) => Promise<Schema> {
  const installed = new Map<string, Promise<Schema | undefined>>();
  return async ({ apiVersion, kind, resource, place }) => {
    const given = builtInSchema(apiVersion, kind) ?? definitions.schemaOf(resource);
    if (given) return given;

    const key = `${apiVersion} ${kind}`;
    if (!installed.has(key)) installed.set(key, options.installedSchema(resource));
    const schema = await installed.get(key);
    if (schema) return schema;

    const versions = options.known.filter((each) => each.group === resource.group && each.kind === kind);
    // Offline, nothing describes the built-in kinds that only a user's controller reads, so they are taken as written.
    const isBuiltIn = !resource.group.includes('.') || resource.group.endsWith('.k8s.io');
    if (options.isSnapshot && isBuiltIn && versions.map(apiVersionOf).includes(apiVersion))
      return { 'x-kubernetes-preserve-unknown-fields': true };

    const others = new Set(versions.map(apiVersionOf).filter((version) => version !== apiVersion));
    const fix = others.size > 0 ? `use ${[...others].join(' or ')}` : 'install its CRD, or add that to the files';
    throw invalidManifest(place, { path: ['apiVersion'], message: `${kind} is not served in ${apiVersion}; ${fix}` });
  };
}
