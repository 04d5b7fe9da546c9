import { groupBy } from '../../../../util/collections.js';
import { isObject, type JsonObject } from '../../../../util/json.js';
import { isBridge } from './ids.js';
import { hostsOf, serviceOf, splitRulesOf } from './links.js';
import { conditionsOf, isAsWritten, matchOf, pathOf } from './match.js';
import { type Holdings, textOf, textsOf } from './objects.js';
import { holdingsByOwner, type Ownership } from './ownership.js';
import { protectionsIn } from './protections.js';

export const CONDITIONS = 'conditions on requests';

/** One of our routes on one host, as its manifest put it. */
export interface ServedPath {
  owner: string;
  /** Empty for every host. */
  host: string;
  /** As a person would write it. */
  path: string;
  form: 'exact' | 'pattern' | 'prefix' | 'default';
  /** The text that all of its requests begin with. */
  stem: string;
  route: JsonObject;
  upstream: JsonObject;
  /** How the last rule of its service's split divides the requests, if there is a split. */
  shares?: { percent: number; upstream: JsonObject }[];
  protections: string[];
}

/** Our routes on a gateway, by host. */
export function servedPaths(held: Holdings, ownership: Ownership): Map<string, ServedPath[]> {
  const paths = [...holdingsByOwner(held, ownership)].flatMap(([owner, own]) =>
    [...own.routes].flatMap(([id, route]) => (isBridge(id) ? [] : pathsOfRoute(owner, route, held))),
  );
  return groupBy(paths, ({ host }) => host);
}

function pathsOfRoute(owner: string, route: JsonObject, held: Holdings): ServedPath[] {
  const service = serviceOf(route, held);
  const upstream = held.upstreams.get(textOf(service?.upstream_id)) ?? {};
  const conditions = Array.isArray(route.vars) ? route.vars.map(textsOf) : [];
  // The conditions that we add to an Ingress's route only narrow it to its own path, host and session.
  const isOurs = ([on = '', operator]: string[], index: number) =>
    on === 'host' ||
    (on === 'uri' && (index === 0 || operator === '!')) ||
    (on.startsWith('cookie_') && operator === '!');
  const hasConditions = isAsWritten(route)
    ? conditionsOf(route).some((condition) => condition !== undefined)
    : !conditions.every(isOurs);
  const protections = [
    ...protectionsIn(route.plugins),
    ...(hasConditions ? [CONDITIONS] : []),
    ...(['https', 'grpcs'].includes(textOf(upstream.scheme)) ? ['TLS to the backend'] : []),
  ];
  const shapes = isAsWritten(route)
    ? textsOf(route.uris).map(shapeOfUri)
    : [shapeOf(route, service, conditions[0] ?? [])];
  const weighted = splitRulesOf(service ?? {}).at(-1);
  const total = weighted?.reduce((sum, { weight = 1 }) => sum + Number(weight), 0) ?? 0;
  const shares = weighted?.map(({ upstream_id: id, weight = 1 }) => ({
    percent: Math.round((1000 * Number(weight)) / Math.max(total, 1)) / 10,
    upstream: id === undefined ? upstream : (held.upstreams.get(textOf(id)) ?? {}),
  }));
  const hosts = hostsOf(route, service);
  return (hosts.length > 0 ? hosts : ['']).flatMap((host) =>
    shapes.map((shape) => ({ owner, host, ...shape, route, upstream, shares, protections })),
  );
}

function shapeOfUri(uri: string): Pick<ServedPath, 'path' | 'form' | 'stem'> {
  const [stem = ''] = uri.split('*');
  if (uri === '/*') return { path: uri, form: 'prefix', stem: '' };
  return { path: uri, form: stem === uri ? 'exact' : 'pattern', stem };
}

function shapeOf(
  route: JsonObject,
  service: JsonObject | undefined,
  condition: string[],
): Pick<ServedPath, 'path' | 'form' | 'stem'> {
  if (matchOf(route, service) === 'default') return { path: ' (default backend)', form: 'default', stem: '' };
  const uris = textsOf(route.uris);
  const [form, text] = pathOf(uris, condition);
  if (form === 'prefix') return { path: text || '/', form, stem: text };
  const isExact = condition[0] === 'uri' ? condition[1] === '==' : !text.includes('*');
  const stem = isExact ? text : text.replace(/[\\^$.|?*+([{].*/s, '');
  return { path: text, form: isExact ? 'exact' : 'pattern', stem };
}

export function isSamePath(left: ServedPath, right: ServedPath): boolean {
  return left.host === right.host && left.form === right.form && left.path === right.path;
}

/**
 * The routes that may take a path's requests, best first, down to one that takes all the rest. No pattern is run, since
 * it comes from a file under review: one is taken to match some of whatever begins as it does.
 */
export function takersOf(asked: ServedPath, served: ReadonlyMap<string, ServedPath[]>): ServedPath[] {
  const hosts = new Set([asked.host, asked.host.replace(/^[^.]+/, '*'), '']);
  const takers = [...hosts].flatMap((host) =>
    (served.get(host) ?? []).filter((each) => covers(each, asked)).sort((left, right) => outranks(right, left, asked)),
  );
  const takesAll = (each: ServedPath): boolean =>
    !each.protections.includes(CONDITIONS) && (each.form !== 'pattern' || each.path === asked.path);
  const last = takers.findIndex(takesAll);
  return (last < 0 ? takers : takers.slice(0, last + 1)).filter(({ route }) => !refusesAll(route));
}

/** Such a route only keeps requests from falling to another, and serves nothing. */
function refusesAll({ service_id: service, plugins }: JsonObject): boolean {
  const injection = isObject(plugins) ? plugins['fault-injection'] : undefined;
  return service === undefined && isObject(injection) && isObject(injection.abort) && !injection.abort.vars;
}

function covers({ form, stem }: ServedPath, asked: ServedPath): boolean {
  if (form === 'default' || asked.form === 'default') return form === 'default';
  if (form === 'exact') return asked.form === 'exact' && asked.stem === stem;
  return form === 'pattern' ? asked.stem.startsWith(stem) : `${asked.stem}/`.startsWith(`${stem}/`);
}

function outranks(left: ServedPath, right: ServedPath, asked: ServedPath): number {
  const ranks = ({ form, path, stem, route }: ServedPath): number[] => [
    Number(form === asked.form && path === asked.path),
    stem.length,
    Number(route.priority ?? 0),
  ];
  const theirs = ranks(right);
  return (
    ranks(left)
      .map((rank, index) => rank - (theirs[index] ?? 0))
      .find(Boolean) ?? 0
  );
}
