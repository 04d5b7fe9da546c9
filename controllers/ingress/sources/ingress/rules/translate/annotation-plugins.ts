import type { Problem } from 'evenkeel';

import { compact, type Fields, unlessEmpty } from '../../../../../../util/json.js';
import { quote } from '../../../../../../util/text.js';
import { isAddressRange } from '../../../shared/rules/address-range.js';
import type { Plugin, Plugins } from '../../../shared/rules/plugins.js';
import { ANNOTATION_PREFIX, type AnnotationName, type Annotations, badAnnotation, integerOf } from './annotations.js';

type Reader = (annotations: Annotations) => Plugin | Problem | undefined;

const READERS: Reader[] = [
  redirect,
  rewrite,
  cors,
  csrf,
  methods,
  authType,
  sourceRanges,
  forwardAuth,
  responseRewrite,
];

export function annotationPlugins(annotations: Annotations): Plugins {
  const results = READERS.flatMap((read) => read(annotations) ?? []);
  return {
    plugins: results.filter((result) => 'config' in result),
    problems: results.filter((result) => 'reason' in result),
  };
}

function plugin(name: string, annotation: string, config: Fields): Plugin {
  return { name, config: compact(config), source: `annotation ${ANNOTATION_PREFIX}${annotation}` };
}

function redirect({ text, flag }: Annotations) {
  if (flag('http-to-https')) return plugin('redirect', 'http-to-https', { http_to_https: true });
  const uri = text('http-redirect');
  if (uri === undefined) return undefined;
  // Browsers remember a 301, so a slip must not fall back on it.
  const code = text('http-redirect-code') ?? '301';
  if (!/^30[1-8]$/.test(code)) return badAnnotation('http-redirect-code', `is ${quote(code)}, which is not 301 to 308`);
  return plugin('redirect', 'http-redirect', { uri, ret_code: Number(code) });
}

function rewrite({ text }: Annotations) {
  const uri = text('rewrite-target');
  const pattern = text('rewrite-target-regex');
  const template = text('rewrite-target-regex-template');
  if (uri?.startsWith('/') === false) return badAnnotation('rewrite-target', 'does not begin with a slash');
  if (uri && /(?<!\\)\$\{?\d/.test(uri)) {
    const fix = 'Use rewrite-target-regex and rewrite-target-regex-template instead.';
    return badAnnotation('rewrite-target', 'refers to a group such as $1, which would always be empty', fix);
  }
  if (pattern && template) {
    return plugin('proxy-rewrite', 'rewrite-target-regex', { uri, regex_uri: [pattern, template] });
  }
  return uri ? plugin('proxy-rewrite', 'rewrite-target', { uri }) : undefined;
}

function cors({ text, flag }: Annotations) {
  if (!flag('enable-cors')) return undefined;
  return plugin('cors', text('cors-allow-origin') ? 'cors-allow-origin' : 'enable-cors', {
    allow_origins: text('cors-allow-origin'),
    allow_methods: text('cors-allow-methods'),
    allow_headers: text('cors-allow-headers'),
  });
}

function csrf({ text, flag }: Annotations) {
  if (!flag('enable-csrf')) return undefined;
  const key = text('csrf-key');
  if (key) return plugin('csrf', 'csrf-key', { key });
  return badAnnotation('enable-csrf', 'is on, but csrf-key is missing', `Set ${ANNOTATION_PREFIX}csrf-key.`);
}

function methods({ list }: Annotations) {
  const refuse = (annotation: string, ...condition: (string | string[])[]) =>
    plugin('fault-injection', annotation, { abort: { http_status: 405, vars: [[['request_method', ...condition]]] } });
  const [allowed, blocked] = [list('http-allow-methods'), list('http-block-methods')];
  const isBlocked = new Set(blocked);
  const both = allowed?.find((method) => isBlocked.has(method));
  if (both) return badAnnotation('http-block-methods', `lists ${quote(both)}, which http-allow-methods allows`);
  if (allowed) return refuse('http-allow-methods', '!', 'in', allowed);
  return blocked && refuse('http-block-methods', 'in', blocked);
}

function authType({ text }: Annotations) {
  const type = text('auth-type');
  if (type === undefined) return undefined;
  if (type === 'basicAuth') return plugin('basic-auth', 'auth-type', {});
  if (type === 'keyAuth') return plugin('key-auth', 'auth-type', {});
  return badAnnotation('auth-type', `is ${quote(type)}, which is neither basicAuth nor keyAuth`);
}

function sourceRanges({ text, list }: Annotations) {
  const allow: AnnotationName = 'allowlist-source-range';
  const block: AnnotationName = 'blocklist-source-range';
  if (text(allow) && list(block)) {
    return badAnnotation(allow, `cannot be combined with ${block}`, 'Remove one of the two annotations.');
  }
  const name = text(allow) ? allow : block;
  const ranges = list(name);
  if (!ranges) return undefined;
  const malformed = ranges.find((range) => !isAddressRange(range));
  if (malformed) return badAnnotation(name, `lists ${quote(malformed)}, which is no IP address or CIDR range`);
  return plugin('ip-restriction', name, name === allow ? { whitelist: ranges } : { blacklist: ranges });
}

function forwardAuth({ text, list }: Annotations) {
  const uri = text('auth-uri');
  if (uri === undefined) return undefined;
  return plugin('forward-auth', 'auth-uri', {
    uri,
    ssl_verify: text('auth-ssl-verify') !== 'false',
    request_headers: list('auth-request-headers'),
    upstream_headers: list('auth-upstream-headers'),
    client_headers: list('auth-client-headers'),
  });
}

function responseRewrite({ text, flag, list }: Annotations) {
  if (!flag('enable-response-rewrite')) return undefined;
  const code = text('response-rewrite-status-code') ?? '0';
  const status = integerOf(code);
  if (status === undefined)
    return badAnnotation('response-rewrite-status-code', `is ${quote(code)}, which is no number`);
  const pairs = (list('response-rewrite-set-header') ?? []).flatMap((item): [string, string][] => {
    const colon = item.indexOf(':');
    return colon < 0 ? [] : [[item.slice(0, colon), item.slice(colon + 1)]];
  });
  const headers = compact({
    add: list('response-rewrite-add-header'),
    set: unlessEmpty(Object.fromEntries(pairs)),
    remove: list('response-rewrite-remove-header'),
  });
  return plugin('response-rewrite', 'response-rewrite-*', {
    status_code: status === 0 ? undefined : status,
    body: text('response-rewrite-body'),
    body_base64: flag('response-rewrite-body-base64') || undefined,
    headers: unlessEmpty(headers),
  });
}
