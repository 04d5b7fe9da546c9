import { inAnyRange } from './addresses.js';
import { asBody, asId, asList, type Body, isBody, oneOrMany, type RoutingKind, type RoutingObjects } from './bodies.js';
import { normalise, type NormalTraffic, type Traffic } from './traffic.js';
import { allOf, evaluate, type Evaluation, evaluatePattern } from './vars.js';

// APISIX's default router, `radixtree_host_uri`. `evenkeel explain` and the stand-in both answer from this, and the
// routing tests compare it with a real gateway.

export interface UpstreamNode {
  host: string;
  port?: number;
  weight: number;
}

export interface Destination {
  /**
   * 200: the request would be sent to one of `nodes`, if the plugins let it. 404: no route, or its service is gone.
   * 400: the path is malformed. 502: its upstream is gone. 503: it has no upstream or no nodes, or its plugin config is gone.
   */
  status: 200 | 400 | 404 | 502 | 503;
  route?: Body;
  service?: Body;
  upstream?: Body;
  nodes: UpstreamNode[];
  /** The route's plugins, over those of its plugin config and its service. They are reported, not run. */
  plugins: Body;
}

/** One of the conditions, other than the host, that a request must meet to match a route. */
export interface Check extends Evaluation {
  of: 'status' | 'path' | 'method' | 'client' | 'vars' | 'filter';
}

/** One URI of a route, under one of its hosts. */
export interface Candidate extends Evaluation {
  route: Body;
  /** Unset for a route that takes every host. */
  host?: string;
  uri: string;
  /** What the router orders by, the most significant first. Higher wins. */
  rank: [host: number, path: number, priority: number, length: number];
  checks: Check[];
}

const EXACT = Number.MAX_SAFE_INTEGER;

/** Where a request would be sent. */
export function findDestination(objects: RoutingObjects, traffic: Traffic): Destination {
  const request = normalise(traffic);
  if (request.isMalformed) return { status: 400, nodes: [], plugins: {} };
  return destinationOf(objects, candidatesFor(objects, request).find(({ holds }) => holds)?.route);
}

/** Every URI of the routes for a request's host, in the order in which the router tries them. */
export function candidatesFor(objects: RoutingObjects, request: NormalTraffic): Candidate[] {
  const services = new Map([...objects('services')].map((service) => [asId(service.id), service]));
  const candidates = [...objects('routes')].flatMap((route) => {
    const own = oneOrMany(route, 'host');
    const named = own.length > 0 ? own : oneOrMany(services.get(asId(route.service_id) ?? '') ?? {}, 'host');
    const hosts =
      named.length > 0
        ? named.map((host) => host.toLowerCase()).filter((host) => covers(host, request.host))
        : [undefined];
    return hosts.flatMap((host) => oneOrMany(route, 'uri').map((uri) => candidateOf(route, host, uri, request)));
  });
  // The sort is stable, so the route loaded first wins a full tie.
  return candidates.sort((a, b) => b.rank.map((value, index) => value - (a.rank[index] ?? 0)).find(Boolean) ?? 0);
}

export function destinationOf(objects: RoutingObjects, route: Body | undefined): Destination {
  if (!route) return { status: 404, nodes: [], plugins: {} };
  const find = (kind: RoutingKind, id: unknown) =>
    id === undefined ? undefined : [...objects(kind)].find((body) => asId(body.id) === asId(id));
  const service = find('services', route.service_id);
  if (!service && route.service_id !== undefined) return { status: 404, route, nodes: [], plugins: {} };

  const pluginConfig = find('plugin_configs', route.plugin_config_id);
  if (!pluginConfig && route.plugin_config_id !== undefined) return { status: 503, route, nodes: [], plugins: {} };

  const layers = [service, pluginConfig, route];
  const plugins = Object.fromEntries(layers.flatMap((layer) => Object.entries(asBody(layer?.plugins))));
  const { upstream_id: upstreamId, upstream: inline } = (route.upstream_id ?? route.upstream) ? route : (service ?? {});
  const upstream = upstreamId === undefined ? [inline].find(isBody) : find('upstreams', upstreamId);
  const nodes = nodesOf(upstream);
  const status = nodes.length > 0 ? 200 : !upstream && upstreamId !== undefined ? 502 : 503;
  return { status, route, service, upstream, nodes, plugins };
}

