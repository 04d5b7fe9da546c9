import { inAnyRange } from './addresses.js';
import { asBody, asId, asList, idOf, isBody, oneOrMany, type Body, type Kind, type Objects } from './objects.js';
import { firstMatch } from './pcre.js';
import { normalise, type NormalTraffic, type Traffic } from './traffic.js';
import { varsHold } from './vars.js';

export interface UpstreamNode {
  host: string;
  port?: number;
  weight: number;
}

export interface Destination {
  /**
   * 200: the request would be sent to one of `nodes`, if the plugins let it. 404: no route, or its service is gone.
   * 502: its upstream is gone. 503: it has no upstream, or no nodes.
   */
  status: 200 | 404 | 502 | 503;
  route?: Body;
  service?: Body;
  upstream?: Body;
  nodes: UpstreamNode[];
  /** The route's plugins, over those of its plugin config and its service. They are reported, not run. */
  plugins: Body;
}

const EXACT = Number.MAX_SAFE_INTEGER;
const NO_MATCH = -Infinity;

/** Where APISIX's default router, `radixtree_host_uri`, would send a request. */
export function findDestination(objects: Objects, traffic: Traffic): Destination {
  const find = (kind: Kind, id: unknown) => [...objects(kind)].find((body) => idOf(body) === asId(id));
  const route = chooseRoute(objects, normalise(traffic));
  if (!route) return { status: 404, nodes: [], plugins: {} };
  const service = find('services', route.service_id);
  if (!service && route.service_id !== undefined) return { status: 404, route, nodes: [], plugins: {} };

  const layers = [service, find('plugin_configs', route.plugin_config_id), route];
  const plugins = Object.fromEntries(layers.flatMap((layer) => Object.entries(asBody(layer?.plugins))));
  const { upstream_id: upstreamId, upstream: inline } = (route.upstream_id ?? route.upstream) ? route : (service ?? {});
  const upstream = upstreamId === undefined ? [inline].find(isBody) : find('upstreams', upstreamId);
  const nodes = nodesOf(upstream);
  const status = nodes.length > 0 ? 200 : !upstream && upstreamId !== undefined ? 502 : 503;
  return { status, route, service, upstream, nodes, plugins };
}

/** The ssl object that a handshake would get. With none, the handshake fails. */
export function findCertificate(objects: Objects, sni: string): Body | undefined {
  const name = sni.toLowerCase().replace(/\.$/, '');
  if (name === '') return undefined;
  const usable = [...objects('ssls')].filter((ssl) => ssl.status !== 0 && ssl.type !== 'client');
  return [name, name.replace(/^[^.]+/, '*'), '*']
    .map((wanted) => usable.find((ssl) => oneOrMany(ssl, 'sni').some((held) => held.toLowerCase() === wanted)))
    .find((ssl) => ssl !== undefined);
}

function chooseRoute(objects: Objects, traffic: NormalTraffic): Body | undefined {
  const services = new Map([...objects('services')].map((service) => [idOf(service), service]));
  const candidates = [...objects('routes')].flatMap((route) => {
    const own = oneOrMany(route, 'host');
    const hosts = own.length > 0 ? own : oneOrMany(services.get(asId(route.service_id) ?? '') ?? {}, 'host');
    const host = hosts.length === 0 ? -1 : Math.max(...hosts.map((one) => hostRank(one.toLowerCase(), traffic.host)));
    return oneOrMany(route, 'uri').map((uri) => ({
      route,
      host,
      path: pathRank(uri, traffic.uri),
      priority: Number(route.priority ?? 0),
      length: Buffer.byteLength(uri),
    }));
  });
  // The sort is stable, so the route loaded first wins a full tie.
  return candidates
    .filter(({ route, host, path }) => host !== NO_MATCH && path !== NO_MATCH && admits(route, traffic))
    .sort((a, b) => b.host - a.host || b.path - a.path || b.priority - a.priority || b.length - a.length)[0]?.route;
}

function hostRank(pattern: string, host: string): number {
  if (!pattern.startsWith('*')) return pattern === host ? EXACT : NO_MATCH;
  return host.endsWith(pattern.slice(1)) ? pattern.length : NO_MATCH;
}

function pathRank(pattern: string, uri: string): number {
  const star = pattern.indexOf('*');
  if (star === -1) return pattern === uri ? EXACT : NO_MATCH;
  if (!uri.startsWith(pattern.slice(0, star))) return NO_MATCH;
  // Only a segment that begins with a star or a colon makes the router look past the first star. It then reads the
  // whole pattern as a regular expression, escapes nothing, and asks whether the first match is the whole path.
  const source = pattern.replace(/(?<=^|\/)[*:][^/]*/g, (segment) => (segment.startsWith('*') ? '[\\s\\S]*' : '[^/]+'));
  return source === pattern || firstMatch(source.replaceAll('/', '\\/'), uri) === uri ? star : NO_MATCH;
}

function admits(route: Body, traffic: NormalTraffic): boolean {
  const methods = asList(route.methods);
  const clients = oneOrMany(route, 'remote_addr');
  return (
    route.status !== 0 &&
    (methods.length === 0 || methods.includes(traffic.method)) &&
    (clients.length === 0 || inAnyRange(traffic.remoteAddress, clients)) &&
    varsHold(asList(route.vars), traffic.variables)
  );
}

function nodesOf(upstream: Body | undefined): UpstreamNode[] {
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
