import type http from 'node:http';

import { wait } from '../../../util/wait.js';
import { Fault } from '../../rules/fault.js';
import { EVERY_NAMESPACE } from '../../rules/kubernetes/watched-namespaces.js';
import { asNoAnswer, exchange, type HttpRequest, type HttpResponse, openStream, readResponse } from '../http.js';
import { parseProxy, proxyFor } from '../proxy.js';
import { agentFor, type Transport } from './agent.js';
import { areSame, type Credentials, CredentialSource, impersonationHeaders } from './credentials.js';
import { type Action, ApiError, unreachable } from './errors.js';
import type { KubeConfig } from './kubeconfig.js';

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
  onData?: HttpRequest['onData'];
}

const TIMEOUT_MS = 10_000;
const MOST_RETRIES = 10;

/** How long a request may wait in all for a busy server. One with a signal is part of work that retries by itself. */
const MAX_WAIT_MS = { alone: 60_000, withSignal: 3000 };

/** Requests to one API server, over kept-alive connections and under a deadline. */
export class ApiConnection {
  readonly server: string;
  /** The namespace of the kubeconfig's context, which commands use when given none. */
  readonly defaultNamespace: string;
  readonly #credentials: CredentialSource;
  readonly #headers: http.OutgoingHttpHeaders;
  readonly #verifies: boolean;
  readonly #pooled: Transport;
  readonly #unpooled: Transport;

  /** @param watched The namespaces that every reader and client on this connection keeps to. */
  constructor(
    config: KubeConfig,
    env = process.env,
    readonly watched = EVERY_NAMESPACE,
  ) {
    const { 'proxy-url': proxyUrl, 'tls-server-name': servername } = config.cluster;
    const url = new URL(config.server);
    const proxy = proxyUrl ? parseProxy(proxyUrl, "the kubeconfig's proxy-url") : proxyFor(url, env);
    this.server = config.server;
    this.defaultNamespace = config.namespace;
    this.#credentials = new CredentialSource(config);
    this.#headers = { 'user-agent': 'evenkeel', ...impersonationHeaders(config.user) };
    this.#verifies = !config.cluster['insecure-skip-tls-verify'];
    this.#pooled = agentFor(url, proxy, { keepAlive: true, servername });
    this.#unpooled = agentFor(url, proxy, { keepAlive: false, servername });
  }

  /** Returns the decoded answer. Throws only Faults. */
  async send(request: ApiRequest): Promise<unknown> {
    const { text } = await this.#sendPatiently(request);
    try {
      return JSON.parse(text);
    } catch {
      throw new Fault({ reason: 'KubernetesError', message: `the answer from ${this.server} is not JSON` });
    }
  }

  /** Opens a streamed answer on a connection of its own, so that a watch never holds one of the pool's. */
  async stream(request: ApiRequest): Promise<http.IncomingMessage> {
    const credentials = await this.#credentials.get();
    const options = this.#options(request, credentials, this.#unpooled);
    const response = await this.#answerTo(openStream(this.#url(request), options));
    if (response.statusCode === 200) return response;
    if (response.statusCode === 401) this.#credentials.refuse(credentials);
    throw new ApiError(request.action, await this.#answerTo(readResponse(response)));
  }

  close(): void {
    if (this.#pooled.agent) this.#pooled.agent.destroy();
    this.#credentials.close();
  }

  async #sendPatiently(request: ApiRequest): Promise<HttpResponse> {
    const { signal } = request;
    let patienceMs = signal ? MAX_WAIT_MS.withSignal : MAX_WAIT_MS.alone;
    for (let retries = 0; ; retries++) {
      const response = await this.#sendWithFreshCredentials(request);
      if (response.status < 300) return response;
      const error = new ApiError(request.action, response, request.body);
      const waitMs = waitBeforeRepeating(request, error);
      if (waitMs === undefined || waitMs > patienceMs || retries === MOST_RETRIES) throw error;
      patienceMs -= waitMs;
      if (!(await wait(waitMs, signal))) throw error;
    }
  }

  /** A request that was refused with 401 has done nothing, so it is sent once more if other credentials turn up. */
  async #sendWithFreshCredentials(request: ApiRequest): Promise<HttpResponse> {
    const sendWith = (credentials: Credentials): Promise<HttpResponse> =>
      this.#answerTo(exchange(this.#url(request), this.#options(request, credentials, this.#pooled)));
    const first = await this.#credentials.get();
    const response = await sendWith(first);
    if (response.status !== 401) return response;
    this.#credentials.refuse(first);
    const second = await this.#credentials.get();
    return areSame(first, second) ? response : sendWith(second);
  }

  #url({ path, query = {} }: ApiRequest): URL {
    const url = new URL(this.server + path);
    for (const [key, value] of Object.entries(query)) if (value) url.searchParams.set(key, value);
    return url;
  }

  #options(request: ApiRequest, { authorization, tls }: Credentials, transport: Transport): HttpRequest {
    const hasBody = request.body !== undefined;
    // Node 20 is slow to add properties to an object that begins with a spread, so the spreads come last.
    const headers: http.OutgoingHttpHeaders = { accept: request.accept ?? 'application/json', ...this.#headers };
    if (authorization) headers.authorization = authorization;
    if (hasBody) headers['content-type'] = request.contentType ?? 'application/json';
    return {
      rejectUnauthorized: this.#verifies,
      method: request.method,
      headers,
      body: hasBody ? JSON.stringify(request.body) : undefined,
      signal: request.signal,
      timeoutMs: request.timeoutMs ?? TIMEOUT_MS,
      onData: request.onData,
      ...transport,
      ...tls,
    };
  }

  async #answerTo<T>(pending: Promise<T>): Promise<T> {
    try {
      return await pending;
    } catch (error) {
      throw unreachable(this.server, asNoAnswer(error));
    }
  }
}

/** Returns `undefined` if the request must not be repeated here. */
function waitBeforeRepeating({ method, signal }: ApiRequest, { status, report }: ApiError): number | undefined {
  const isRead = method === 'GET';
  // A step checks the clock before each write, and a repeat after a wait would get round that check.
  if (!isRead && signal) return undefined;
  if (status === 429) return report.retryAfterMs ?? 1000;
  // A write may have taken effect despite a 5xx.
  return isRead && status >= 500 ? report.retryAfterMs : undefined;
}
