import type http from 'node:http';

import { z } from 'zod';

import { exchange, keepAliveAgent } from '../engine/clients/http.js';
import type { Credentials } from './kubeconfig.js';
import { waitFor } from './wait.js';

export const manifestSchema = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({ name: z.string().optional(), namespace: z.string().optional() }),
});

export type Manifest = z.infer<typeof manifestSchema>;

/** An object, or `Kind/name` or `Kind/namespace/name` in the version that the server prefers. */
export type Target = Manifest | string;

export interface ListOptions {
  /** @default all namespaces */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
}

const discoverySchema = z.object({
  items: z.array(
    z.object({
      metadata: z.object({ name: z.string().optional() }),
      versions: z.array(
        z.object({
          version: z.string(),
          resources: z
            .array(z.object({ resource: z.string(), scope: z.string(), responseKind: z.object({ kind: z.string() }) }))
            .default([]),
        }),
      ),
    }),
  ),
});

export class RequestRefused extends Error {
  override name = 'RequestRefused';

  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Reads and writes fixtures of any kind as plain objects. It shares no logic with the client under test. */
export class AdminClient {
  readonly #credentials: Credentials;
  readonly #agent: http.Agent;
  #resources: Resource[] = [];

  constructor(credentials: Credentials) {
    this.#credentials = credentials;
    this.#agent = keepAliveAgent(new URL(credentials.server));
  }

  async create(object: Manifest): Promise<Manifest> {
    const collection = await this.#path({ ...object, metadata: { namespace: object.metadata.namespace } });
    return manifestSchema.parse(await this.request('POST', collection, object));
  }

  /** Server-side apply, forced: creates the object, or drops the fields that `fieldManager` no longer lists. */
  async apply(object: Manifest, fieldManager = 'sandbox'): Promise<Manifest> {
    const path = `${await this.#path(object)}?force=true&fieldManager=${fieldManager}`;
    const headers = { 'content-type': 'application/apply-patch+yaml' };
    return manifestSchema.parse(await this.request('PATCH', path, object, headers));
  }

  /** Gives `undefined` for a missing object. */
  async get(target: Target): Promise<Manifest | undefined> {
    return manifestSchema.optional().parse(await this.request('GET', await this.#path(target)).catch(ignoreMissing));
  }

  async list(kind: string, { namespace, ...selectors }: ListOptions = {}): Promise<Manifest[]> {
    const resource = await this.#resource(kind);
    const answer = await this.request(
      'GET',
      `${pathOf(resource, namespace)}?${new URLSearchParams(selectors).toString()}`,
    );
    const { items } = z.object({ items: z.array(z.looseObject({})) }).parse(answer);
    return items.map((item) => manifestSchema.parse({ apiVersion: resource.apiVersion, kind, ...item }));
  }

  /** A merge patch, where `null` removes a key, or a JSON Patch if given an array. */
  async patch(target: Target, patch: object, subresource?: string): Promise<Manifest> {
    const path = (await this.#path(target)) + (subresource ? `/${subresource}` : '');
    const headers = { 'content-type': `application/${Array.isArray(patch) ? 'json' : 'merge'}-patch+json` };
    return manifestSchema.parse(await this.request('PATCH', path, patch, headers));
  }

  /** Merges fields into the object's status. */
  status(target: Target, status: object): Promise<Manifest> {
    return this.patch(target, { status }, 'status');
  }

  /** Asks for the deletion and does not wait for it. A missing object is no error. */
  async delete(target: Target, options: { propagationPolicy?: string } = {}): Promise<void> {
    await this.request('DELETE', await this.#path(target), options).catch(ignoreMissing);
  }

  /** Any other request. Throws {@link RequestRefused} unless it succeeds. */
  async request(method: string, path: string, body?: object, headers: http.OutgoingHttpHeaders = {}): Promise<unknown> {
    const { server, ca, token } = this.#credentials;
    const { status, text } = await exchange(new URL(server + path), {
      method,
      ca,
      agent: this.#agent,
      headers: {
        authorization: `Bearer ${token}`,
        'content-type': 'application/json',
        'user-agent': 'sandbox',
        ...headers,
      },
      body: body && JSON.stringify(body),
      timeoutMs: 60_000,
    });
    if (status >= 300) throw new RequestRefused(status, `${method} ${path} answered ${status}: ${text}`);
    return JSON.parse(text);
  }

  /** Waits until the server's discovery lists a kind, as it does shortly after its CRD is created. */
  async waitForKind(kind: string, apiVersion?: string): Promise<void> {
    await waitFor(kind, async () => {
      this.#resources = [];
      await this.#resource(kind, apiVersion);
    });
  }

  close(): void {
    this.#agent.destroy();
  }

  async #path(target: Target): Promise<string> {
    if (typeof target === 'string') {
      const [kind = '', ...key] = target.split('/');
      const resource = await this.#resource(kind);
      if (key.length !== (resource.namespaced ? 2 : 1)) {
        throw new Error(`expected ${kind}/${resource.namespaced ? 'namespace/' : ''}name, but got ${target}`);
      }
      return pathOf(resource, key.at(-2), key.at(-1));
    }
    const { namespace = 'default', name } = target.metadata;
    return pathOf(await this.#resource(target.kind, target.apiVersion), namespace, name);
  }

  async #resource(kind: string, apiVersion?: string): Promise<Resource> {
    const matches = (resource: Resource): boolean =>
      resource.kind === kind && (apiVersion === undefined || resource.apiVersion === apiVersion);
    const found = this.#resources.find(matches) ?? (this.#resources = await this.#discover()).find(matches);
    if (!found) throw new Error(`the API server does not serve ${kind}${apiVersion ? ` in ${apiVersion}` : ''}`);
    return found;
  }

  /** The core group comes first, and each group's preferred version before its others. */
  async #discover(): Promise<Resource[]> {
    const accept = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';
    const answers = await Promise.all(
      ['/api', '/apis'].map((path) => this.request('GET', path, undefined, { accept })),
    );
    return answers
      .flatMap((answer) => discoverySchema.parse(answer).items)
      .flatMap(({ metadata: { name: group }, versions }) =>
        versions.flatMap(({ version, resources }) =>
          resources.map(({ resource, scope, responseKind }) => ({
            apiVersion: group ? `${group}/${version}` : version,
            kind: responseKind.kind,
            plural: resource,
            namespaced: scope === 'Namespaced',
          })),
        ),
      );
  }
}

function pathOf({ apiVersion, plural, namespaced }: Resource, namespace?: string, name?: string): string {
  const root = apiVersion.includes('/') ? '/apis' : '/api';
  const scope = namespaced && namespace ? `/namespaces/${namespace}` : '';
  return `${root}/${apiVersion}${scope}/${plural}${name ? `/${name}` : ''}`;
}

function ignoreMissing(error: unknown): undefined {
  if (error instanceof RequestRefused && error.status === 404) return undefined;
  throw error;
}
