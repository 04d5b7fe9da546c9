import { z } from 'zod';
import type { Body, Kind } from '../objects.js';
import {
  addressRange,
  anyObject,
  between,
  exactlyOne,
  hostName,
  id,
  NONE_OF_ANY,
  NONE_OF_ONE,
  notBoth,
  setOf,
  table,
  text,
} from './fields.js';

const stamped = { id: id.optional(), create_time: z.int().optional(), update_time: z.int().optional() };

const labelled = {
  ...stamped,
  desc: text(0, 256).optional(),
  labels: table(z.record(z.string(), text(1, 256).regex(/^\S+$/))).optional(),
};

const named = { ...labelled, name: text(1, 256).optional() };

const method = z.enum(['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS', 'CONNECT', 'TRACE', 'PURGE']);
const port = between(1, 65535);
const seconds = z.number().positive();
const timeout = z.looseObject({ connect: seconds, read: seconds, send: seconds });
const enabled = z.literal([0, 1]).default(1);

const probeType = z.enum(['http', 'https', 'tcp']).default('http');
const statuses = (...usual: number[]) => setOf(between(200, 599)).default(usual);
const interval = z.int().min(1).default(1);

const failureCounts = (min: number, timeouts: number) => ({
  http_failures: between(min, 254).default(5),
  tcp_failures: between(min, 254).default(2),
  timeouts: between(min, 254).default(timeouts),
});

const activeCheck = z.looseObject({
  type: probeType,
  host: hostName.optional(),
  port: port.optional(),
  http_path: z.string().default('/'),
  req_headers: z.array(z.string()).min(1).optional(),
  https_verify_certificate: z.boolean().default(true),
  timeout: z.number().default(1),
  concurrency: z.int().default(10),
  healthy: table(
    z.looseObject({ interval, http_statuses: statuses(200, 302), successes: between(1, 254).default(2) }),
  ).optional(),
  unhealthy: table(
    z.looseObject({
      interval,
      http_statuses: statuses(429, 404, 500, 501, 502, 503, 504, 505),
      ...failureCounts(1, 3),
    }),
  ).optional(),
});

const passiveCheck = z.looseObject({
  type: probeType,
  healthy: table(
    z.looseObject({
      http_statuses: statuses(
        200,
        201,
        202,
        203,
        204,
        205,
        206,
        207,
        208,
        226,
        300,
        301,
        302,
        303,
        304,
        305,
        306,
        307,
        308,
      ),
      successes: between(0, 254).default(5),
    }),
  ).optional(),
  unhealthy: table(z.looseObject({ http_statuses: statuses(429, 500, 503), ...failureCounts(0, 7) })).optional(),
});

const weight = z.int().min(0);
const node = z.looseObject({ host: hostName, port: port.optional(), weight, priority: z.int().default(0) });

const certificate = text(128, 65_536);
const privateKey = text(64, 65_536);

const upstreamTls = z
  .looseObject({
    client_cert: certificate.optional(),
    client_key: privateKey.optional(),
    verify: z.boolean().default(false),
  })
  .refine((tls) => 'client_cert' in tls === 'client_key' in tls, 'failed to validate dependent schema');

export const upstream = z
  .strictObject({
    ...named,
    nodes: z.union([z.array(node), z.record(z.string(), weight)]).optional(),
    service_name: text(1, 256).optional(),
    discovery_type: z.string().optional(),
    discovery_args: table(
      z.looseObject({ namespace_id: z.string().optional(), group_name: z.string().optional() }),
    ).optional(),
    type: z.string().default('roundrobin'),
    hash_on: z.enum(['vars', 'vars_combinations', 'header', 'cookie', 'consumer']).default('vars'),
    key: z.string().optional(),
    scheme: z.enum(['http', 'https', 'grpc', 'grpcs', 'tcp', 'udp', 'tls', 'kafka']).default('http'),
    pass_host: z.enum(['pass', 'node', 'rewrite']).default('pass'),
    upstream_host: hostName.optional(),
    retries: z.int().min(0).optional(),
    retry_timeout: z.number().min(0).optional(),
    timeout: timeout.optional(),
    checks: z.looseObject({ active: table(activeCheck), passive: table(passiveCheck).optional() }).optional(),
    keepalive_pool: anyObject.optional(),
    tls: table(upstreamTls).optional(),
  })
  .check(exactlyOne('nodes', 'service_name'))
  .refine((body) => 'nodes' in body || 'discovery_type' in body, NONE_OF_ONE);

