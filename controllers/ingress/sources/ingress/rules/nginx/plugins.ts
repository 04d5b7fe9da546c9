import { compact, type Fields, type Json, type JsonObject, unlessEmpty } from '../../../../../../util/json.js';
import { unlessFrom } from './access.js';
import { type Affinity, SESSION_HEADER, setCookie } from './affinity.js';
import {
  type ClientCheck,
  clientHeaders,
  forgeableClientHeaders,
  refusedClients,
  withOwnSubjects,
} from './client-certificates.js';
import { forgeableHeaders, forwardAuth } from './external-auth.js';
import type { HostLocation } from './layout.js';
import { type Entry, isAcmeChallenge } from './locations.js';
import { redirectTo, rewriting, TO_HTTPS } from './redirects.js';
import { spellingsOf } from './spellings.js';
import { type Facts, filled } from './variables.js';

/** nginx answers redirects and preflights before it refuses anyone, and `redirect` has the priority 900. */
const AFTER_REDIRECTS = 800;

/** `forward-auth`, with the priority 2002, needs the header that the check of a password removes. */
const AFTER_EXTERNAL_AUTH = 1900;

const HSTS = { 'Strict-Transport-Security': 'max-age=31536000; includeSubDomains' };

/** A 401 that no backend sent is the login's. */
const LACKS_LOGIN = [
  ['status', '==', 401],
  ['upstream_status', '!', '~~', '.'],
];

/** A client must not set these. The gateway overwrites the usual spellings itself, but appends to X-Forwarded-For. */
const UNTRUSTED = [
  'x-forwarded-for',
  'proxy',
  ...['x-forwarded-for', 'x-forwarded-host', 'x-forwarded-proto', 'x-real-ip'].flatMap((name) =>
    spellingsOf(name).slice(1),
  ),
];

export const BLOCKED: JsonObject = { 'fault-injection': { abort: { http_status: 503 } } };

export function factsOf({ member, backend }: Entry): Facts {
  return {
    namespace: member.namespace,
    ingress_name: member.ingress.metadata.name,
    service_name: backend?.name ?? '',
    service_port: String(backend?.port?.number ?? backend?.port?.name ?? ''),
  };
}

/**
 * The plugins of a location, by name. A route holds each once, so several annotations may meet in one.
 * @param newSession Set for the route that issues the session cookie.
 */
export function pluginsOf(location: HostLocation, newSession?: Affinity): JsonObject {
  const { entry, rules } = location;
  const { member, path } = entry;
  const { redirects, rewrite } = member;
  const facts = factsOf(entry);
  if (location.redirect) return { redirect: withFacts(location.redirect, facts) };

  // ingress-nginx neither redirects nor rewrites for an Ingress that has only a default backend.
  const isCatchAll = entry.host === '' && location.place.type === 'default';
  const fixed = isCatchAll ? undefined : redirects.fixed;
  const rewritten = rewrite && rewrite.written !== path && !isCatchAll ? rewriting(rewrite, path, facts) : undefined;
  const ownRedirect =
    rewritten?.plugin === 'redirect'
      ? rewritten.config
      : fixed && redirectTo(filled(fixed.url, facts), fixed.code, redirects.isRelative);
  const isHttpsOnly =
    !isAcmeChallenge(entry) && (redirects.toHttps === 'always' || (redirects.toHttps === 'withTls' && rules.hasTls));
  const redirect = ownRedirect ?? (isHttpsOnly ? TO_HTTPS : undefined);
  const cookie = newSession && setCookie(newSession, path, isHttpsOnly);

  if (!entry.backend) {
    const notFound = { abort: { http_status: 404 }, _meta: redirect && { priority: AFTER_REDIRECTS } };
    return compact({ redirect, 'fault-injection': compact(notFound) });
  }
  const clients = rules.clientCheck && withOwnSubjects(rules.clientCheck, member.clientCheck);
  const rewrites = rewritten?.plugin === 'proxy-rewrite' ? rewritten.config : undefined;
  const prefix = rewrites && rewrite?.prefix;
  return compact({
    ...member.proxying,
    ...member.limits,
    ...refusals(entry, clients),
    ...logins(location, facts, clients),
    redirect,
    cors: member.cors,
    'proxy-rewrite': {
      // Without this setting the plugin would decode the path, and so turn `%2F` into a slash.
      ...(rewrites ?? { use_real_request_uri_unsafe: true }),
      headers: requestHeaders(entry, clients, {
        'X-Forwarded-Prefix': prefix && filled(prefix, facts),
        [SESSION_HEADER]: newSession && '${request_id}',
      }),
    },
    'response-rewrite': responseRewrite(location, facts, cookie),
  });
}

