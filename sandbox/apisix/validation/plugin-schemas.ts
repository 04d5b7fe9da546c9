import { z } from 'zod';
import type { Body } from '../objects.js';
import { compilePcre } from '../../../controllers/ingress/gateway/rules/routing/pcre.js';
import { varsProblem } from '../../../controllers/ingress/gateway/rules/routing/vars.js';
import {
  addressRange,
  anyObject,
  between,
  exactlyOne,
  id,
  NONE_OF_ONE,
  notBoth,
  notEmpty,
  table,
  text,
} from './fields.js';
import { upstream } from './resources.js';

const off = z.boolean().default(false);
const strings = z.array(z.string());
const origins = z.string().regex(/^(\*{1,2}|null|\w+:\/\/[^,]+(,\w+:\/\/[^,]+)*)$/);
const headerValues = z.record(z.string(), z.union([z.string(), z.number()])).check(notEmpty());
const quota = z.custom(
  (value) => typeof value === 'string' || (Number.isInteger(value) && Number(value) > 0),
  NONE_OF_ONE,
);

const vars = z.array(z.unknown()).superRefine((expression, context) => {
  const problem = varsProblem(expression);
  if (problem) context.addIssue(problem);
});

const patternsAndTemplates = strings.min(2).superRefine((items, context) => {
  if (items.length % 2 === 1) context.addIssue('The length of regex_uri should be an even number');
  for (let index = 0; index + 1 < items.length; index += 2) {
    const [pattern = '', template = ''] = items.slice(index);
    const invalid = `invalid regex_uri(${pattern}, ${template})`;
    if (!compilePcre(pattern)) context.addIssue(`${invalid}: pcre_compile() failed`);
    // A template may refer to groups by number, and to nothing else.
    if (template.replace(/\$(\$|\d|\{\d+\})/g, '').includes('$')) {
      context.addIssue(`${invalid}: failed to compile the replacement template`);
    }
  }
});

const injection = { percentage: between(0, 100).optional(), vars: z.array(vars).max(20).optional() };

const headerEdits = z.looseObject({
  add: z
    .array(z.string().regex(/^[^:]+:[^:]*[^/]$/))
    .min(1)
    .optional(),
  set: headerValues.optional(),
  remove: z
    .array(z.string().regex(/^[^:]+$/))
    .min(1)
    .optional(),
});

const limit = {
  key: z.string(),
  key_type: z.enum(['var', 'var_combination']).default('var'),
  rejected_code: between(200, 599).default(503),
  allow_degradation: off,
};

const weightedUpstream = z.looseObject({
  upstream_id: id.optional(),
  upstream: upstream.optional(),
  weight: z.int().min(0).default(1),
});

const splitRule = z.looseObject({
  match: z.array(z.looseObject({ vars })).optional(),
  weighted_upstreams: z.array(table(weightedUpstream)).min(1).max(20).optional(),
});

