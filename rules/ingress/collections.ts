import type { Json, JsonObject } from '../json.js';
import type { KubeObject } from '../kubernetes/object.js';
import { keyOf } from '../kubernetes/ref.js';
import { compareText } from '../text.js';

/** Files each item under every key that `keysOf` gives it, in the order given. */
export function indexBy<T>(items: Iterable<T>, keysOf: (item: T) => Iterable<string>): Map<string, T[]> {
  const index = new Map<string, T[]>();
  for (const item of items) {
    for (const key of new Set(keysOf(item))) {
      const filed = index.get(key);
      if (filed) filed.push(item);
      else index.set(key, [item]);
    }
  }
  return index;
}

export function byKey<T extends KubeObject>(objects: readonly T[]): Map<string, T> {
  return new Map(objects.map((object) => [keyOf(object.metadata), object]));
}

export function distinct<T>(items: Iterable<T>): T[] {
  return [...new Set(items)];
}

/** How every tie is broken: by age, then by name. A manifest that is not applied yet is the youngest. */
export function oldestFirst({ metadata: left }: KubeObject, { metadata: right }: KubeObject): number {
  return (
    compareText(left.creationTimestamp ?? '~', right.creationTimestamp ?? '~') || compareText(keyOf(left), keyOf(right))
  );
}

export type Fields = Record<string, Json | undefined>;

/** Leaves out the fields that are not set. */
export function compact(fields: Fields): JsonObject {
  return Object.fromEntries(Object.entries(fields).filter((field): field is [string, Json] => field[1] !== undefined));
}

export function unlessEmpty<T extends Json[] | JsonObject | string>(value: T | null | undefined): T | undefined {
  return value && Object.keys(value).length > 0 ? value : undefined;
}
