import type { Json } from '../../../../../../util/json.js';
import type { Balancing } from './upstream.js';
import { cookieName, count, flag, matching, oneOf, type Values } from './values.js';

// APISIX can hash a cookie, but issues none. So a path gets a second route, for requests that lack the cookie. That
// one sets the cookie and this header to the request's ID, and the hash is the same of either.
export const SESSION_HEADER = 'X-Evenkeel-Session';

export interface Affinity {
  cookie: string;
  path?: string;
  isSecure: boolean;
  /** The cookie's other attributes. */
  attributes: string[];
}

const COOKIE_PATH = /^\/[\w./~%@+=-]*$/;

export function readAffinity(values: Values): Affinity | undefined {
  if (values.read('affinity', oneOf('cookie')) === undefined) return undefined;
  const outcome = values.text('auth-signin')
    ? "gets no cookie beside auth-signin, and keeps to a pod by the client's address"
    : 'with its cookie may reach another pod after scaling';
  values.approximate('affinity', `GET ${values.url} ${outcome}`);
  if (values.read('affinity-mode', oneOf('balanced', 'persistent')) === 'persistent') {
    values.approximate('affinity-mode', `GET ${values.url} with its cookie may reach a pod that was just added`);
  }
  const domain = values.read('session-cookie-domain', matching(/^[\w.-]+$/, 'a domain'));
  const maxAge = values.read('session-cookie-max-age', count) ?? values.read('session-cookie-expires', count);
  const sameSite = values.read('session-cookie-samesite', oneOf('None', 'Lax', 'Strict'));
  return {
    cookie: values.read('session-cookie-name', cookieName) ?? 'INGRESSCOOKIE',
    path: values.read('session-cookie-path', matching(COOKIE_PATH, 'a plain path')),
    isSecure: values.read('session-cookie-secure', flag) === true,
    attributes: [
      ...(domain ? [`Domain=${domain}`] : []),
      ...(maxAge === undefined ? [] : [`Max-Age=${maxAge}`]),
      ...(sameSite ? [`SameSite=${sameSite}`] : []),
    ],
  };
}

/** With neither the cookie nor the header, APISIX hashes the client's address. */
export function stickyBalancing({ cookie }: Affinity): Balancing {
  const header = SESSION_HEADER.toLowerCase().replaceAll('-', '_');
  return { type: 'chash', key: `\${cookie_${cookie}}\${http_${header}}` };
}

export function cookieCondition({ cookie }: Affinity, isPresent: boolean): Json[] {
  return [`cookie_${cookie}`, ...(isPresent ? [] : ['!']), '~~', '.'];
}

/** @param path The route's own path. A pattern is of no use to a browser, which then gets the cookie for the host. */
export function setCookie(affinity: Affinity, path: string, isHttpsOnly: boolean): string {
  return [
    `Set-Cookie: ${affinity.cookie}=\${request_id}`,
    `Path=${affinity.path ?? (COOKIE_PATH.test(path) ? path : '/')}`,
    ...affinity.attributes,
    ...(affinity.isSecure || isHttpsOnly ? ['Secure'] : []),
    'HttpOnly',
  ].join('; ');
}
