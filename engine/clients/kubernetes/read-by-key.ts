import pMap from 'p-map';

import { distinct } from '../../../util/collections.js';
import type { KubeObject } from '../../rules/kubernetes/object.js';
import { keyOf, parseKey } from '../../rules/kubernetes/ref.js';
import type { Resource } from '../../rules/kubernetes/resource.js';
import type { KubeReader } from './reader.js';

const CONCURRENCY = 32;

/** Past this many objects, one list of their kind is cheaper than a request for each. */
export const MOST_SINGLE_READS = 50;

/** The objects that exist among these `namespace/name` keys. */
export function readByKey<T extends KubeObject>(
  reader: KubeReader,
  resource: Resource<T>,
  keys: readonly string[],
): Promise<T[]> {
  if (keys.length <= MOST_SINGLE_READS) return getEach(reader, resource, keys);
  const wanted = new Set(keys);
  return listNear(reader, resource, keys, ({ metadata }) => wanted.has(keyOf(metadata)));
}

export async function getEach<T extends KubeObject>(
  reader: KubeReader,
  resource: Resource<T>,
  keys: readonly string[],
): Promise<T[]> {
  const objects = await pMap(keys, (key) => reader.get(resource, parseKey(key)), { concurrency: CONCURRENCY });
  return objects.filter((object) => object !== undefined);
}

/** Lists the namespace of these keys, or the cluster if they span several, and keeps only what is wanted. */
export async function listNear<T extends KubeObject>(
  reader: KubeReader,
  resource: Resource<T>,
  keys: readonly string[],
  isWanted: (object: T) => boolean,
): Promise<T[]> {
  const [namespace, ...others] = namespacesOf(keys);
  const objects: T[] = [];
  for await (const page of reader.pages(resource, others.length === 0 ? { namespace } : {})) {
    objects.push(...page.filter(isWanted));
  }
  return objects;
}

export function namespacesOf(keys: readonly string[]): string[] {
  return distinct(keys.map((key) => parseKey(key).namespace ?? ''));
}
