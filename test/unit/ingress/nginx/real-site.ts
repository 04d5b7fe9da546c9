import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';

import { expect, type TestContext } from 'vitest';

import { exchange, type HttpRequest } from '../../../../engine/clients/http.js';
import { gatewayProxy, keyPair, service, slice, tlsSecret } from '../../../support/ingress-manifests.js';
import { dialectClass, HOST } from '../../../support/nginx-manifests.js';
import { borrowRealGateway } from '../../../support/real-gateway.js';
import { createWorld } from '../world.js';

/** What a pod got. */
export interface Seen {
  service: string;
  port: number;
  method?: string;
  url?: string;
  headers: http.IncomingHttpHeaders;
  body: string;
}

type Handler = (request: http.IncomingMessage, response: http.ServerResponse) => boolean | undefined;

interface RequestOptions extends Omit<Partial<HttpRequest>, 'headers'> {
  headers?: Record<string, string>;
}

export const TLS = [{ hosts: [HOST], secretName: 'tls' }];

/** Whether the real gateway's HTTPS address is known too. */
export const hasRealTls = Boolean(process.env.APISIX_URL && process.env.APISIX_TLS_URL);

/**
 * The class `dialect` on the real APISIX at `APISIX_URL`, with the Secret `tls` and the Services `a` to `c`.
 * Every pod listens on loopback, and answers with what it got unless its handler returns true.
 */
export async function createRealSite(test: TestContext) {
  const real = await borrowRealGateway(test);
  if (!real) throw new Error('APISIX_URL is not set.');
  const world = await createWorld(test);
  const seen: Seen[] = [];

  async function startPod(name: string, handler?: Handler, tls?: https.ServerOptions) {
    const listener: http.RequestListener = (request, response) => {
      if (handler?.(request, response)) return;
      const { method, url, headers } = request;
      const answer = (body: string) => {
        seen.push({ service: name, port, method, url, headers, body });
        response.setHeader('x-seen', seen.length - 1).end();
      };
      text(request).then(answer, () => response.destroy());
    };
    const server = tls ? https.createServer(tls, listener) : http.createServer(listener);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    test.onTestFinished(() => server.close().closeAllConnections());
    const { port } = server.address() as AddressInfo;
    return { server, port, url: `http://127.0.0.1:${port}` };
  }

  /** Makes a Service of pods that are running already. */
  function expose(name: string, ports: number[], spec = {}) {
    const slices = ports.map((port, index) => {
      const made = slice(name, ['127.0.0.1'], { ports: [{ name: 'http', port }] });
      return { ...made, metadata: { ...made.metadata, name: `${name}-${index}` } };
    });
    world.cluster.apply(service(name, spec), slices);
  }

  for (const name of ['a', 'b', 'c']) expose(name, [(await startPod(name)).port]);
  world.cluster.apply(
    gatewayProxy('main', { mode: real.mode, endpoints: [real.url], adminKey: real.adminKey }),
    dialectClass('dialect', { namespace: 'shop', name: 'main' }),
    tlsSecret('tls', keyPair(HOST, `www.${HOST}`)),
  );

  async function settle() {
    const nodes = (await real.list('upstreams')).flatMap((upstream) => Object.values(upstream.nodes ?? []));
    expect(
      nodes.filter(({ host }) => host !== '127.0.0.1'),
      'nodes that no request may be sent to',
    ).toEqual([]);
    await real.settle();
  }

  /** Sends the path as it is written. A target without a scheme is a path on `http://shop.example.com`. */
  async function send(target: string, { headers, ...options }: RequestOptions = {}) {
    const [, scheme = 'http', host = HOST, path] = /^(?:(https?):\/\/([^/]+))?(.*)$/.exec(target) ?? [];
    const address = new URL((scheme === 'https' ? process.env.APISIX_TLS_URL : process.env.APISIX_URL) ?? '');
    const tls = { servername: host, rejectUnauthorized: false };
    const request = { path, headers: { ...headers, host }, agent: false, timeoutMs: 30_000, ...tls, ...options };
    const answer = await exchange(address, request);
    return { ...answer, seen: seen[Number(answer.headers['x-seen'])] as Seen | undefined };
  }

  /** The Service that gets a request, or else the answer's status with any Location. */
  async function reach(target: string, options?: RequestOptions) {
    const { status, headers, seen: got } = await send(target, options);
    return got?.service ?? (headers.location ? `${status} ${headers.location}` : status);
  }

  return {
    ...world,
    seen,
    startPod,
    expose,
    send,
    reach,
    settle,
    /** Syncs, and proves that a second pass would find nothing to change. */
    async sync(...manifests) {
      const result = await world.sync(...manifests);
      expect(
        (await world.plan()).flatMap(({ changes }) => changes ?? []),
        'changes left after a pass',
      ).toEqual([]);
      await settle();
      return result;
    },
    /** Expects where each target leads. */
    async expectReach(expected: Record<string, string | number>, options?: RequestOptions) {
      const reached = Object.keys(expected).map(async (target) => [target, await reach(target, options)]);
      expect(Object.fromEntries(await Promise.all(reached))).toEqual(expected);
    },
  };
}