function withFacts({ uri, ...rest }: JsonObject, facts: Facts): JsonObject {
  return compact({ uri: typeof uri === 'string' ? filled(uri, facts) : uri, ...rest });
}

function hasLogin(entry: Entry): boolean {
  return !isAcmeChallenge(entry) && (entry.member.externalAuth ?? entry.member.basicAuth) !== undefined;
}

/** `ip-restriction` takes one list, so a second goes with the refusals of clients. */
function refusals(entry: Entry, clients: ClientCheck | undefined): Fields {
  const { denied, isEitherEnough } = entry.member.addresses;
  const allowed = isEitherEnough && hasLogin(entry) ? undefined : entry.member.addresses.allowed;
  const vars: Json[] = [
    ...(allowed && denied ? [[['remote_addr', 'ipmatch', denied]]] : []),
    ...(clients && !isAcmeChallenge(entry) ? refusedClients(clients) : []),
  ];
  return {
    'ip-restriction': allowed ? { whitelist: allowed } : denied && { blacklist: denied },
    'fault-injection':
      vars.length > 0 ? { abort: { http_status: 403, vars }, _meta: { priority: AFTER_REDIRECTS } } : undefined,
  };
}

function logins({ entry, place }: HostLocation, facts: Facts, clients: ClientCheck | undefined): Fields {
  if (!hasLogin(entry)) return {};
  const { addresses, basicAuth, externalAuth } = entry.member;
  const skip = unlessFrom(addresses.isEitherEnough ? addresses.allowed : undefined);
  const asked =
    externalAuth && forwardAuth(externalAuth, facts, place.hosts[0] ?? '', clients ? clientHeaders(clients) : {});
  return {
    'forward-auth': asked && compact({ ...asked, _meta: unlessEmpty(compact(skip)) }),
    'serverless-pre-function': basicAuth && {
      phase: 'access',
      functions: [basicAuth],
      _meta: compact({ priority: AFTER_EXTERNAL_AUTH, ...skip }),
    },
  };
}

function requestHeaders({ member }: Entry, clients: ClientCheck | undefined, more: Fields): JsonObject {
  return {
    set: compact({
      'X-Scheme': '${scheme}',
      'X-Forwarded-Scheme': '${scheme}',
      ...(clients && clientHeaders(clients)),
      ...more,
    }),
    remove: [
      ...UNTRUSTED,
      ...(clients ? forgeableClientHeaders(clients) : []),
      ...(member.externalAuth ? forgeableHeaders(member.externalAuth) : []),
    ],
  };
}

/** The plugin has one condition for all that it does. A sign-in needs that, and browsers then get HSTS along with it. */
function responseRewrite(
  { entry, rules }: HostLocation,
  facts: Facts,
  cookie: string | undefined,
): JsonObject | undefined {
  const { externalAuth, customHeaders } = entry.member;
  const hsts = rules.hasTls ? HSTS : undefined;
  if (externalAuth?.signIn && hasLogin(entry)) {
    const headers = { set: { ...hsts, Location: filled(externalAuth.signIn, facts) } };
    return { status_code: 302, headers, vars: LACKS_LOGIN };
  }
  if (!customHeaders && !cookie) return hsts && { headers: { set: hsts }, vars: [['scheme', '==', 'https']] };
  // Browsers ignore HSTS on plain HTTP, so it can go without its condition here.
  return { headers: compact({ set: unlessEmpty({ ...hsts, ...customHeaders }), add: cookie && [cookie] }) };
}
