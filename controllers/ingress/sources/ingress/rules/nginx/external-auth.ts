import { compact, type JsonObject, unlessEmpty } from '../../../../../../util/json.js';
import { refused } from '../../../../../../util/parsed.js';
import type { Cluster } from '../cluster.js';
import { readHeaders } from './objects.js';
import { nginxHostsOf } from './references.js';
import { spellingsOf, trustedHeaderName } from './spellings.js';
import { count, flag, headerName, listOf, oneOf, type Parser, type Values } from './values.js';
import {
  type Facts,
  factVariables,
  filled,
  requestVariables,
  template,
  urlTemplate,
  type Variables,
} from './variables.js';

/** `forward-auth` cannot pass on all of a request's headers, so it passes on those that login services read. */
const PASSED_ON = ['Authorization', 'Cookie', 'X-API-Key', 'Accept', 'Origin', 'User-Agent', 'X-Requested-With'];

export interface ExternalAuth {
  url: string;
  /** Templates, by the name of each header that the service gets besides. */
  headers: Record<string, string>;
  /** The headers that the backend gets from the service, and must never get from a client. */
  responseHeaders: string[];
  /** The template of the URL that a request without a login is sent to. */
  signIn?: string;
  options: JsonObject;
}

export function readExternalAuth(values: Values, cluster: Cluster): ExternalAuth | undefined {
  const url = values.read('auth-url', authUrl(nginxHostsOf(values.ingress)));
  if (url === undefined) return undefined;
  values.approximate('auth-url', `GET ${values.url} with a token in the header X-Token is checked without it`);
  const method = values.read('auth-method', oneOf('GET', 'POST'));
  if (method === 'POST') values.approximate('auth-method', `POST ${values.url} shows its body to the login service`);
  const setsCookie = values.read('auth-always-set-cookie', flag) === true;
  if (setsCookie) values.approximate('auth-always-set-cookie', `GET ${values.url} with a login gets no new cookie`);
  const pool = values.read('auth-keepalive', count) ?? 0;
  const idleSeconds = values.read('auth-keepalive-timeout', count) ?? 0;

  return {
    url,
    headers: {
      'X-Original-URL': '${scheme}://${http_host}${real_request_uri}',
      'X-Original-Method': '${request_method}',
      'X-Real-IP': '${remote_addr}',
      'X-Auth-Request-Redirect':
        values.read('auth-request-redirect', template(requestVariables)) ?? '${real_request_uri}',
      ...(method && { 'X-Original-URI': '${real_request_uri}', 'X-Scheme': '${scheme}' }),
      ...readHeaders(values, 'auth-proxy-set-headers', cluster, template(requestVariables)),
    },
    responseHeaders: values.read('auth-response-headers', listOf(trustedHeaderName)) ?? [],
    signIn: readSignIn(values),
    options: compact({
      request_method: method,
      client_headers: ['WWW-Authenticate', ...(setsCookie ? ['Set-Cookie'] : [])],
      keepalive_pool: pool > 0 ? pool : undefined,
      keepalive_timeout: idleSeconds > 0 ? idleSeconds * 1000 : undefined,
    }),
  };
}

/** The plugin takes its URL as text, so `$host` is written in for each route, which must then have one host. */
function authUrl(hosts: readonly string[]): Parser<string> {
  const hasOnlyNames = hosts.every((host) => /^[\w-]/.test(host));
  const variables: Variables = (name) =>
    hasOnlyNames && /^(?:best_)?(?:http_)?host$/.test(name) ? 'host' : factVariables(name);
  return (text) => (/^https?:\/\/[^/?#]/.test(text) ? urlTemplate(variables)(text) : refused('is not an HTTP URL'));
}

function readSignIn(values: Values): string | undefined {
  const variables: Variables = (name) => requestVariables(name === 'escaped_request_uri' ? 'request_uri' : name);
  const url = values.read('auth-signin', urlTemplate(variables));
  if (url === undefined) return undefined;
  values.approximate('auth-signin', `GET ${values.url}?a=1&b=2 comes back from the login without b=2`);
  const parameter = values.read('auth-signin-redirect-param', headerName) ?? 'rd';
  const [, query] = url.split('?');
  if (new URLSearchParams(query).get(parameter)) return url;
  return `${url}${query === undefined ? '?' : '&'}${parameter}=\${scheme}://\${http_host}\${real_request_uri}`;
}

/** @param headers More templates of headers for the service. */
export function forwardAuth(auth: ExternalAuth, facts: Facts, host: string, headers: Facts): JsonObject {
  const extra = Object.entries({ ...auth.headers, ...headers });
  return compact({
    uri: filled(auth.url, { ...facts, host }),
    ssl_verify: false,
    status_on_error: 500,
    timeout: 60_000,
    request_headers: PASSED_ON,
    extra_headers: Object.fromEntries(extra.map(([name, value]) => [name, filled(value, facts)])),
    upstream_headers: unlessEmpty(auth.responseHeaders),
    ...auth.options,
  });
}

/**
 * The headers to take from a request before the login. Older gateways leave a client's own in place when the service
 * sends none, and all do when the login is skipped. The service itself still needs those that are passed on.
 */
export function forgeableHeaders({ responseHeaders }: ExternalAuth): string[] {
  return responseHeaders.flatMap(spellingsOf).filter((name) => !PASSED_ON.some((each) => each.toLowerCase() === name));
}
