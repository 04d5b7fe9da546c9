import type { Agent } from 'node:http';

import { Fault } from 'evenkeel';
import { asNoAnswer, exchange, type HttpResponse, jsonObjectSchema, keepAliveAgent } from 'evenkeel/engine';
import { LRUCache } from 'lru-cache';

import { isObject, type JsonObject } from '../../../../util/json.js';

/** Small requests get these shares of `--gateway-timeout`, so that a gateway that hangs is noticed early. */
export const ONE_OBJECT = 1 / 3;
export const PROBE = 1 / 8;

export interface ConnectionOptions {
  address: string;
  adminKey: string;
  tlsVerify: boolean;
  timeoutMs: number;
  /** The connection calls this before each request, and sends nothing once the signal that it returns has fired. */
  signal: () => AbortSignal | undefined;
}

export interface AdminRequest {
  method: 'GET' | 'HEAD' | 'PUT' | 'POST' | 'DELETE';
  /** Below `/apisix/admin/`. */
  path: string;
  body?: string;
  headers?: Record<string, string>;
  /** The share of the connection's limit that it gets. @default 1 */
  share?: number;
}

/** `text`, `json` and `error` are the gateway's own words, which can echo what it was sent. None may be passed on. */
export interface AdminAnswer extends HttpResponse {
  json: JsonObject | undefined;
  error: string;
}

/** One admin endpoint failed. The others may be fine. */
export class GatewayFault extends Fault {
  override name = 'GatewayFault';
  /** A write got no answer, so it may yet take effect. */
  isUncertain = false;
}

/** Verified and unverified connections never share a pool. */
const agents = new LRUCache<string, Agent>({ max: 256 });

/** Sends requests to one admin endpoint. */
export class AdminConnection {
  readonly #options: ConnectionOptions;

  constructor(options: ConnectionOptions) {
    this.#options = options;
  }

  get address(): string {
    return this.#options.address;
  }

  /** Throws unless the gateway answered and accepted our key. Every request that we send is idempotent. */
  async send(request: AdminRequest): Promise<AdminAnswer> {
    const { status, headers, text } = await this.#exchange(request)
      .catch((error: unknown) => {
        // A kept-alive connection may have been closed just as we took it.
        if (['ECONNRESET', 'EPIPE'].includes(asNoAnswer(error).code)) return this.#exchange(request);
        throw error;
      })
      .catch((error: unknown) => {
        throw this.#unreachable(request, error);
      });
    if (status === 401 || status === 403) {
      throw new GatewayFault({
        reason: 'GatewayUnauthorized',
        message: `the gateway at ${this.address} refused ${status === 401 ? 'the admin key' : 'us'} (HTTP ${status})`,
        fix: "Check the GatewayProxy's admin key, and allow_admin in the gateway's configuration.",
      });
    }
    const json = parseObject(text);
    return { status, headers, text, json, error: typeof json?.error_msg === 'string' ? json.error_msg : '' };
  }

  unexpected({ method, path }: AdminRequest, { status }: Pick<AdminAnswer, 'status'>): GatewayFault {
    const isMisdirected = status < 400 || status === 404 || status === 405;
    return new GatewayFault({
      reason: 'GatewayError',
      message: `the gateway at ${this.address} gave an unexpected answer to ${method} /apisix/admin/${path} (HTTP ${status})`,
      fix: isMisdirected
        ? "Check that this is the gateway's admin address, and that the GatewayProxy's mode is the gateway's."
        : "Check the gateway's error log, and its etcd if it has one.",
    });
  }

  #exchange({ method, path, body, headers, share = 1 }: AdminRequest): Promise<HttpResponse> {
    const { address, adminKey, tlsVerify, signal } = this.#options;
    const url = new URL(`${address}/apisix/admin/${path}`);
    const pool = `${url.origin} ${String(tlsVerify)}`;
    const agent = agents.get(pool) ?? keepAliveAgent(url);
    agents.set(pool, agent);
    return exchange(url, {
      method,
      body,
      headers: { 'x-api-key': adminKey, ...(body !== undefined && { 'content-type': 'application/json' }), ...headers },
      agent,
      rejectUnauthorized: tlsVerify,
      timeoutMs: share * this.#options.timeoutMs,
      signal: signal(),
    });
  }

  #unreachable({ method }: AdminRequest, error: unknown): GatewayFault {
    const cause = asNoAnswer(error);
    const fault = new GatewayFault({
      reason: 'GatewayUnreachable',
      message: `cannot reach the gateway at ${this.address}: ${cause.message}`,
      fix: 'Check that the gateway is up and its admin port reachable. From outside the cluster, use --gateway-address.',
    });
    fault.isUncertain = (method === 'PUT' || method === 'DELETE') && cause.code !== 'ECONNREFUSED';
    return fault;
  }
}

function parseObject(text: string): JsonObject | undefined {
  try {
    const json: unknown = JSON.parse(text);
    return isObject(json) ? jsonObjectSchema.parse(json) : undefined;
  } catch {
    return undefined;
  }
}
