import { z } from 'zod';

import { Fault } from '../../rules/fault.js';
import { EVENTS, NAMESPACES } from '../../rules/kubernetes/core.js';
import { isDeleting, type KubeObject } from '../../rules/kubernetes/object.js';
import type { ObjectRef } from '../../rules/kubernetes/ref.js';
import { metadataOf, qualifiedName, type Resource } from '../../rules/kubernetes/resource.js';
import type { WatchedNamespaces } from '../../rules/kubernetes/watched-namespaces.js';
import type { ApiConnection, ApiRequest } from './connection.js';
import { type Action, describeAttempt, hasStatus, malformed } from './errors.js';
import { acceptFor, groupPath, isPathSegment, resourcePath } from './paths.js';
import type { KubeReader, ListOptions } from './reader.js';

const PAGE_SIZE = 500;
/** A page is in memory three times over: as bytes, as text and decoded. */
const PAGE_BYTES = 16e6;
/** A page that was too large is asked for again this many times smaller, which nearly fits etcd's largest objects. */
const PAGE_SHRINK_FACTOR = 40;
const LIST_TIMEOUT_MS = 30_000;

const listSchema = z.object({
  metadata: z.object({ resourceVersion: z.string(), continue: z.string().optional() }),
  items: z.array(z.unknown()).nullable(),
});

const discoverySchema = z.object({
  resources: z.array(z.object({ name: z.string(), verbs: z.array(z.string()).nullish() })),
});

/** Reads a live cluster, and has no way to write to it. */
export class LiveReader implements KubeReader {
  /** @param signal Asked before each request. Once what it returns has fired, nothing more is sent. */
  constructor(
    readonly connection: ApiConnection,
    private readonly signal: () => AbortSignal | undefined = () => undefined,
  ) {}

  get watched(): WatchedNamespaces {
    return this.connection.watched;
  }

