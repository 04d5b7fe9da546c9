import type http from 'node:http';
import type https from 'node:https';

import type { KubeConfig } from '@kubernetes/client-node/dist/config.js';

import { Fault } from '../../rules/engine/fault.js';
import { isObject } from '../../rules/json.js';
import { asNoAnswer, exchange, type HttpRequest, keepAliveAgent, openStream, readResponse } from '../http.js';
import { type Action, ApiError, unreachable } from './errors.js';

export interface ApiRequest {
  action: Action;
  method: string;
  path: string;
  query?: Record<string, string | undefined>;
  accept?: string;
  contentType?: string;
  body?: unknown;
  signal?: AbortSignal;
  /** @default 10_000 */
  timeoutMs?: number;
}

/** The library reads certificate files and builds an agent whenever it is asked for credentials. */
const CREDENTIALS_REUSED_MS = 1000;

/**
 * Requests to one API server. The client library supplies the credentials; we hold the connections, because it
 * would shake hands anew for every request, sets no deadline, and drops fields that its models do not know.
 */
export class ApiConnection {
  readonly server: string;
  readonly #config: KubeConfig;
  readonly #pool: http.Agent;
  #recent: { credentials: Promise<https.RequestOptions>; askedAt: number } | undefined;

  constructor(config: KubeConfig) {
    this.#config = config;
    this.server = config.getCurrentCluster()?.server.replace(/\/+$/, '') ?? '';
    this.#pool = keepAliveAgent(new URL(this.server));
  }

  /** The namespace of the kubeconfig's context, which commands use when given none. */
  get defaultNamespace(): string {
    return this.#config.getContextObject(this.#config.getCurrentContext())?.namespace ?? 'default';
  }

  /** Returns the decoded answer. Throws only Faults. */
  async send(request: ApiRequest): Promise<unknown> {
    const options = await this.#options(request, this.#pool);
    const response = await this.#answerTo(exchange(this.#url(request), options));
    if (response.status >= 300) throw new ApiError(request.action, response);
    try {
      return JSON.parse(response.text);
    } catch {
      throw new Fault({ reason: 'KubernetesError', message: `the answer from ${this.server} is not JSON` });
    }
  }

  /** Opens a streamed answer on a connection of its own, so that a watch never holds one of the pool's. */
  async stream(request: ApiRequest): Promise<http.IncomingMessage> {
    const options = await this.#options(request, false);
    const response = await this.#answerTo(openStream(this.#url(request), options));
    if (response.statusCode === 200) return response;
    throw new ApiError(request.action, await this.#answerTo(readResponse(response)));
  }

  close(): void {
    this.#pool.destroy();
  }

  #url({ path, query = {} }: ApiRequest): URL {
    const url = new URL(this.server + path);
    for (const [key, value] of Object.entries(query)) if (value) url.searchParams.set(key, value);
    return url;
  }

  async #options(request: ApiRequest, agent: http.Agent | false): Promise<HttpRequest> {
    const { agent: proxyAgent, headers, ...tls } = await this.#credentials();
    const hasBody = request.body !== undefined;
    return {
      agent: this.#config.getCurrentCluster()?.proxyUrl ? proxyAgent : agent,
      method: request.method,
      headers: {
        accept: request.accept ?? 'application/json',
        'user-agent': 'evenkeel',
        ...(isObject(headers) && headers),
        ...(hasBody && { 'content-type': request.contentType ?? 'application/json' }),
      },
      body: hasBody ? JSON.stringify(request.body) : undefined,
      signal: request.signal,
      timeoutMs: request.timeoutMs ?? 10_000,
      ...tls,
    };
  }

  #credentials(): Promise<https.RequestOptions> {
    const now = performance.now();
    if (!this.#recent || now - this.#recent.askedAt > CREDENTIALS_REUSED_MS) {
      this.#recent = { credentials: this.#askForCredentials(), askedAt: now };
    }
    return this.#recent.credentials;
  }

  /** This is when the library picks up a rotated token. */
  async #askForCredentials(): Promise<https.RequestOptions> {
    const options: https.RequestOptions = {};
    try {
      await this.#config.applyToHTTPSOptions(options);
    } catch (error) {
      const file = isObject(error) && typeof error.path === 'string' ? error.path : undefined;
      throw new Fault({
        reason: 'InvalidKubeconfig',
        message: `cannot get credentials for ${this.server}: ${file ? `cannot read ${file}` : 'the kubeconfig gives none that work'}`,
        fix: 'Check that kubectl works with the same kubeconfig.',
      });
    }
    return options;
  }

  async #answerTo<T>(pending: Promise<T>): Promise<T> {
    try {
      return await pending;
    } catch (error) {
      throw unreachable(this.server, asNoAnswer(error));
    }
  }
}
