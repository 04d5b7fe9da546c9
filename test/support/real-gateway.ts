import { randomUUID } from 'node:crypto';
import { type TestContext, vi } from 'vitest';
import { exchange } from '../../engine/clients/http.js';
import { parseJson } from '../../sandbox/apisix/messages.js';
import { asBody, asList, idOf, type Body, type Kind } from '../../sandbox/apisix/objects.js';
import type { Traffic } from '../../controllers/ingress/gateway/rules/routing/traffic.js';

/** What a test may leave on a gateway, in an order in which it can be deleted. */
const KINDS = [
  'consumers',
  'stream_routes',
  'routes',
  'services',
  'upstreams',
  'plugin_configs',
  'ssls',
  'global_rules',
  'plugin_metadata',
] as const;

const MARKER = 'test-marker';

export type RealGateway = NonNullable<Awaited<ReturnType<typeof borrowRealGateway>>>;

/** Whether `APISIX_URL` names a real gateway's traffic address. */
export const hasRealGateway = Boolean(process.env.APISIX_URL);

/**
 * The real APISIX that the environment names, if it names one, in whichever mode it runs. It must be empty, because
 * it is emptied when the test ends.
 */
export async function borrowRealGateway(test: Pick<TestContext, 'onTestFinished'>) {
  const { APISIX_URL: trafficUrl, APISIX_ADMIN_URL: url, APISIX_ADMIN_KEY: adminKey } = process.env;
  if (!trafficUrl) return undefined;
  if (!url || !adminKey) throw new Error('With APISIX_URL, set APISIX_ADMIN_URL and APISIX_ADMIN_KEY too.');

  async function send(method: string, path: string, body?: Body) {
    const headers = { 'x-api-key': adminKey, 'x-digest': randomUUID() };
    const request = { method, headers, body: JSON.stringify(body), agent: false, timeoutMs: 30_000 };
    return exchange(new URL(`/apisix/admin/${path}`, url), request);
  }

  async function admin(method: string, path: string, body?: Body): Promise<Body> {
    const { status, text } = await send(method, path, body);
    if (status >= 300) throw new Error(`APISIX answered ${method} ${path} with ${status}: ${text}`);
    return asBody(parseJson(text));
  }

  const isStandalone = (await send('GET', 'configs')).status === 200;
  const hasStreamMode = (await send('GET', 'stream_routes')).status === 200;

  async function list(kind: Kind): Promise<Body[]> {
    if (isStandalone) return asList((await admin('GET', 'configs'))[kind]).map(asBody);
    if (kind === 'stream_routes' && !hasStreamMode) return [];
    return asList((await admin('GET', kind)).list).map((entry) => asBody(asBody(entry).value));
  }

  /** Adds objects, each kind after the one before it. */
  async function put(objects: Partial<Record<Kind, Body[]>>): Promise<void> {
    const added = Object.entries(objects);
    if (!isStandalone) {
      for (const [kind, bodies] of added) for (const body of bodies) await admin('PUT', `${kind}/${idOf(body)}`, body);
      return;
    }
    // The gateway ignores a kind that comes with the version that it holds, and counts up for one that has none.
    const document = await admin('GET', 'configs');
    for (const [kind, bodies] of added) {
      document[kind] = [...asList(document[kind]), ...bodies];
      document[`${kind}_conf_version`] = undefined;
    }
    await admin('PUT', 'configs', document);
  }

  async function empty(): Promise<void> {
    if (isStandalone) return void (await admin('PUT', 'configs', {}));
    for (const kind of KINDS)
      for (const body of await list(kind)) await admin('DELETE', `${kind}/${idOf(body)}?force=true`);
  }

  /** Sends the path as it is written. */
  function request({ host = 'localhost', path = '/', method, headers }: Traffic) {
    return exchange(new URL(trafficUrl ?? ''), {
      path,
      method,
      headers: { ...headers, host },
      agent: false,
      timeoutMs: 30_000,
    });
  }

  /**
   * Waits until the gateway serves what it has stored. It loads each kind in order, so it has done so once it serves a
   * route, a service and an upstream that were written last. Their upstream has no nodes, which gives a 503.
   */
  async function settle(): Promise<void> {
    const id = `${MARKER}-${randomUUID()}`;
    const plugins = { 'response-rewrite': { headers: { set: { [MARKER]: id } } } };
    await put({
      upstreams: [{ id, nodes: [] }],
      services: [{ id, upstream_id: id, plugins }],
      routes: [{ id, host: `${MARKER}.invalid`, uri: `/${id}`, service_id: id }],
    });
    const isServed = async () => {
      const { status, headers } = await request({ host: `${MARKER}.invalid`, path: `/${id}` });
      return status === 503 && headers[MARKER] === id;
    };
    await vi.waitUntil(isServed, { timeout: 30_000, interval: 20 });
  }

  for (const kind of KINDS) {
    if ((await list(kind)).length > 0) throw new Error(`The gateway at ${url} holds ${kind}. Tests need an empty one.`);
  }
  test.onTestFinished(empty);
  const mode = isStandalone ? 'apisix-standalone' : 'apisix';
  return { url, adminKey, mode, hasStreamMode, send, list, put, request, settle } as const;
}
