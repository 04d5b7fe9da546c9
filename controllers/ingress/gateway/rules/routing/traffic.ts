import { posix } from 'node:path';

import { ownValue } from '../../../../../util/json.js';

/** A request that a client might send through the gateway. It is only ever looked at, never sent. */
export interface Traffic {
  /** The `Host` header. Default `localhost`. */
  host?: string;
  /** As sent, with any query string. Default `/`. */
  path?: string;
  /** Default `GET`. */
  method?: string;
  headers?: Record<string, string>;
  /** Default `http`. */
  scheme?: string;
  /** The client's address. Without it, `127.0.0.1` is taken as a guess. */
  remoteAddress?: string;
}

/** With a `doubt`, the value is only a guess. */
export interface Variable {
  value: string | undefined;
  doubt?: string;
}

/** Looks up an nginx variable, such as `uri` or `http_x_tier`. */
export type Variables = (name: string) => Variable;

/** The gateway sets the `X-Forwarded` headers itself, unless it trusts the client. */
const FROM_THE_REQUEST = /^(?:http_(?!x_forwarded_)|arg_|cookie_)/;

/** A request as nginx hands it to the router. */
export interface NormalTraffic {
  host: string;
  uri: string;
  method: string;
  /** nginx answers such a path with 400, before any route is tried. */
  isMalformed: boolean;
  variables: Variables;
}

export function normalise(traffic: Traffic): NormalTraffic {
  const { host: hostHeader = 'localhost', path = '/', method = 'GET', scheme = 'http' } = traffic;
  const [, rawUri = '', args] = /^([^?]*)(?:\?(.*))?$/s.exec(path) ?? [];
  const host = hostHeader.toLowerCase().replace(/\.?(:\d+)?$/, '');
  const decoded = percentDecode(rawUri);
  const uri = posix.normalize(decoded.replace(/\/\.\.?$/, '$&/'));
  const leavesRoot = /^\.\.(?:\/|$)/.test(posix.normalize(`.${decoded}`));
  const isMalformed = leavesRoot || /%(?![\da-f]{2})|%00/i.test(rawUri);

  const known = new Map<string, Variable['value']>([
    ['host', host],
    ['http_host', hostHeader],
    ['uri', uri],
    // APISIX replaces nginx's own request_uri with the decoded one, and keeps the original under another name.
    ['request_uri', args ? `${uri}?${args}` : uri],
    ['real_request_uri', path],
    ['is_args', args ? '?' : ''],
    ['args', args],
    ['query_string', args],
    ['request_method', method],
    ['method', method],
    ['scheme', scheme],
    ['remote_addr', traffic.remoteAddress ?? '127.0.0.1'],
  ]);
  for (const [name, value] of Object.entries(traffic.headers ?? {})) known.set(headerVariable(`http_${name}`), value);
  for (const cookie of (known.get('http_cookie') ?? '').split(/;\s*/)) {
    const [name = '', ...value] = cookie.split('=');
    if (name) known.set(`cookie_${name}`, value.join('='));
  }
  // APISIX uses the first value of a repeated argument. An argument without an equals sign has no text to compare.
  for (const pair of (args ?? '').split('&').toReversed()) {
    for (const [name, value] of new URLSearchParams(pair))
      known.set(`arg_${name}`, pair.includes('=') ? value : undefined);
  }

  const variables: Variables = (given) => {
    const name = given.startsWith('http_') ? headerVariable(given) : given;
    const value = known.get(name);
    if (name === 'remote_addr' && traffic.remoteAddress === undefined)
      return { value, doubt: "the client's address (give --client-ip)" };
    if (name === 'http_x_forwarded_proto')
      return value === undefined
        ? { value: scheme }
        : { value, doubt: "whether the gateway trusts the client's X-Forwarded-Proto" };
    if (name.startsWith('post_arg')) return { value, doubt: "the request's body" };
    const isKnown = FROM_THE_REQUEST.test(name) || (known.has(name) && !name.startsWith('http_'));
    return isKnown ? { value } : { value, doubt: `the gateway's variable ${name}` };
  };
  return { host, uri, method, isMalformed, variables };
}

/** Adds the variables that the gateway sets as it handles a request. */
export function withVariables(request: NormalTraffic, added: Record<string, Variable>): NormalTraffic {
  return { ...request, variables: (name) => ownValue(added, name) ?? request.variables(name) };
}

/** Unlike `decodeURIComponent`, this lets bytes that are not UTF-8 through. */
export function percentDecode(text: string): string {
  return text.replace(/(%[0-9a-f]{2})+/gi, (run) => Buffer.from(run.replaceAll('%', ''), 'hex').toString());
}

function headerVariable(name: string): string {
  return name.toLowerCase().replaceAll('-', '_');
}
