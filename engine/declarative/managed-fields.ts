import { compact, isObject, type Json, ownValue, sameJson } from '../rules/json.js';
import { jsonObjectSchema, type KubeObject } from '../rules/kubernetes/object.js';

// The server fills in defaults and rewrites values, such as 0.5 CPUs to 500m, so a stored child never equals its
// manifest. Its managedFields tell more: a field that another writer changes or removes stops being ours.

/** The part of a stored object whose fields this manager applied and still owns. */
export function ownedPart(object: KubeObject, manager: string): Json {
  const entry = object.metadata.managedFields?.find(
    (each) => each.manager === manager && each.operation === 'Apply' && each.subresource === undefined,
  );
  return isObject(entry?.fieldsV1) ? extract(jsonObjectSchema.parse(object), entry.fieldsV1) : {};
}

/** Whether every field of a manifest is still owned. An empty value needs no owner, since the server may drop it. */
export function isStillOwned(wanted: Json, owned: Json | undefined): boolean {
  if (Array.isArray(wanted))
    return wanted.every((item, index) => isStillOwned(item, Array.isArray(owned) ? owned[index] : undefined));
  if (!isObject(wanted)) return owned !== undefined || !wanted;
  return Object.entries(wanted).every(([key, value]) =>
    isStillOwned(value, isObject(owned) ? ownValue(owned, key) : undefined),
  );
}

/** In a set of fields, `f:` names a field, `k:` a list's item by its key fields, and `v:` an item by its value. */
function extract(value: Json, fields: Json | undefined): Json {
  const members = isObject(fields) ? Object.entries(fields).filter(([name]) => name !== '.') : [];
  if (members.length === 0) return value;
  if (Array.isArray(value)) {
    return value.flatMap((item) => {
      const member = members.find(([name]) => namesItem(name, item));
      return member ? [extract(item, member[1])] : [];
    });
  }
  if (!isObject(value)) return value;
  return compact(
    Object.fromEntries(
      members.map(([name, inner]) => {
        const field = ownValue(value, name.slice(2));
        return [name.slice(2), field === undefined ? undefined : extract(field, inner)];
      }),
    ),
  );
}

function namesItem(name: string, item: Json): boolean {
  const key: unknown = JSON.parse(name.slice(2));
  if (name.startsWith('v:')) return sameJson(key, item);
  return isObject(key) && isObject(item) && Object.entries(key).every(([field, value]) => sameJson(value, item[field]));
}
