import { isObject, type Json, type JsonObject, listOr, objectOr, ownValue, sameJson } from '../../../util/json.js';
import { fieldSchema, type Schema } from './schema.js';

/**
 * kubectl's three-way merge: what the manifest has is set, what only the `last` one had is removed, as is a null,
 * and all else stays. Lists are replaced whole, unless the schema says to merge them.
 */
export function mergeThreeWay(
  last: Json | undefined,
  manifest: JsonObject,
  live: Json | undefined,
  schema?: Schema,
): JsonObject {
  const [before, current] = [objectOr(last), objectOr(live)];
  const kept = Object.entries(current).filter(
    ([key]) => ownValue(manifest, key) === undefined && ownValue(before, key) === undefined,
  );
  const set = Object.entries(manifest).flatMap(([key, value]): [string, Json][] => {
    const [was, is, field] = [ownValue(before, key), ownValue(current, key), fieldSchema(schema, key)];
    if (value === null) return [];
    if (isObject(value)) return [[key, mergeThreeWay(was, value, is, field)]];
    const isMerged = Array.isArray(value) && field?.['x-kubernetes-patch-strategy'] === 'merge';
    return [[key, isMerged ? mergeLists(listOr(was), value, listOr(is), field) : value]];
  });
  return Object.fromEntries([...kept, ...set]);
}

function mergeLists(last: Json[], manifest: Json[], live: Json[], schema: Schema): Json[] {
  const key = schema['x-kubernetes-patch-merge-key'];
  const identity = (item: Json): Json | undefined => (key === undefined ? item : ownValue(objectOr(item), key));
  // A Service may have one port number twice, for TCP and UDP, and those are paired in order.
  const withSameKey = (list: Json[], item: Json): Json[] =>
    list.filter((other) => sameJson(identity(other), identity(item)));

  const set = manifest.map((item) => {
    if (!isObject(item)) return item;
    const nth = withSameKey(manifest, item).indexOf(item);
    return mergeThreeWay(withSameKey(last, item)[nth], item, withSameKey(live, item)[nth], schema.items);
  });
  return [...set, ...live.filter((item) => withSameKey(manifest, item).length + withSameKey(last, item).length === 0)];
}

/**
 * What server-side apply removes: each field that a manager alone owns and that its manifest no longer has.
 * `owned` and `others` are `fieldsV1` trees. An item of a list is not looked into.
 */
export function withoutDropped(
  live: JsonObject,
  manifest: Json | undefined,
  owned: Json[],
  others: Json[],
): JsonObject {
  const entries = Object.entries(live).flatMap(([key, value]): [string, Json][] => {
    const below = (trees: Json[]): Json[] => trees.flatMap((tree) => ownValue(objectOr(tree), `f:${key}`) ?? []);
    const [ours, theirs, wanted] = [below(owned), below(others), ownValue(objectOr(manifest), key)];
    const members = ours.flatMap((tree) => Object.keys(objectOr(tree))).filter((member) => member !== '.');
    if (ours.length === 0) return [[key, value]];
    if (wanted === undefined && theirs.length === 0) return [];
    if (members.length === 0) return [[key, value]];

    const rest = isObject(value)
      ? withoutDropped(value, wanted, ours, theirs)
      : listOr(value).filter((item) => !members.some((member) => namesItem(member, item)));
    return Object.keys(rest).length > 0 ? [[key, rest]] : [];
  });
  return Object.fromEntries(entries);
}

/** A member is `v:<the item>` or `k:<its key fields>`, in JSON. */
function namesItem(member: string, item: Json): boolean {
  if (!/^[kv]:/.test(member)) return false;
  const named: unknown = JSON.parse(member.slice(2));
  if (!isObject(named)) return sameJson(named, item);
  return Object.entries(named).every(([key, value]) => sameJson(value, ownValue(objectOr(item), key)));
}
