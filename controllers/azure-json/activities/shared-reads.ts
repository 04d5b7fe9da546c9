import type { KubeReader } from '../../../engine/clients/kubernetes/reader.js';
import { keyOf } from '../../../engine/rules/kubernetes/ref.js';

export type Getter = Pick<KubeReader, 'get'>;

/**
 * Pools mostly share their Cluster, its identity and the stored secret, so callers that want one object at the same
 * time share a request. Nobody joins one that is already under way: every answer is newer than its question.
 */
export function sharingReads(reader: Getter): Getter {
  const underWay = new Map<string, Promise<unknown>>();
  const queued = new Map<string, Promise<unknown>>();

  function start(key: string, read: () => Promise<unknown>): Promise<unknown> {
    const request = read().finally(() => underWay.delete(key));
    underWay.set(key, request);
    queued.delete(key);
    return request;
  }

  function join(key: string, read: () => Promise<unknown>): Promise<unknown> {
    const waiting = queued.get(key);
    if (waiting) return waiting;
    const current = underWay.get(key);
    if (!current) return start(key, read);
    const next = Promise.allSettled([current]).then(() => start(key, read));
    queued.set(key, next);
    return next;
  }

  return {
    async get(resource, ref) {
      const object = await join(`${resource.kind} ${resource.version} ${keyOf(ref)}`, () => reader.get(resource, ref));
      return object === undefined ? undefined : resource.schema.parse(object);
    },
  };
}
