import type { JsonObject } from '../../../../../../util/json.js';
import { refused } from '../../../../../../util/parsed.js';
import type { NginxName } from './table.js';
import { count, flag, type Parser, type Values } from './values.js';
import { type Facts, factVariables, filled, requestVariables, template, urlTemplate } from './variables.js';

export interface Redirects {
  /** When HTTP is sent to HTTPS. */
  toHttps: 'never' | 'withTls' | 'always';
  /** Where every request is sent. The URL is a template. */
  fixed?: { url: string; code: number };
  /** The template of the path that `/` is sent to. */
  appRoot?: string;
  isRelative: boolean;
}

export function readRedirects(values: Values): Redirects {
  const [isAsked, isForced] = [values.read('ssl-redirect', flag), values.read('force-ssl-redirect', flag)];
  const fixed = (name: NginxName, codeName: NginxName, usual: number, highest: number) => {
    const url = values.read(name, urlTemplate(requestVariables));
    const code = values.read(codeName, count) ?? usual;
    return url === undefined ? undefined : { url, code: code >= 300 && code <= highest ? code : usual };
  };
  values.read('from-to-www-redirect', flag);
  if (values.read('preserve-trailing-slash', flag) === false) {
    values.approximate('preserve-trailing-slash', `GET ${values.url} over HTTP keeps a final slash in its redirect`);
  }
  return {
    toHttps: isForced ? 'always' : isAsked === false ? 'never' : 'withTls',
    fixed:
      fixed('temporal-redirect', 'temporal-redirect-code', 302, 307) ??
      fixed('permanent-redirect', 'permanent-redirect-code', 301, 308),
    appRoot: values.read('app-root', (text) =>
      /^\/./.test(text) ? urlTemplate(requestVariables)(text) : refused('is not a path below /'),
    ),
    isRelative: values.read('relative-redirects', flag) === true,
  };
}

/**
 * The plugin's own `http_to_https` would answer 301, and name the port that the gateway listens on. The second
 * condition prevents a loop behind a load balancer that ends TLS and that the gateway trusts.
 */
export const TO_HTTPS: JsonObject = {
  uri: 'https://$host$real_request_uri',
  ret_code: 308,
  _meta: {
    filter: [
      ['scheme', '==', 'http'],
      ['http_x_forwarded_proto', '~=', 'https'],
    ],
  },
};

export function redirectTo(url: string, code: number, isRelative = false): JsonObject {
  return { uri: url.startsWith('/') && !isRelative ? `\${scheme}://\${http_host}${url}` : url, ret_code: code };
}

export interface Rewrite {
  /** As it is written, since a path that equals it is not rewritten. */
  written: string;
  /** A template, in which a number names a group of the path. */
  target: string;
  /** The template of the header X-Forwarded-Prefix. */
  prefix?: string;
}

/** APISIX expands either groups or variables in one setting, and would escape a variable twice in a path. */
const target: Parser<string> = (text) => {
  if (!/^(?:\/|\$\{?\d|(?:https?|\$scheme):\/\/)\S*$/.test(text)) return refused('is not a path or a URL');
  const groups = (name: string) => (/^[1-9]$/.test(name) ? name : factVariables(name));
  return template(/^\/|\$\{?\d/.test(text) ? groups : requestVariables)(text);
};

export function readRewrite(values: Values): Rewrite | undefined {
  const [written, parsed] = [values.text('rewrite-target'), values.read('rewrite-target', target)];
  if (written === undefined || parsed === undefined) return undefined;
  if (/\?$|\?.*\$\{\d/.test(parsed)) {
    values.approximate('rewrite-target', `GET ${values.url}?a=1 may reach the backend with another query`);
  }
  const prefix = values.read('x-forwarded-prefix', template(factVariables));
  return { written, target: parsed.replace(/\?$/, ''), prefix };
}

/** How a path is rewritten: by settings of `proxy-rewrite`, or for a URL by those of `redirect`. */
export function rewriting(
  rewrite: Rewrite,
  path: string,
  facts: Facts,
): { plugin: 'proxy-rewrite' | 'redirect'; config: JsonObject } {
  const to = filled(rewrite.target, facts);
  // nginx replaces the whole path, and APISIX only what the pattern matches.
  const config: JsonObject = /\$\{\d/.test(to)
    ? { regex_uri: [`(?i)^[\\s\\S]*?(?:${path})[\\s\\S]*`, to] }
    : { uri: to };
  if (!/^(?:https?:|\$\{scheme\})/.test(to)) return { plugin: 'proxy-rewrite', config };
  const encodes = config.regex_uri !== undefined;
  return { plugin: 'redirect', config: { ...config, ret_code: 302, append_query_string: true, encode_uri: encodes } };
}
