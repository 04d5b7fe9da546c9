import { isObject, type Json, type JsonObject } from '../../../../util/json.js';
import type { GatewayKind } from './objects.js';

// APISIX before 3.14 stores its schemas' defaults with each object, and they outlive an upgrade.

/** The part of a JSON Schema that says what may have been filled in: `default`, `properties` and `items`. */
export type Schema = JsonObject;

/** Schemas that a gateway gave for its plugins: by name, and for their metadata by {@link metadataSchemaName}. */
export type PluginSchemas = ReadonlyMap<string, Schema>;

export function metadataSchemaName(plugin: string): string {
  return `${plugin}/metadata`;
}

function schemaOf(defaults: Json): Schema {
  if (!isObject(defaults)) return { default: defaults };
  return { properties: Object.fromEntries(Object.entries(defaults).map(([key, value]) => [key, schemaOf(value)])) };
}

const CHECKS = {
  active: {
    type: 'http',
    timeout: 1,
    concurrency: 10,
    http_path: '/',
    http_method: 'GET',
    http_req_body: '',
    https_verify_certificate: true,
    healthy: { interval: 1, successes: 2, http_statuses: [200, 302] },
    unhealthy: {
      interval: 1,
      http_failures: 5,
      tcp_failures: 2,
      timeouts: 3,
      http_statuses: [429, 404, 500, 501, 502, 503, 504, 505],
    },
  },
  passive: {
    type: 'http',
    healthy: {
      successes: 5,
      http_statuses: [200, 201, 202, 203, 204, 205, 206, 207, 208, 226, 300, 301, 302, 303, 304, 305, 306, 307, 308],
    },
    unhealthy: { http_failures: 5, tcp_failures: 2, timeouts: 7, http_statuses: [429, 500, 503] },
  },
};

export const OBJECT_SCHEMAS: Partial<Record<GatewayKind, Schema>> = {
  upstreams: schemaOf({
    type: 'roundrobin',
    scheme: 'http',
    pass_host: 'pass',
    hash_on: 'vars',
    checks: CHECKS,
    tls: { verify: false },
  }),
  routes: schemaOf({ priority: 0, status: 1 }),
  ssls: schemaOf({ type: 'server', status: 1, client: { depth: 1 } }),
};

/** The plugins that annotations make, for a gateway that does not give its schemas. */
export const ANNOTATION_PLUGIN_SCHEMAS: PluginSchemas = new Map(
  Object.entries<Json>({
    'basic-auth': { hide_credentials: false, realm: 'basic' },
    cors: { allow_origins: '*', allow_methods: '*', allow_headers: '*', max_age: 5, allow_credential: false },
    csrf: { expires: 7200, name: 'apisix-csrf-token' },
    'forward-auth': {
      allow_degradation: false,
      request_method: 'GET',
      request_headers: [],
      upstream_headers: [],
      client_headers: [],
      timeout: 3000,
      keepalive: true,
      keepalive_timeout: 60_000,
      keepalive_pool: 5,
      max_req_body_size: 67_108_864,
      status_on_error: 403,
    },
    'ip-restriction': { message: 'Your IP address is not allowed', response_code: 403 },
    'key-auth': { header: 'apikey', query: 'apikey', hide_credentials: false, realm: 'key' },
    'proxy-rewrite': { use_real_request_uri_unsafe: false },
    redirect: { ret_code: 302, encode_uri: false, append_query_string: false },
    'response-rewrite': { body_base64: false, max_resp_body_size: 67_108_864 },
  }).map(([name, defaults]) => [name, schemaOf(defaults)]),
);