  async get<T extends KubeObject>(resource: Resource<T>, ref: ObjectRef): Promise<T | undefined> {
    if (!isPathSegment(ref.name) || (resource.namespaced && !isPathSegment(ref.namespace))) return undefined;
    try {
      const answer = await this.send({
        action: { verb: 'get', resource, name: ref.name, namespace: resource.namespaced ? ref.namespace : undefined },
        method: 'GET',
        path: resourcePath(resource, ref),
        accept: acceptFor(resource, 'object'),
      });
      return decode(resource, answer);
    } catch (error) {
      if (await this.#provesAbsence(resource, ref.namespace, error)) return undefined;
      throw error;
    }
  }

  async *pages<T extends KubeObject>(resource: Resource<T>, options: ListOptions = {}): AsyncIterable<T[]> {
    if (options.namespace !== undefined && !isPathSegment(options.namespace)) return;
    for (const namespace of options.namespace === undefined ? this.namespacesOf(resource) : [options.namespace]) {
      try {
        for await (const { items } of this.rawPages(resource, { ...options, namespace })) {
          yield items.map((item) => decode(resource, item));
        }
      } catch (error) {
        if (!(await this.#provesAbsence(resource, namespace, error))) throw error;
      }
    }
  }

  /** Where to list a kind so as to see all of it that is watched. `undefined` stands for the whole cluster. */
  namespacesOf(resource: Resource): readonly (string | undefined)[] {
    return (resource.namespaced ? this.watched.names : undefined) ?? [undefined];
  }

  /**
   * Whether a request was refused because its namespace is deleted. Our Role there goes with the namespace, and one
   * team's departure must not fail every list for the others.
   */
  async isRefusedAsDeleted(namespace: string | undefined, error: unknown): Promise<boolean> {
    if (!this.watched.names || namespace === undefined || !hasStatus(error, 403)) return false;
    return this.get(metadataOf(NAMESPACES), { name: namespace }).then(
      (object) => object === undefined || isDeleting(object),
      () => false,
    );
  }

  /**
   * Pages as the server sent them, with the version that a watch continues from. The server limits a page only by its
   * count, so one that turns out too large is dropped midway and asked for again with fewer objects.
   */
  async *rawPages(resource: Resource, options: ListOptions): AsyncIterable<{ items: unknown[]; version: string }> {
    let token: string | undefined;
    let limit = PAGE_SIZE;
    for (;;) {
      const page = await this.#page(resource, options, limit, token);
      if (page === 'too large') {
        limit = Math.ceil(limit / PAGE_SHRINK_FACTOR);
        continue;
      }
      const { metadata, items } = page.list;
      yield { items: items ?? [], version: metadata.resourceVersion };
      token = metadata.continue;
      if (!token) return;
      // The next page aims at half the limit, which leaves room for larger objects.
      limit = Math.min(PAGE_SIZE, Math.ceil((limit * PAGE_BYTES) / 2 / page.bytes));
    }
  }

  async serves(resource: Resource): Promise<boolean> {
    return (await this.#discover(resource)) !== undefined;
  }

  /** Whether the kind's CRD is being deleted. Discovery then omits `create`, and any account may read discovery. */
  async isBeingUninstalled(resource: Resource): Promise<boolean> {
    return (await this.#discover(resource))?.verbs?.includes('create') === false;
  }

  protected async send(request: ApiRequest): Promise<unknown> {
    const namespace = namespaceAffectedBy(request.action);
    if (namespace !== undefined && !this.watched.has(namespace)) {
      const { message, ...problem } = this.watched.problem(namespace);
      throw new Fault({ ...problem, message: `${describeAttempt(request.action)}: ${message}`, lasting: true });
    }
    return this.connection.send({ signal: this.signal(), ...request });
  }

  async #discover(resource: Resource): Promise<{ verbs?: string[] | null } | undefined> {
    try {
      const answer = await this.send({ action: { verb: 'get', resource }, method: 'GET', path: groupPath(resource) });
      return discoverySchema.parse(answer).resources.find(({ name }) => name === resource.plural);
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  async #page(
    resource: Resource,
    options: ListOptions,
    limit: number,
    token: string | undefined,
  ): Promise<{ list: z.infer<typeof listSchema>; bytes: number } | 'too large'> {
    let bytes = 1;
    // A page of one cannot shrink, and neither can the answer of a server that ignores the limit.
    const fits = (): boolean => bytes <= PAGE_BYTES || limit === 1;
    try {
      const answer = await this.send({
        action: { verb: 'list', resource, namespace: resource.namespaced ? options.namespace : undefined },
        method: 'GET',
        path: resourcePath(resource, { namespace: options.namespace }),
        query: { ...selectorsOf(options), limit: String(limit), continue: token },
        accept: acceptFor(resource, 'list'),
        timeoutMs: LIST_TIMEOUT_MS,
        onData: (soFar) => {
          bytes = soFar;
          return fits();
        },
      });
      return { list: listSchema.parse(answer), bytes };
    } catch (error) {
      if (fits()) throw error;
      return 'too large';
    }
  }

  /** A bare 404 can also come from a proxy, or from a server that is still starting, and then proves nothing. */
  async #provesAbsence(resource: Resource, namespace: string | undefined, error: unknown): Promise<boolean> {
    if (!hasStatus(error, 404)) return resource.namespaced && this.isRefusedAsDeleted(namespace, error);
    if (error.isObjectMissing) return true;
    if (!resource.group || resource.group.endsWith('.k8s.io') || (await this.serves(resource))) {
      const message = `the API server answered 404 for ${resource.plural}, which it should serve`;
      throw new Fault({
        reason: 'KubernetesError',
        message,
        fix: 'Check the server address, and any proxy before it.',
      });
    }
    return true;
  }
}

/** The namespace that has to be watched for a request to be sent, if there is one. */
function namespaceAffectedBy({ verb, resource, namespace, name }: Action): string | undefined {
  // The Events of cluster-scoped objects go to `default`.
  if (qualifiedName(resource) === EVENTS.plural && namespace === 'default') return undefined;
  return qualifiedName(resource) === NAMESPACES.plural && verb !== 'get' ? name : namespace;
}

export function selectorsOf({ name, labelSelector }: ListOptions): Record<string, string | undefined> {
  const fieldSelector = name === undefined ? undefined : `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
  return { fieldSelector, labelSelector };
}

export function decode<T extends KubeObject>(resource: Resource<T>, raw: unknown): T {
  const result = resource.schema.safeParse(raw);
  if (!result.success) throw malformed(resource, result.error);
  return result.data;
}
