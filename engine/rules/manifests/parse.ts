import { isObject, type Json, type JsonObject } from '../../../util/json.js';
import { jsonSchema } from '../kubernetes/object.js';
import { LIMITS } from './limits.js';
import { invalidManifest, type Place } from './place.js';
import { yamlDocuments } from './yaml.js';

export interface SourceFile {
  name: string;
  bytes: Uint8Array;
}

/** One object as a file has it. Nothing but its type has been checked. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  body: JsonObject;
  place: Place;
}

const TYPE_FIELDS = { apiVersion: /^(?:[a-z\d.-]{1,253}\/)?[a-z\d-]{1,63}$/, kind: /^[A-Za-z][A-Za-z\d-]{0,62}$/ };

/** The objects in some files, in order, with Lists opened and empty documents dropped. */
export function parseManifests(files: readonly SourceFile[]): Manifest[] {
  const budget = { bytes: LIMITS.aliasBytes };
  return files.flatMap(({ name, bytes }) => {
    budget.bytes += bytes.length;
    return yamlDocuments(name, bytes, budget).flatMap(({ value = null, place }) =>
      value === null ? [] : manifestsIn(jsonSchema.parse(value), place),
    );
  });
}

function manifestsIn(body: Json, place: Place): Manifest[] {
  if (!isObject(body)) {
    const hint = Array.isArray(body) ? 'separate objects with ---, or put them in a List' : 'it has no fields';
    throw invalidManifest(place, { path: [], message: `this is not a Kubernetes object: ${hint}` });
  }
  const apiVersion = textAt(body, 'apiVersion', place);
  const kind = textAt(body, 'kind', place);
  if (kind !== 'List' && !Array.isArray(body.items)) return [{ apiVersion, kind, body, place }];

  const items = body.items ?? [];
  if (!Array.isArray(items)) throw invalidManifest(place, { path: ['items'], message: 'must be a list' });
  // The items of a typed list, as the API server sends it, do not repeat their type.
  const implied: JsonObject = kind === 'List' ? {} : { apiVersion, kind: kind.replace(/List$/, '') };
  return items.flatMap((item, index) =>
    manifestsIn(isObject(item) ? { ...implied, ...item } : item, {
      ...place,
      item: [...(place.item ?? []), 'items', index],
    }),
  );
}

function textAt(body: JsonObject, field: keyof typeof TYPE_FIELDS, place: Place): string {
  const value = body[field] ?? '';
  if (typeof value === 'string' && TYPE_FIELDS[field].test(value)) return value;
  throw invalidManifest(place, { path: [field], message: value === '' ? 'is required' : 'is not a valid name' });
}
