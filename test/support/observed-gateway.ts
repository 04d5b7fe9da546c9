import { once } from 'node:events';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import { text as readText } from 'node:stream/consumers';
import { exchange, keepAliveAgent } from '../../engine/clients/http.js';
import { parseJson } from '../../sandbox/apisix/messages.js';
import { idOf, KINDS, type Body, type Kind, type Objects } from '../../sandbox/apisix/objects.js';
import { isWrite, preciseTime, type LoggedRequest } from '../../sandbox/apisix/request-log.js';
import { findCertificate, findDestination } from '../../controllers/ingress/gateway/rules/routing/router.js';
import type { Traffic } from '../../controllers/ingress/gateway/rules/routing/traffic.js';

export type ObservedGateway = Awaited<ReturnType<typeof observeGateway>>;

/**
 * Any gateway in Admin API mode, behind a recording proxy on loopback. Give the controller `url`; the test's own reads
 * and edits go round the proxy. `close()` deletes what was created through either, and nothing else.
 */
export async function observeGateway({ url, adminKey }: { url: string; adminKey: string }) {
  const agent = keepAliveAgent(new URL(url));
  const requests: LoggedRequest[] = [];
  const created = new Set<string>();

  async function send(method: string, path: string, headers: http.OutgoingHttpHeaders, body?: string) {
    const reply = await exchange(new URL(url.replace(/\/$/, '') + path), {
      method,
      headers,
      body,
      agent,
      timeoutMs: 30_000,
    });
    if (reply.status === 201) created.add(JSON.parse(reply.text).key.replace(/^\/[^/]+\//, ''));
    return reply;
  }

  async function admin(method: string, path: string, body?: Body) {
    const reply = await send(method, `/apisix/admin/${path}`, { 'x-api-key': adminKey }, body && JSON.stringify(body));
    if (reply.status === 404) return undefined;
    if (reply.status >= 300)
      throw new Error(`The gateway answered ${method} ${path} with ${reply.status}: ${reply.text}`);
    return JSON.parse(reply.text);
  }

  /** In the order of creation. Private keys are not returned. */
  async function list(kind: Kind): Promise<Body[]> {
    const entries: { createdIndex: number; value: Body }[] = Object.values((await admin('GET', kind))?.list ?? []);
    return entries.sort((a, b) => a.createdIndex - b.createdIndex).map(({ value }) => value);
  }

  async function snapshot(...kinds: Kind[]): Promise<Objects> {
    const lists = await Promise.all(kinds.map(list));
    return (kind) => lists[kinds.indexOf(kind)] ?? [];
  }

  async function forward(incoming: http.IncomingMessage, response: http.ServerResponse) {
    const { method = 'GET', url: path = '/' } = incoming;
    const { host, 'transfer-encoding': encoding, ...headers } = incoming.headers;
    const text = await readText(incoming);
    const logged: LoggedRequest = { endpoint: 0, method, path, body: parseJson(text), time: preciseTime() };
    requests.push(logged);
    const reply = await send(method, path, headers, text || undefined);
    logged.status = reply.status;
    response.writeHead(reply.status, reply.headers).end(reply.text);
  }

  const proxy = http.createServer(
    (incoming, response) => void forward(incoming, response).catch(() => response.destroy()),
  );
  proxy.keepAliveTimeout = 60_000;
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const proxyUrl = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;

  return {
    url: proxyUrl,
    urls: [proxyUrl],
    adminKey,
    requests,
    writes: () => requests.filter(isWrite),
    clearRequests: () => void requests.splice(0),
    list,
    get: async (kind: Kind, id: string): Promise<Body | undefined> => (await admin('GET', `${kind}/${id}`))?.value,
    put: async (kind: Kind, { create_time, update_time, ...body }: Body) =>
      void (await admin('PUT', `${kind}/${idOf(body)}`, body)),
    remove: async (kind: Kind, id: string) => void (await admin('DELETE', `${kind}/${id}?force=true`)),
    route: async (traffic: Traffic) =>
      findDestination(await snapshot('routes', 'services', 'upstreams', 'plugin_configs'), traffic),
    certificate: async (sni: string) => findCertificate(await snapshot('ssls'), sni),
    async close() {
      proxy.close().closeAllConnections();
      try {
        for (const kind of KINDS.toReversed()) {
          for (const key of created) if (key.startsWith(`${kind}/`)) await admin('DELETE', `${key}?force=true`);
        }
      } finally {
        created.clear();
        agent.destroy();
      }
    },
  };
}
