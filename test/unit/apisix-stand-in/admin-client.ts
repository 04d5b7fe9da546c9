import { exchange } from '../../../engine/clients/http.js';
import { parseJson } from '../../../sandbox/apisix/messages.js';
import { asBody } from '../../../sandbox/apisix/objects.js';
import { DEFAULT_ADMIN_KEY } from '../../../sandbox/apisix/stand-in.js';

/** One request to `/apisix/admin/<path>`, on a connection of its own. */
export async function admin(
  gateway: { url: string },
  method: string,
  path: string,
  body?: unknown,
  options: { headers?: Record<string, string>; timeoutMs?: number; signal?: AbortSignal; ca?: string } = {},
) {
  const reply = await exchange(new URL(`${gateway.url}/apisix/admin/${path}`), {
    method,
    agent: false,
    timeoutMs: 30_000,
    body: JSON.stringify(body),
    ...options,
    headers: { 'x-api-key': DEFAULT_ADMIN_KEY, ...options.headers },
  });
  return { ...reply, body: asBody(parseJson(reply.text)) };
}
