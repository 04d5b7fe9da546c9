import { distinct } from '../../../../util/collections.js';
import { isObject, type Json, type JsonObject } from '../../../../util/json.js';
import { closest } from '../../../../util/suggest.js';
import { textOf, textsOf } from './objects.js';

const EVERY_ADDRESS = /\/0$/;

/** Plugins that keep someone out whatever their settings. Those with one name can stand in for each other. */
const BY_NAME: [plugin: RegExp, protection: string][] = [
  [/-auth$|^(?:openid-connect|authz-casdoor|wolf-rbac)$/, 'login'],
  [/^(?:authz-casbin|authz-keycloak|opa|consumer-restriction|acl)$/, 'access rules'],
  [/^csrf$/, 'CSRF check'],
  [/^limit-(?:conn|count|req)$/, 'rate limit'],
  [/^(?:ua-restriction|referer-restriction|uri-blocker|request-validation|chaitin-waf)$/, 'request filter'],
];

/** The plugins that people run on a whole gateway, and that decide nothing about who may come in. */
const HARMLESS = [
  ...['prometheus', 'node-status', 'datadog', 'zipkin', 'skywalking', 'opentelemetry', 'request-id', 'real-ip'],
  ...['syslog', 'loggly', 'google-cloud-logging', 'splunk-hec-logging', 'tencent-cloud-cls', 'log-rotate', 'lago'],
  ...['cors', 'gzip', 'brotli', 'echo', 'redirect', 'proxy-rewrite', 'response-rewrite', 'body-transformer'],
  ...['proxy-cache', 'proxy-mirror', 'proxy-control', 'proxy-buffering', 'client-control', 'attach-consumer-label'],
  ...['limit-conn', 'limit-count', 'limit-req', 'api-breaker', 'traffic-split', 'grpc-web', 'error-page', 'public-api'],
];

/**
 * Whether to go without this plugin may let someone in. A name that we do not know may be a login that is misspelt, or
 * a custom one, so it counts unless it is a slip of a harmless name.
 */
export function mayControlAccess(name: string, config: JsonObject = {}): boolean {
  if (isObject(config._meta) && config._meta.disable === true) return false;
  if (name === 'ip-restriction' || protectionOf(name, config)) return controlsAccess({ [name]: config });
  return !name.endsWith('-logger') && !HARMLESS.includes(name) && closest(name, HARMLESS) === undefined;
}

/** What some plugins keep requests out by, in the user's words. */
export function protectionsIn(plugins: Json | undefined): string[] {
  const running = Object.entries(isObject(plugins) ? plugins : {}).flatMap(([name, config]) =>
    isObject(config) && !(isObject(config._meta) && config._meta.disable === true) ? { name, config } : [],
  );
  return distinct(running.flatMap(({ name, config }) => protectionOf(name, config) ?? []));
}

/** Whether some of these plugins decide who may come in. To go without a rate limit or a redirect exposes nothing. */
export function controlsAccess(plugins: Json | undefined): boolean {
  return protectionsIn(plugins).some((protection) => protection !== 'rate limit' && protection !== 'HTTPS redirect');
}

function protectionOf(name: string, config: JsonObject): string | undefined {
  if (name === 'redirect')
    return config.http_to_https || textOf(config.uri).startsWith('https://$host$') ? 'HTTPS redirect' : undefined;
  if (name === 'fault-injection') return config.abort ? 'refusal of some requests' : undefined;
  // The ingress-nginx dialect checks htpasswd hashes in Lua, and marks that function with a comment.
  if (name === 'serverless-pre-function')
    return textsOf(config.functions)[0]?.startsWith('-- basic auth') ? 'login' : undefined;
  if (name !== 'ip-restriction') return BY_NAME.find(([plugin]) => plugin.test(name))?.[1];
  if (!config.whitelist) return 'block list';
  return textsOf(config.whitelist).some((range) => EVERY_ADDRESS.test(range)) ? undefined : 'allow list';
}
