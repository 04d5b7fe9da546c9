import type { KubeObject } from './kubernetes/object.js';
import { keyOf } from './kubernetes/ref.js';
import { compareText } from './text.js';

/** `Map.groupBy`, which Node 20 lacks. Groups and their members keep the order of `items`. */
export function groupBy<T>(items: Iterable<T>, groupOf: (item: T) => string): Map<string, [T, ...T[]]> {
  return indexBy(items, (item) => [groupOf(item)]);
}

/** Files each item under every key that `keysOf` gives it, in the order given. */
export function indexBy<T>(items: Iterable<T>, keysOf: (item: T) => Iterable<string>): Map<string, [T, ...T[]]> {
  const index = new Map<string, [T, ...T[]]>();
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