const proxying = {
  ...named,
  hosts: setOf(hostName).optional(),
  plugins: anyObject.optional(),
  script: text(10, 102_400).optional(),
  upstream: upstream.optional(),
  upstream_id: id.optional(),
  enable_websocket: z.boolean().optional(),
};

const route = z
  .strictObject({
    ...proxying,
    uri: text(1, 4096).optional(),
    uris: setOf(z.string()).optional(),
    host: hostName.optional(),
    methods: setOf(method, 0).optional(),
    remote_addr: addressRange.optional(),
    remote_addrs: setOf(addressRange).optional(),
    vars: z.array(z.unknown()).optional(),
    filter_func: z
      .string()
      .min(10)
      .regex(/^function/)
      .optional(),
    priority: z.int().default(0),
    service_id: id.optional(),
    plugin_config_id: id.optional(),
    script_id: id.optional(),
    timeout: timeout.optional(),
    status: enabled,
  })
  .check(exactlyOne('uri', 'uris'), notBoth('host', 'hosts'), notBoth('remote_addr', 'remote_addrs'))
  .refine(
    (body) => ['plugins', 'script', 'service_id', 'upstream', 'upstream_id'].some((key) => key in body),
    NONE_OF_ANY,
  );

const ssl = z
  .strictObject({
    ...labelled,
    type: z.enum(['server', 'client']).default('server'),
    sni: hostName.optional(),
    snis: z.array(hostName).min(1).optional(),
    cert: certificate,
    key: privateKey,
    certs: z.array(certificate).optional(),
    keys: z.array(privateKey).optional(),
    client: z
      .looseObject({
        ca: certificate,
        depth: z.int().min(0).default(1),
        skip_mtls_uri_regex: setOf(z.string()).optional(),
      })
      .optional(),
    ssl_protocols: setOf(z.enum(['TLSv1.1', 'TLSv1.2', 'TLSv1.3']), 0).optional(),
    status: enabled,
  })
  .refine((body) => body.type === 'client' || 'sni' in body !== 'snis' in body, 'then clause did not match');

const streamRoute = z.strictObject({
  ...named,
  remote_addr: addressRange.optional(),
  server_addr: addressRange.optional(),
  server_port: port.optional(),
  sni: hostName.optional(),
  upstream: upstream.optional(),
  upstream_id: id.optional(),
  service_id: id.optional(),
  plugins: anyObject.optional(),
  protocol: anyObject.optional(),
});

const pluginSet = z.strictObject({ ...named, id, plugins: anyObject });

export const CREDENTIAL = z.strictObject({ ...named, id: z.string(), plugins: anyObject.optional() });

export const RESOURCES: Record<Kind, z.ZodType<Body>> = {
  upstreams: upstream,
  services: z.strictObject(proxying),
  routes: route,
  ssls: ssl,
  global_rules: z.strictObject({ ...stamped, id, plugins: anyObject }),
  plugin_configs: pluginSet,
  consumer_groups: pluginSet,
  consumers: z.strictObject({
    ...labelled,
    username: text(1, 256).regex(/^[\w-]+$/),
    group_id: id.optional(),
    plugins: anyObject.optional(),
  }),
  plugin_metadata: anyObject,
  stream_routes: streamRoute,
  protos: anyObject,
  secrets: anyObject,
};
