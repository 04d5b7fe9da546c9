import { posix } from 'node:path';
import type { Variables } from './vars.js';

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
  /** The client's address. Default `127.0.0.1`. */
  remoteAddress?: string;
}

/** A request as nginx hands it to the router. */
export interface NormalTraffic {
  host: string;
  uri: string;
  method: string;
  remoteAddress: string;
  variables: Variables;
}

export function normalise(traffic: Traffic): NormalTraffic {
  const { host: hostHeader = 'localhost', path = '/', method = 'GET', remoteAddress = '127.0.0.1' } = traffic;
  const [, rawUri = '', args] = /^([^?]*)(?:\?(.*))?$/s.exec(path) ?? [];
  const host = hostHeader.toLowerCase().replace(/\.?(:\d+)?$/, '');
  const uri = posix.normalize(percentDecode(rawUri));

  const known = new Map<string, string | string[] | undefined>([
    ['host', host],
    ['http_host', hostHeader],
    ['uri', uri],
    ['request_uri', path],
    ['args', args],
    ['query_string', args],
    ['request_method', method],
    ['scheme', traffic.scheme ?? 'http'],
    ['remote_addr', remoteAddress],
  ]);
  for (const [name, value] of Object.entries(traffic.headers ?? {})) known.set(headerVariable(`http_${name}`), value);
  for (const cookie of String(known.get('http_cookie') ?? '').split(/;\s*/)) {
    const [name = '', ...value] = cookie.split('=');
    known.set(`cookie_${name}`, value.join('='));
  }
  const query = new URLSearchParams(args);
  for (const [name, value] of query) known.set(`arg_${name}`, known.has(`arg_${name}`) ? query.getAll(name) : value);

  const variables: Variables = (name) => known.get(name.startsWith('http_') ? headerVariable(name) : name);
  return { host, uri, method, remoteAddress, variables };
}

/** Unlike `decodeURIComponent`, this lets bytes that are not UTF-8 through. */
export function percentDecode(text: string): string {
  return text.replace(/(%[0-9a-f]{2})+/gi, (run) => Buffer.from(run.replaceAll('%', ''), 'hex').toString());
}

function headerVariable(name: string): string {
  return name.toLowerCase().replaceAll('-', '_');
}
