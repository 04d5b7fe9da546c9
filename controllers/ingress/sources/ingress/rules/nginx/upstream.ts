import { secretText } from 'evenkeel/engine';

import { compact, type Fields, type JsonObject } from '../../../../../../util/json.js';
import { accepted, refused } from '../../../../../../util/parsed.js';
import { quote } from '../../../../../../util/text.js';
import { keyPairOf, UNREAD_PAIR } from '../../../shared/rules/key-pair.js';
import type { Cluster } from '../cluster.js';
import { ignored } from './findings.js';
import { readObject } from './objects.js';
import { HOST_NAME, referenceIn } from './references.js';
import { NGINX_PREFIX, type NginxName } from './table.js';
import { count, flag, matching, oneOf, type Parser, type Values } from './values.js';
import { factVariables, requestVariables, template, type Variables } from './variables.js';

/** A BackendTrafficPolicy beats these, and an annotation beats that. */
export const UPSTREAM_DEFAULTS = { retries: 2, timeout: { connect: 5, send: 60, read: 60 } };

export interface UpstreamSettings {
  fields: JsonObject;
  /** The template of the Host that the backend gets. */
  host?: string;
  viaClusterIP: boolean;
  /** The key of the Service that stands in while the backend has no pod. */
  fallback?: string;
}

export function readUpstream(values: Values, cluster: Cluster): UpstreamSettings {
  const scheme = values.read('backend-protocol', oneOf('http', 'https', 'grpc', 'grpcs'));
  const tls = readClientCertificate(values, cluster);
  return {
    fields: compact({
      scheme,
      timeout: readTimeouts(values),
      ...readRetries(values),
      tls: scheme?.endsWith('s') ? tls : undefined,
    }),
    host: values.read('upstream-vhost', virtualHost),
    viaClusterIP: values.read('service-upstream', flag) === true,
    fallback: readFallback(values, cluster),
  };
}

/** `$host` asks for what the gateway does anyway. */
const virtualHost: Parser<string | undefined> = (text) => {
  if (/^\$(?:best_)?(?:http_)?host$/.test(text)) return accepted(undefined);
  const name = text.replace(/\$\{?\w+\}?/g, 'x').replace(/:\d+$/, '');
  return HOST_NAME.test(name) && !name.startsWith('*') ? template(factVariables)(text) : refused('is not a host name');
};

/** In seconds. The gateway counts milliseconds in 32 bits. */
const LONGEST_TIMEOUT = 2_000_000;

function readTimeouts(values: Values): JsonObject | undefined {
  const seconds = (annotation: NginxName) => {
    const text = values.text(annotation);
    const parsed = count(text ?? '');
    if (parsed.ok && parsed.value > 0) return Math.min(parsed.value, LONGEST_TIMEOUT);
    if (text === undefined) return undefined;
    const message = `annotation ${NGINX_PREFIX}${annotation} is ${quote(text)}, so the default applies`;
    const fix = 'Give the seconds as a number without a unit.';
    values.report(ignored({ annotation, message, fix, ...(!parsed.ok && { isSameInNginx: true }) }));
    return undefined;
  };
  const asked = compact({
    connect: seconds('proxy-connect-timeout'),
    send: seconds('proxy-send-timeout'),
    read: seconds('proxy-read-timeout'),
  });
  return Object.keys(asked).length > 0 ? { ...UPSTREAM_DEFAULTS.timeout, ...asked } : undefined;
}

/** APISIX stops once it has tried every node, so this many retries are as good as no limit. */
const UNLIMITED_RETRIES = 100;

function readRetries(values: Values): Fields {
  const cases = values.read('proxy-next-upstream', matching(/^[a-z][\w\s]*$/, 'a list of cases'))?.split(/\s+/) ?? [];
  if (cases.includes('off')) return { retries: 0 };
  if (cases.length > 0 && cases.toSorted().join() !== 'error,timeout') {
    values.approximate('proxy-next-upstream', `GET ${values.url} that one pod answers with 502 is not sent to another`);
  }
  const tries = values.read('proxy-next-upstream-tries', count);
  const limit = values.read('proxy-next-upstream-timeout', count) ?? 0;
  return {
    retries: tries === 0 ? UNLIMITED_RETRIES : tries && tries - 1,
    retry_timeout: limit > 0 ? limit : undefined,
  };
}

/** A Secret with only a CA gives no certificate, and its CA matters only to `proxy-ssl-verify`. */
function readClientCertificate(values: Values, { secrets }: Cluster): JsonObject | undefined {
  const pair = readObject(values, 'proxy-ssl-secret', {
    kind: 'Secret',
    objects: secrets,
    parse: (secret) =>
      secretText(secret, 'ca.crt') && !secretText(secret, 'tls.crt') ? accepted(undefined) : keyPairOf(secret),
    unread: UNREAD_PAIR,
  });
  return pair && { client_cert: pair.cert, client_key: pair.key };
}

function readFallback(values: Values, { services }: Cluster): string | undefined {
  const key = referenceIn(values.ingress, 'default-backend');
  const isThere = key !== undefined && services.get(key)?.spec?.ports?.length;
  const found = values.read('default-backend', () =>
    isThere ? accepted(key) : refused("names no Service with a port in the Ingress's namespace"),
  );
  if (found) values.approximate('default-backend', `GET ${values.url} reaches it without the header X-Code`);
  return found;
}

const hashVariables: Variables = (name) =>
  /^(?:uri|(?:http|cookie|arg)_\w+)$/.test(name)
    ? name
    : requestVariables(name === 'binary_remote_addr' ? 'remote_addr' : name);

/** How a pod is picked. The key is a template. */
export type Balancing = { type: 'ewma' } | { type: 'chash'; key: string };

export function readBalancing(values: Values): Balancing | undefined {
  const key = values.read('upstream-hash-by', template(hashVariables));
  if (key !== undefined) {
    values.approximate('upstream-hash-by', `GET ${values.url} keeps to one pod, but maybe another than before`);
    return { type: 'chash', key };
  }
  return values.read('load-balance', oneOf('round_robin', 'ewma')) === 'ewma' ? { type: 'ewma' } : undefined;
}
