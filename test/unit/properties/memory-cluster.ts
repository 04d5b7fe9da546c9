import { KubeClient } from '../../../engine/clients/kubernetes/client.js';
import type { ApiRequest } from '../../../engine/clients/kubernetes/connection.js';
import { ApiError } from '../../../engine/clients/kubernetes/errors.js';
import { EVERY_NAMESPACE } from '../../../engine/rules/kubernetes/watched-namespaces.js';
import type { Manifest } from '../../../sandbox/admin-client.js';
import { keyOf } from '../../chaos/manifests.js';
import type { Random } from '../../chaos/random.js';

/** A stand-in for the API server behind the product's own client: it stores objects, and nothing happens meanwhile. */
export class MemoryCluster {
  readonly client = new KubeClient(
    { watched: EVERY_NAMESPACE, send: async (request) => this.#answer(request) },
    () => undefined,
  );
  /** Shuffles every list, the same way each time it is asked for. */
  order: Random | undefined;
  readonly #objects = new Map<string, Manifest>();
  #published = new Map<string, Manifest>();
  #versions = 0;

  /** Applies the manifests, and deletes what was among the last ones and is not among these. */
  publish(manifests: Map<string, Manifest>) {
    for (const key of this.#published.keys()) if (!manifests.has(key)) this.#delete(key);
    for (const [key, manifest] of manifests) {
      const held = this.#objects.get(key);
      const kept = held?.metadata.deletionTimestamp ? undefined : held;
      const ownerReferences = manifest.metadata.ownerReferences?.map((owner) => ({ ...owner, uid: owner.name }));
      const metadata = { uid: `uid-${this.#versions}`, ...kept?.metadata, ...manifest.metadata, ownerReferences };
      this.#store({ ...manifest, metadata: { ...metadata, generation: this.#versions }, status: kept?.status });
    }
    this.#published = manifests;
  }

  #store(object: Manifest) {
    const metadata = { uid: `uid-${this.#versions}`, ...object.metadata, resourceVersion: String(++this.#versions) };
    const stored = JSON.parse(JSON.stringify({ ...object, metadata }));
    if (metadata.deletionTimestamp && !metadata.finalizers?.length) this.#objects.delete(keyOf(object));
    else this.#objects.set(keyOf(object), stored);
    return stored;
  }

  #delete(key: string) {
    return this.#store(merged(this.#objects.get(key), { metadata: { deletionTimestamp: '2030-01-01T00:00:00Z' } }));
  }

  #answer(request: ApiRequest) {
    const { action, path, body } = request;
    if (path.length > 1000) throw new ApiError(action, { status: 414, headers: {}, text: '' });
    const { verb, resource, namespace, name } = action;
    if (verb === 'get' && name === undefined) return { resources: [{ name: resource.plural }] };
    if (verb === 'list') return { metadata: { resourceVersion: '1' }, items: this.#list(request) };
    if (verb === 'create' || verb === 'update') return this.#store(body);
    const key = keyOf({ kind: resource.kind, metadata: { namespace, name } });
    const held = this.#objects.get(key);
    if (!held) throw new ApiError(action, { status: 404, headers: {}, text: JSON.stringify({ details: { name } }) });
    if (verb === 'delete') return this.#delete(key);
    if (request.contentType?.includes('strategic')) {
      const { finalizers = [], '$deleteFromPrimitiveList/finalizers': removed = [] } = body.metadata;
      const kept = (held.metadata.finalizers ?? []).filter((each) => ![...finalizers, ...removed].includes(each));
      return this.#store(merged(held, { metadata: { finalizers: [...kept, ...finalizers] } }));
    }
    return verb === 'patch' ? this.#store(merged(held, body)) : held;
  }

  #list({ action, path, query: { fieldSelector, labelSelector } = {} }: ApiRequest) {
    const namespace = /\/namespaces\/([^/]+)\//.exec(path)?.[1];
    const [label, value] = labelSelector?.split('=') ?? [];
    const items = [...this.#objects.values()].filter(
      ({ kind, metadata }) =>
        kind === action.resource.kind &&
        (!namespace || metadata.namespace === namespace) &&
        (!fieldSelector || fieldSelector === `metadata.name=${metadata.name}`) &&
        (!label || metadata.labels?.[label] === value),
    );
    return this.order?.fork(path).some(items, items.length, items.length) ?? items;
  }
}

function merged(target, patch) {
  if (typeof patch !== 'object' || Array.isArray(patch)) return patch;
  const result = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (value !== undefined) result[key] = merged(result[key], value);
  }
  return result;
}
