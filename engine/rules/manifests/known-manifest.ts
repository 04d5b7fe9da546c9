import { objectOr } from '../../../util/json.js';
import { isDnsLabel, isDnsSubdomain } from '../kubernetes/names.js';
import { groupOf } from '../kubernetes/object.js';
import { describeTarget, type ObjectRef, targetOf } from '../kubernetes/ref.js';
import { apiVersionOf, type Resource } from '../kubernetes/resource.js';
import type { Manifest } from './parse.js';
import { invalidManifest } from './place.js';

/** A manifest of a kind that some controller reads, with the name that it would be stored under. */
export interface KnownManifest extends Manifest {
  resource: Resource;
  ref: ObjectRef;
}

/** A known kind in one of these groups is a typo or a removed API, and never another project's kind of that name. */
const MISTAKEN_GROUPS = ['', 'extensions'];

/** Gives `undefined` for an unrelated kind, which is not checked any further. */
export function identify(
  manifest: Manifest,
  known: readonly Resource[],
  defaultNamespace: string,
): KnownManifest | undefined {
  const resource = resourceOf(manifest, known);
  if (!resource) return undefined;

  const { name = null, namespace = null } = objectOr(manifest.body.metadata);
  const refuse = (field: string, value: unknown, place = manifest.place): Error => {
    const cause = typeof value === 'string' ? 'is not a valid name' : 'must be text; put it in quotes';
    return invalidManifest(place, { path: ['metadata', field], message: value === null ? 'is required' : cause });
  };
  const isValidName = resource.kind === 'Namespace' ? isDnsLabel : isDnsSubdomain;
  if (typeof name !== 'string' || !isValidName(name)) throw refuse('name', name);

  const named = (ref: ObjectRef): KnownManifest => {
    const place = { ...manifest.place, object: describeTarget(targetOf(resource.kind, ref)) };
    return { ...manifest, resource, ref, place };
  };
  if (!resource.namespaced) return named({ name });
  if (namespace === null || namespace === '') return named({ name, namespace: defaultNamespace });
  if (typeof namespace === 'string' && isDnsLabel(namespace)) return named({ name, namespace });
  throw refuse('namespace', namespace, named({ name }).place);
}

function resourceOf({ apiVersion, kind, place }: Manifest, known: readonly Resource[]): Resource | undefined {
  const group = groupOf(apiVersion);
  const versions = known.filter((resource) => resource.group === group && resource.kind === kind);
  const exact = versions.find((resource) => apiVersionOf(resource) === apiVersion);
  if (exact) return exact;
  if (versions[0]) return { ...versions[0], version: apiVersion.slice(apiVersion.indexOf('/') + 1) };

  // Passing over a near miss would report "no changes" for a manifest that kubectl refuses.
  const meant = known.find(
    (resource) =>
      resource.kind.toLowerCase() === kind.toLowerCase() && [resource.group, ...MISTAKEN_GROUPS].includes(group),
  );
  if (!meant) return undefined;
  const [field, wanted] = meant.kind === kind ? ['apiVersion', apiVersionOf(meant)] : ['kind', meant.kind];
  throw invalidManifest(place, { path: [field], message: `${apiVersion} has no kind ${kind}; use ${wanted}` });
}