/** The plugins that Evenkeel makes from annotations and fields. Any other known plugin takes any object. */
export const CONFIGS: Record<string, z.ZodType<Body>> = {
  'jwt-auth': z.looseObject({
    header: z.string().default('authorization'),
    query: z.string().default('jwt'),
    cookie: z.string().default('jwt'),
    hide_credentials: off,
  }),
  'ldap-auth': z.looseObject({
    base_dn: z.string(),
    ldap_uri: z.string(),
    use_tls: off,
    uid: z.string().default('cn'),
  }),
  'wolf-rbac': z.looseObject({
    appid: z.string().default('unset'),
    server: z.string().default('http://127.0.0.1:12180'),
    header_prefix: z.string().default('X-'),
  }),
  'client-control': z.looseObject({ max_body_size: z.int().min(0).optional() }),
  'proxy-control': z.looseObject({ request_buffering: z.boolean().default(true) }),
  'limit-req': z.looseObject({ ...limit, rate: z.number().positive(), burst: z.number().min(0), nodelay: off }),
  'limit-conn': z.looseObject({
    ...limit,
    conn: quota,
    burst: z.union([z.int().min(0), z.string()]),
    default_conn_delay: z.number().positive(),
    only_use_default_delay: off,
  }),
  'traffic-split': z.looseObject({ rules: z.array(table(splitRule)).optional() }),
  'basic-auth': z.looseObject({ hide_credentials: off }),
  'key-auth': z.looseObject({
    header: z.string().default('apikey'),
    query: z.string().default('apikey'),
    hide_credentials: off,
  }),
  cors: z
    .looseObject({
      allow_origins: origins.default('*'),
      allow_methods: z.string().default('*'),
      allow_headers: z.string().default('*'),
      expose_headers: z.string().optional(),
      allow_credential: off,
      max_age: z.int().default(5),
    })
    .refine(
      (cors) =>
        !cors.allow_credential ||
        ![cors.allow_origins, cors.allow_methods, cors.allow_headers, cors.expose_headers].includes('*'),
      "you can not set '*' for other option when 'allow_credential' is true",
    ),
  csrf: z.looseObject({
    key: z.string(),
    name: z.string().default('apisix-csrf-token'),
    expires: z.int().default(7200),
  }),
  'fault-injection': z
    .looseObject({
      abort: z.looseObject({ ...injection, http_status: z.int().min(200), body: z.string().optional() }).optional(),
      delay: z.looseObject({ ...injection, duration: z.number().min(0) }).optional(),
    })
    .check(notEmpty()),
  'forward-auth': z.looseObject({
    uri: z.string(),
    ssl_verify: z.boolean().default(true),
    request_method: z.enum(['GET', 'POST']).default('GET'),
    request_headers: strings.default([]),
    upstream_headers: strings.default([]),
    client_headers: strings.default([]),
    timeout: between(1, 60_000).default(3000),
    keepalive: z.boolean().default(true),
    keepalive_pool: z.int().min(1).default(5),
    keepalive_timeout: z.int().min(1000).default(60_000),
    allow_degradation: off,
    status_on_error: between(200, 599).default(403),
  }),
  'ip-restriction': z
    .looseObject({
      whitelist: z.array(addressRange).min(1).optional(),
      blacklist: z.array(addressRange).min(1).optional(),
      message: text(1, 1024).default('Your IP address is not allowed'),
      response_code: between(403, 404).default(403),
    })
    .check(exactlyOne('whitelist', 'blacklist')),
  'limit-count': z
    .looseObject({
      count: quota.optional(),
      time_window: quota.optional(),
      key: z.string().default('remote_addr'),
      key_type: z.enum(['var', 'var_combination', 'constant']).default('var'),
      policy: z.enum(['local', 'redis', 'redis-cluster', 'redis-sentinel']).default('local'),
      rejected_code: between(200, 599).default(503),
      allow_degradation: off,
      show_limit_quota_header: z.boolean().default(true),
    })
    .refine((config) => ('count' in config && 'time_window' in config) !== 'rules' in config, NONE_OF_ONE),
  prometheus: z.looseObject({ prefer_name: off }),
  'proxy-rewrite': z.looseObject({
    uri: text(1, 4096).regex(/^\//).optional(),
    regex_uri: patternsAndTemplates.optional(),
    host: z
      .string()
      .regex(/^[A-Za-z\d.-]+(:\d{1,5})?$/)
      .optional(),
    headers: anyObject.optional(),
    use_real_request_uri_unsafe: off,
  }),
  redirect: z
    .looseObject({
      uri: z.string().min(2).optional(),
      regex_uri: patternsAndTemplates.optional(),
      http_to_https: z.boolean().optional(),
      ret_code: z.int().min(200).default(302),
      encode_uri: off,
      append_query_string: off,
    })
    .check(exactlyOne('uri', 'regex_uri', 'http_to_https')),
  'response-rewrite': z
    .looseObject({
      status_code: between(200, 598).optional(),
      body: z.string().optional(),
      body_base64: off,
      headers: z.union([headerValues, headerEdits]).optional(),
      vars: vars.optional(),
    })
    .check(notBoth('body', 'filters'))
    .refine(
      ({ body, body_base64 }) => !body_base64 || /^[A-Za-z\d+/]+={0,2}$/.test(body ?? ''),
      'invalid base64 content',
    ),
};

const HMAC_ALGORITHMS = ['HS256', 'HS384', 'HS512'];
const PUBLIC_KEY_ALGORITHMS = ['RS', 'ES', 'PS'].flatMap((family) => [256, 384, 512].map((bits) => `${family}${bits}`));

/** On a consumer, a login plugin holds a credential instead of its settings. */
export const CREDENTIALS: Record<string, z.ZodType<Body>> = {
  'key-auth': z.looseObject({ key: z.string() }),
  'basic-auth': z.looseObject({ username: z.string(), password: z.string() }),
  'hmac-auth': z.looseObject({ key_id: text(1, 256), secret_key: text(1, 256) }),
  'ldap-auth': z.looseObject({ user_dn: z.string() }),
  'jwt-auth': z
    .looseObject({
      key: z.string().min(1),
      secret: z.string().min(1).optional(),
      algorithm: z.enum([...HMAC_ALGORITHMS, ...PUBLIC_KEY_ALGORITHMS, 'EdDSA']).default('HS256'),
      exp: z.int().min(1).default(86_400),
      base64_secret: off,
      lifetime_grace_period: z.int().min(0).default(0),
    })
    .refine(
      (jwt) => !HMAC_ALGORITHMS.includes(jwt.algorithm) || 'secret' in jwt,
      'property "secret" is required when using HS based algorithms',
    )
    .refine(
      (jwt) => HMAC_ALGORITHMS.includes(jwt.algorithm) || 'public_key' in jwt,
      `failed to validate dependent schema for "algorithm": ${NONE_OF_ONE}`,
    ),
};

export const METADATA: Record<string, z.ZodType<Body>> = {
  'azure-functions': z.looseObject({ master_apikey: z.string().default(''), master_clientid: z.string().default('') }),
  cors: z.looseObject({ allow_origins: z.record(z.string(), origins).optional() }),
};
