import type { Problem } from 'evenkeel';

import { sameJson } from '../../../../../../util/json.js';
import { itemsOf } from '../../../shared/rules/consent.js';
import type { Ingress } from '../resources.js';
import { ANNOTATION_PREFIX, type AnnotationName, type Annotations } from './annotations.js';

/** ingress-nginx's prefix, and the one that it had at first. */
const NGINX_KEY = /^(?:nginx\.)?ingress\.kubernetes\.io\/(.+)$/;

/** What an Ingress has been given by other means than ingress-nginx's annotations. */
interface Given {
  annotations: Annotations;
  plugins: ReadonlySet<string>;
  hasTls: boolean;
}

interface Protection {
  names: RegExp;
  what: string;
  /** What to do instead, where APISIX can do the same. */
  instead?: string;
  /** Whether the Ingress has this protection already, so that it can serve both controllers during a move. */
  isMet?: (value: string, given: Given) => boolean;
}

const set = (name: AnnotationName) => `Set ${ANNOTATION_PREFIX}${name} to the same value`;
const addPlugin = (name: string) => `Add the ${name} plugin in an ApisixPluginConfig`;

const sameRanges = (value: string, ours: string[] | undefined) => sameJson(itemsOf(value)?.sort(), ours?.toSorted());

const PROTECTIONS: Protection[] = [
  {
    names: /^(?:white|allow)list-source-range$/,
    what: 'an address list',
    instead: set('allowlist-source-range'),
    // cert-manager marks its solvers' Ingresses as open to everyone in this way.
    isMet: (value, { annotations }) =>
      itemsOf(value)?.includes('0.0.0.0/0') === true || sameRanges(value, annotations.list('allowlist-source-range')),
  },
  {
    names: /^(?:deny|black)list-source-range$/,
    what: 'an address list',
    instead: set('blocklist-source-range'),
    isMet: (value, { annotations }) => sameRanges(value, annotations.list('blocklist-source-range')),
  },
  {
    names: /^auth-url$/,
    what: 'a login',
    instead: set('auth-uri'),
    isMet: (value, { annotations }) => value === annotations.text('auth-uri'),
  },
  {
    names: /^(?:auth-(?:signin|method|response-headers|proxy-set-headers)|enable-global-auth)$/,
    what: 'a login',
    instead: `Set ${ANNOTATION_PREFIX}auth-uri to the login service`,
    isMet: (_, { plugins }) => plugins.has('forward-auth'),
  },
  {
    names: /^auth-(?:type|secret)$/,
    what: 'a login',
    instead: `Make consumers on the gateway, set ${ANNOTATION_PREFIX}auth-type to basicAuth, and remove this one`,
  },
  { names: /^auth-tls-(?:secret|verify-client|match-cn)$/, what: 'a client certificate' },
  { names: /^(?:ssl-passthrough|proxy-ssl-(?:secret|verify))$/, what: 'verified TLS to the backend' },
  {
    names: /^force-ssl-redirect$/,
    what: 'a redirect to HTTPS',
    instead: set('http-to-https'),
    isMet: (_, { plugins }) => plugins.has('redirect'),
  },
  {
    names: /^ssl-redirect$/,
    what: 'a redirect to HTTPS',
    instead: set('http-to-https'),
    isMet: (_, { plugins, hasTls }) => !hasTls || plugins.has('redirect'),
  },
  {
    names: /^(?:limit-(?:rps|rpm|connections)|global-rate-limit)$/,
    what: 'a rate limit',
    instead: addPlugin('limit-req, limit-count or limit-conn'),
    isMet: (_, { plugins }) => ['limit-req', 'limit-count', 'limit-conn'].some((name) => plugins.has(name)),
  },
  { names: /^enable-(?:modsecurity|owasp-core-rules)$/, what: 'a web application firewall' },
  { names: /-snippet$/, what: 'nginx configuration, which can hold any protection' },
];

export function nginxNameOf(key: string): string | undefined {
  return NGINX_KEY.exec(key)?.[1];
}

function protectionOf(key: string): Protection | undefined {
  const name = nginxNameOf(key);
  return name === undefined ? undefined : PROTECTIONS.find(({ names }) => names.test(name));
}

export function isNginxProtection(key: string): boolean {
  return protectionOf(key) !== undefined;
}

/** The protections that an Ingress asks of ingress-nginx, and would be served without. */
export function unmetNginxProtections(
  { metadata, spec }: Ingress,
  annotations: Annotations,
  plugins: ReadonlySet<string>,
): Problem[] {
  const given = { annotations, plugins, hasTls: Boolean(spec?.tls?.length) };
  return Object.entries(metadata.annotations ?? {}).flatMap(([key, text]) => {
    const [protection, value] = [protectionOf(key), text.trim()];
    if (!protection || /^(?:false|off|0|)$/i.test(value) || protection.isMet?.(value, given)) return [];
    return {
      reason: 'UnsupportedAnnotation',
      message: `annotation ${key} asks ingress-nginx for ${protection.what}, and Evenkeel does not apply it`,
      fix: protection.instead ? `${protection.instead}.` : 'Remove it only if the Ingress is safe without it.',
    };
  });
}
