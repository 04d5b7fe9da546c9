import { parseDuration } from '../../../../../util/duration.js';
import { compact, isObject, type Json, type JsonObject, unlessEmpty } from '../../../../../util/json.js';
import type { HealthCheck, Thresholds } from './resources.js';

export function isTls(scheme: Json | undefined): boolean {
  return scheme === 'https' || scheme === 'grpcs';
}

/** APISIX wants all three, and each above 0. */
export function timeouts(connect?: number, read?: number, send?: number): JsonObject {
  return { connect: positive(connect) ?? 60, read: positive(read) ?? 60, send: positive(send) ?? 60 };
}

export function checksOf({ active, passive }: HealthCheck = {}): JsonObject | undefined {
  if (!active) return undefined;
  const probed = (block?: Thresholds) =>
    block ? { ...thresholds(block), interval: positive(seconds(block.interval)) ?? 1 } : {};
  return compact({
    active: compact({
      type: active.type ?? 'http',
      timeout: positive(seconds(active.timeout)),
      concurrency: positive(active.concurrency),
      host: unlessEmpty(active.host),
      port: active.port,
      http_path: unlessEmpty(active.httpPath),
      req_headers: unlessEmpty(active.requestHeaders),
      https_verify_certificate: active.strictTLS ?? true,
      healthy: probed(active.healthy),
      unhealthy: probed(active.unhealthy),
    }),
    passive: passive && {
      type: passive.type ?? 'http',
      healthy: thresholds(passive.healthy),
      unhealthy: thresholds(passive.unhealthy),
    },
  });
}

function thresholds(block: Thresholds = {}): JsonObject {
  return compact({
    http_statuses: unlessEmpty(block.httpCodes),
    http_failures: positive(block.httpFailures),
    tcp_failures: positive(block.tcpFailures),
    successes: positive(block.successes),
    timeouts: positive(block.timeouts),
  });
}

export function seconds(text: string | undefined): number | undefined {
  const duration = parseDuration(text ?? '0');
  return duration.ok ? Math.floor(duration.value / 1000) : undefined;
}

function positive(amount: number | undefined): number | undefined {
  return amount !== undefined && amount > 0 ? amount : undefined;
}

export const APP_PROTOCOLS = new Map([
  ['http', { scheme: 'http', websocket: false }],
  ['https', { scheme: 'https', websocket: false }],
  ['kubernetes.io/ws', { scheme: 'http', websocket: true }],
  ['kubernetes.io/wss', { scheme: 'https', websocket: true }],
  // APISIX speaks HTTP/2 to a backend only as gRPC.
  ['kubernetes.io/h2c', { scheme: 'grpc', websocket: false }],
  ['grpc', { scheme: 'grpc', websocket: false }],
  ['grpcs', { scheme: 'grpcs', websocket: false }],
]);

/** An upstream's fields as the Go controller sends them. */
export function withoutLostFields(fields: JsonObject): JsonObject {
  const { checks } = fields;
  if (!isObject(checks) || !isObject(checks.active)) return fields;
  const { req_headers, https_verify_certificate: verify, ...active } = checks.active;
  return {
    ...fields,
    checks: { ...checks, active: compact({ ...active, https_verify_certificate: verify === true || undefined }) },
  };
}
