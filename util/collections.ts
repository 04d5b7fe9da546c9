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

export function distinct<T>(items: Iterable<T>): T[] {
  return [...new Set(items)];
}
