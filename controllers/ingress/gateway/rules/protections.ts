import { distinct } from '../../../../engine/rules/collections.js';
import { isObject, type Json, type JsonObject } from '../../../../engine/rules/json.js';
import { textsOf } from './objects.js';

const EVERY_ADDRESS = /\/0$/;

/** Plugins that keep someone out whatever their settings. Those with one name can stand in for each other. */
const BY_NAME: [plugin: RegExp, protection: string][] = [
  [/-auth$|^(?:openid-connect|authz-casdoor|wolf-rbac)$/, 'login'],
  [/^(?:authz-casbin|authz-keycloak|opa|consumer-restriction|acl)$/, 'access rules'],
  [/^csrf$/, 'CSRF check'],
  [/^limit-(?:conn|count|req)$/, 'rate limit'],
  [/^(?:ua-restriction|referer-restriction|uri-blocker|request-validation|chaitin-waf)$/, 'request filter'],
];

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
  if (name === 'redirect') return config.http_to_https ? 'HTTPS redirect' : undefined;
  if (name === 'fault-injection') return config.abort ? 'refusal of some requests' : undefined;
  if (name !== 'ip-restriction') return BY_NAME.find(([plugin]) => plugin.test(name))?.[1];
  if (!config.whitelist) return 'block list';
  return textsOf(config.whitelist).some((range) => EVERY_ADDRESS.test(range)) ? undefined : 'allow list';
}
