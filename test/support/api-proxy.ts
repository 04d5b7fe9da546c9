import { once } from 'node:events';
import type http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { pipeline } from 'node:stream';
import { text } from 'node:stream/consumers';

import { renderKubeconfig } from '../../sandbox/kubeconfig.js';
import { HOST } from '../../sandbox/ports.js';
import type { Stack } from '../../sandbox/stack.js';

export interface ProxiedRequest {
  method: string;
  /** Without the query. */
  path: string;
  query: URLSearchParams;
  headers: http.IncomingHttpHeaders;
  body: string;
  isWatch: boolean;
}

/** A regular expression is tried on `METHOD /path?query`. */
export type Match = RegExp | ((request: ProxiedRequest) => boolean);

export interface Refusal {
  status: number;
  message?: string;
  /** The `reason` of the Status that is sent, such as `Conflict` or `Expired`. */
  reason?: string;
  headers?: http.OutgoingHttpHeaders;
}

/** `undefined` forwards the request. `lose-reply` forwards it, then cuts the connection in place of the answer. */
export type Verdict = undefined | 'lose-reply' | Refusal;

export interface Hook {
  /** The requests that it has caught. */
  caught: ProxiedRequest[];
  /** Settles with the first of them. */
  arrived: Promise<ProxiedRequest>;
  remove(): void;
}

type Decide = (request: ProxiedRequest) => Verdict | Promise<Verdict>;

/** Stands between a client and the sandbox's API server, and injects faults. The oldest hook that matches decides. */
export class ApiProxy {
  /** The path of an administrator's kubeconfig that leads through the proxy. */
  kubeconfig = '';
  url = '';
  readonly requests: ProxiedRequest[] = [];
  readonly #stack: Stack;
  readonly #hooks = new Set<{ matches: (request: ProxiedRequest) => boolean; decide: Decide }>();
  readonly #links = new Set<{ client: net.Socket; server: net.Socket; silent: boolean }>();
  readonly #agent = new https.Agent({ keepAlive: true });
  // Clients connect to a plain relay, because a connection can only be silenced beneath TLS.
  readonly #relay = net.createServer({ noDelay: true }, (client) => this.#link(client));
  readonly #server: https.Server;

  private constructor(stack: Stack) {
    this.#stack = stack;
    this.#server = https.createServer({ ...stack.serverCertificate, keepAliveTimeout: 0 }, (request, response) => {
      this.#serve(request, response).catch(() => response.destroy());
    });
  }

  static async start(stack: Stack) {
    const proxy = new ApiProxy(stack);
    await Promise.all([proxy.#relay, proxy.#server].map((server) => once(server.listen(0, HOST), 'listening')));
    const port = portOf(proxy.#relay);
    proxy.url = `https://${HOST}:${port}`;
    const kubeconfig = renderKubeconfig({ ...stack.credentials, server: proxy.url });
    proxy.kubeconfig = stack.workspace.write(`proxy-${port}.kubeconfig`, kubeconfig);
    return proxy;
  }

  /** Lets `decide` rule on matching requests, which wait for it. */
  intercept(match: Match, decide: Decide, { times = Infinity } = {}): Hook {
    const caught: ProxiedRequest[] = [];
    const { promise: arrived, resolve } = deferred<ProxiedRequest>();
    const remove = () => void this.#hooks.delete(hook);
    const hook = {
      matches: match instanceof RegExp ? (request: ProxiedRequest) => match.test(requestLine(request)) : match,
      decide(request: ProxiedRequest) {
        if (caught.push(request) >= times) remove();
        resolve(request);
        return decide(request);
      },
    };
    this.#hooks.add(hook);
    return { caught, arrived, remove };
  }

  /** Answers with an error, until removed or `times` is used up. */
  fail(match: Match, { times, ...refusal }: Refusal & { times?: number }) {
    return this.intercept(match, () => refusal, { times });
  }

  /** Holds requests back until `release()`, then forwards them, even if their client has gone: a late write. */
  hold(match: Match, { times = Infinity } = {}) {
    const released = deferred<Verdict>();
    const hook = this.intercept(match, () => released.promise, { times });
    const release = (verdict?: Verdict) => {
      hook.remove();
      released.resolve(verdict);
    };
    return { ...hook, release };
  }

  loseReply(match: Match, { times = 1 } = {}) {
    return this.intercept(match, () => 'lose-reply', { times });
  }

  /** Closes every open connection, watches included. New ones work. */
  cut() {
    for (const { client, server } of this.#links) for (const socket of [client, server]) socket.destroy();
  }

  /** Every open connection stays open and carries nothing more. New ones work. */
  silence() {
    for (const link of this.#links) {
      link.silent = true;
      link.server.unpipe().destroy();
      link.client.unpipe().resume();
    }
  }

  async close() {
    const closed = [this.#relay, this.#server].map((server) => new Promise((resolve) => server.close(resolve)));
    this.cut();
    this.#server.closeAllConnections();
    this.#agent.destroy();
    await Promise.all(closed);
  }

  #link(client: net.Socket) {
    const server = net.connect({ port: portOf(this.#server), host: HOST, noDelay: true });
    const link = { client, server, silent: false };
    this.#links.add(link);
    client.pipe(server).pipe(client);
    server.on('error', () => link.silent || client.destroy());
    client.on('error', () => client.destroy());
    client.on('close', () => {
      server.destroy();
      this.#links.delete(link);
    });
  }

  async #serve(incoming: http.IncomingMessage, response: http.ServerResponse) {
    const { method = 'GET', headers } = incoming;
    const { server, ca } = this.#stack.credentials;
    const url = new URL(server + incoming.url);
    const isWatch = ['1', 'true'].includes(url.searchParams.get('watch') ?? '');
    const request = {
      method,
      path: url.pathname,
      query: url.searchParams,
      headers,
      body: await text(incoming),
      isWatch,
    };
    this.requests.push(request);

    const verdict = await [...this.#hooks].find((hook) => hook.matches(request))?.decide(request);
    if (typeof verdict === 'object') return refuse(response, verdict);

    const outgoing = https.request(url, { method, headers, ca, agent: this.#agent }).end(request.body);
    outgoing.on('error', () => response.destroy());
    const [answer] = await once(outgoing, 'response');
    if (verdict === 'lose-reply' || response.destroyed) {
      answer.destroy();
      response.destroy();
      return;
    }
    response.writeHead(answer.statusCode, answer.headers).flushHeaders();
    // Whichever side breaks, the pipeline closes the other, which is all there is to do.
    pipeline(answer, response, () => undefined);
  }
}

function refuse(response: http.ServerResponse, { status, reason, message = 'injected fault', headers }: Refusal) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers });
  response.end(JSON.stringify({ apiVersion: 'v1', kind: 'Status', status: 'Failure', code: status, reason, message }));
}

function requestLine({ method, path, query }: ProxiedRequest) {
  return `${method} ${path}${query.size > 0 ? `?${query}` : ''}`;
}

function portOf(server: net.Server) {
  return (server.address() as net.AddressInfo).port;
}

function deferred<T>() {
  let resolve!: (value: T) => void;
  const promise = new Promise<T>((settle) => (resolve = settle));
  return { promise, resolve };
}
