import { isObject, type Json, type JsonObject, ownValue, sameJson } from '../../util/json.js';
import { jsonObjectSchema, type KubeObject } from '../rules/kubernetes/object.js';

// The server fills in defaults and rewrites values, such as 0.5 CPUs to 500m, so a stored child never equals its
// manifest. Its managedFields tell more: a field that another writer changes or removes stops being ours.

/** The part of a stored object whose fields this manager applied and still owns. */
export function ownedPart(object: KubeObject, manager: string): Json {
  const fields = fieldsOf(object, manager);
  return fields === undefined ? {} : extract(jsonObjectSchema.parse(object), fields);
}

/** Whether this manager still owns every field of the manifest that it applied. */
export function ownsAll(object: KubeObject, manager: string, manifest: Json): boolean {
  return owns(manifest, jsonObjectSchema.parse(object), fieldsOf(object, manager));
}

function fieldsOf({ metadata }: KubeObject, manager: string): Json | undefined {
  const isOurs = (entry: JsonObject): boolean =>
    entry.manager === manager && entry.operation === 'Apply' && entry.subresource === undefined;
  return metadata.managedFields?.find(isOurs)?.fieldsV1;
}

/** In a set of fields, `f:` names a field, `k:` a list's item by its key fields, and `v:` an item by its value. */
function membersOf(fields: Json | undefined): [name: string, fields: Json][] {
  return isObject(fields) ? Object.entries(fields).filter(([name]) => name !== '.') : [];
}

function owns(wanted: Json, live: Json | undefined, fields: Json | undefined): boolean {
  if (wanted === null) return true;
  if (typeof wanted !== 'object') return fields !== undefined;
  // The server records no owner for some empty lists. Whoever fills one has still changed it.
  if (Object.keys(wanted).length === 0) return fields !== undefined || Object.keys(live ?? {}).length === 0;

  const members = membersOf(fields);
  // A list or a map that is owned as a whole has no members. Neither has a map whose every entry was taken from us.
  if (fields !== undefined && members.length === 0) return Array.isArray(wanted) || contains(live, wanted);
  if (!Array.isArray(wanted)) {
    return Object.entries(wanted).every(([key, value]) => owns(value, fieldOf(live, key), fieldOf(fields, `f:${key}`)));
  }
  return wanted.every((item) => {
    const [name, inner] = members.find(([each]) => namesItem(each, item)) ?? [];
    if (name === undefined) return false;
    return (
      !isObject(item) || owns(item, Array.isArray(live) ? live.find((each) => namesItem(name, each)) : undefined, inner)
    );
  });
}

/** The server may leave out an empty value, and add others. */
function contains(live: Json | undefined, wanted: Json): boolean {
  if (wanted === null || typeof wanted !== 'object') return live === wanted || (live === undefined && !wanted);
  if (Array.isArray(wanted))
    return wanted.every((item, index) => contains(Array.isArray(live) ? live[index] : undefined, item));
  return Object.entries(wanted).every(([key, value]) => contains(fieldOf(live, key), value));
}

function extract(value: Json, fields: Json): Json {
  const members = membersOf(fields);
  if (members.length === 0) return value;
  if (Array.isArray(value)) {
    return value.flatMap((item) => {
      const member = members.find(([name]) => namesItem(name, item));
      return member ? [extract(item, member[1])] : [];
    });
  }
  const entries = members.flatMap(([name, inner]): [string, Json][] => {
    const field = fieldOf(value, name.slice(2));
    return field === undefined ? [] : [[name.slice(2), extract(field, inner)]];
  });
  return Object.fromEntries(entries);
}

/** A manifest may leave out a key field that has a default, such as a port's protocol. */
function namesItem(name: string, item: Json): boolean {
  const key: unknown = name.startsWith('f:') ? undefined : JSON.parse(name.slice(2));
  if (name.startsWith('v:')) return sameJson(key, item);
  return (
    isObject(key) &&
    isObject(item) &&
    Object.entries(key).every(([field, value]) => sameJson(value, item[field] ?? value))
  );
}

function fieldOf(value: Json | undefined, key: string): Json | undefined {
  return isObject(value) ? ownValue(value, key) : undefined;
}
