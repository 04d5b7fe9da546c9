import type http from 'node:http';

import { exchange, keepAliveAgent } from '../engine/clients/http.js';
import type { ApisixStandIn } from '../sandbox/apisix/stand-in.js';

/** A bare kept-alive client of a gateway. */
export class GatewayFloor {
  readonly #agent: http.Agent;

  constructor(private readonly gateway: ApisixStandIn) {
    this.#agent = keepAliveAgent(new URL(gateway.url));
  }

  putUpstream(id: string, host: string): Promise<void> {
    return this.put(`upstreams/${id}`, { id, name: id, type: 'roundrobin', nodes: [{ host, port: 8080, weight: 1 }] });
  }

  async put(path: string, body: object, headers: Record<string, string> = {}): Promise<void> {
    const { status } = await exchange(new URL(`${this.gateway.url}/apisix/admin/${path}`), {
      method: 'PUT',
      agent: this.#agent,
      headers: { 'x-api-key': this.gateway.adminKey, 'content-type': 'application/json', ...headers },
      body: JSON.stringify(body),
      timeoutMs: 60_000,
    });
    if (status >= 300) throw new Error(`the gateway answered ${status} to the floor`);
  }
}