/** The ssl object that a handshake would get. Without one, the handshake fails. */
export function findCertificate(objects: RoutingObjects, sni: string): Body | undefined {
  const name = sni.toLowerCase().replace(/\.$/, '');
  if (name === '') return undefined;
  const usable = [...objects('ssls')].filter((ssl) => ssl.status !== 0 && ssl.type !== 'client');
  return [name, name.replace(/^[^.]+/, '*'), '*']
    .map((wanted) => usable.find((ssl) => oneOrMany(ssl, 'sni').some((held) => held.toLowerCase() === wanted)))
    .find((ssl) => ssl !== undefined);
}

/** A wildcard host covers names of any depth. */
export function covers(pattern: string, host: string): boolean {
  return pattern.startsWith('*') ? host.endsWith(pattern.slice(1)) : pattern === host;
}

function candidateOf(route: Body, host: string | undefined, uri: string, request: NormalTraffic): Candidate {
  const path = evaluatePath(uri, request.uri);
  const checks: Check[] = [{ of: 'path', ...path }, ...(path.holds || path.doubt ? otherChecks(route, request) : [])];
  const hostRank = host?.startsWith('*') === false ? EXACT : (host?.length ?? 0);
  const pathRank = uri.includes('*') ? uri.indexOf('*') : EXACT;
  const rank: Candidate['rank'] = [hostRank, pathRank, Number(route.priority ?? 0), Buffer.byteLength(uri)];
  return { ...allOf(checks), route, host, uri, rank, checks };
}

function evaluatePath(pattern: string, uri: string): Evaluation {
  const star = pattern.indexOf('*');
  if (star === -1) return { holds: pattern === uri };
  if (!uri.startsWith(pattern.slice(0, star))) return { holds: false };
  // Only a segment that begins with a star or a colon makes the router look past the first star. It then reads the
  // whole pattern as a regular expression, escapes nothing, and asks whether the first match is the whole path.
  const source = pattern.replace(/(?<=^|\/)[*:][^/]*/g, (segment) => (segment.startsWith('*') ? '[\\s\\S]*' : '[^/]+'));
  return source === pattern ? { holds: true } : evaluatePattern(source.replaceAll('/', '\\/'), uri, { isWhole: true });
}

function otherChecks(route: Body, { method, variables }: NormalTraffic): Check[] {
  const [methods, clients] = [asList(route.methods), oneOrMany(route, 'remote_addr')];
  const { value: client, doubt } = variables('remote_addr');
  return [
    { of: 'status', holds: route.status !== 0 },
    { of: 'method', holds: methods.length === 0 || methods.includes(method) },
    {
      of: 'client',
      ...(clients.length === 0 ? { holds: true } : { holds: inAnyRange(String(client), clients), doubt }),
    },
    { of: 'vars', ...evaluate(asList(route.vars), variables) },
    { of: 'filter', holds: true, doubt: route.filter_func === undefined ? undefined : 'its Lua filter_func' },
  ];
}

export function nodesOf(upstream: Body | undefined): UpstreamNode[] {
  const fromMap = Object.entries(asBody(upstream?.nodes)).map(([address, weight]) => {
    const [, host, port] = /^(.*?)(?::(\d+))?$/.exec(address) ?? [];
    return { host, port, weight };
  });
  return [...asList(upstream?.nodes).map(asBody), ...fromMap].map(({ host, port, weight }) => ({
    host: String(host),
    ...(port !== undefined && { port: Number(port) }),
    weight: Number(weight),
  }));
}
