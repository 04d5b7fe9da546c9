import { keyOf, oldestFirst } from 'evenkeel/engine';

import { distinct, groupBy, indexBy } from '../../../../../../util/collections.js';
import { compareText } from '../../../../../../util/text.js';
import { serviceOf } from '../../../../gateway/rules/links.js';
import { matchOf } from '../../../../gateway/rules/match.js';
import { type Holdings, textOf } from '../../../../gateway/rules/objects.js';
import { depthOf, type Reach, reachOf } from '../../../shared/rules/pattern.js';
import type { Cluster } from '../cluster.js';
import type { Ingress } from '../resources.js';
import { PATH_TYPES, pathsOf, type Place, placeOf } from './paths.js';
import { routeConditions } from './route-policy.js';

/** Below any route that someone else is likely to have put on the gateway. */
const DEFAULT_BACKEND_PRIORITY = -1_000_000;

/** What a route needs so that it wins and loses the right requests. */
export interface Standing {
  owner: string;
  priority?: number;
  uris: string[];
  /** What it shares a host and a URI with, if anything. */
  rivals?: 'regex' | 'paths';
}

/** By path name. */
export type Precedence = ReadonlyMap<string, Standing>;

/** The routes that a gateway holds, by name: what each matches, and its priority. */
export type HeldRoutes = ReadonlyMap<string, { match: string; priority: number }>;

export function heldRoutesIn(all: readonly Holdings[]): HeldRoutes {
  return new Map(
    all.flatMap((held) =>
      [...held.routes.values()].map((route) => {
        const priority = typeof route.priority === 'number' ? route.priority : 0;
        return [textOf(route.name), { match: matchOf(route, serviceOf(route, held)), priority }] as const;
      }),
    ),
  );
}

interface Contender {
  owner: string;
  namespace: string;
  /** How many other namespaces had this host and path before its own did. */
  juniority: number;
  path: Place;
  /** The priority that a policy gives it. */
  asked: number | undefined;
  isConditional: boolean;
}

/**
 * Orders the routes that share a host and a URI, which APISIX would otherwise leave to load order: by a policy's
 * priority, then Exact, regex, Prefix and default backend, then the longer, then those with conditions, then age.
 * Between namespaces, neither age nor a policy takes a host and path from the one that `held` shows to have it.
 *
 * Only a loser's priority changes, and only downwards. So a route with no rival is as the Go controller wrote it,
 * and a policy's priority keeps its meaning against routes that have none.
 */
export function precedenceOf(
  ingresses: readonly Ingress[],
  policies: Cluster['routePolicies'],
  held: HeldRoutes = new Map(),
  placesOf: (ingress: Ingress) => readonly Place[] = pathsOf,
): Precedence {
  const contenders = ingresses.toSorted(oldestFirst).flatMap((ingress) => {
    const [owner, namespace = ''] = [keyOf(ingress.metadata), ingress.metadata.namespace];
    const { priority, vars, unmet } = routeConditions(policies.get(owner));
    return placesOf(ingress).map((path): Contender => {
      const asked = path.type === 'default' ? DEFAULT_BACKEND_PRIORITY : priority;
      return { owner, namespace, juniority: 0, path, asked, isConditional: vars.length > 0 || unmet !== undefined };
    });
  });
  favourIncumbents(contenders, held);
  contenders.sort(byRank);

  const prefixes = indexBy(contenders, ({ path }) => (path.type === 'prefix' ? hostsOf(path) : []));
  const placed = contenders.map((contender) => {
    const { path } = contender;
    const uris = path.type === 'regex' ? regexUris(contender, prefixes.get(path.hosts[0] ?? '') ?? []) : path.uris;
    return { ...contender, uris, claims: hostsOf(path).flatMap((host) => uris.map((uri) => `${host} ${uri}`)) };
  });

  const claimants = indexBy(placed, ({ claims }) => claims);
  const withRegex = new Set(placed.flatMap(({ path, claims }) => (path.type === 'regex' ? claims : [])));
  const lowest = new Map<string, number>();
  const precedence = new Map<string, Standing>();
  for (const { owner, path, asked, uris, claims } of placed) {
    const priority = claims.reduce((least, claim) => Math.min(least, (lowest.get(claim) ?? Infinity) - 1), asked ?? 0);
    for (const claim of claims) lowest.set(claim, priority);
    const shared = claims.filter((claim) => claimants.get(claim)?.length !== 1);
    precedence.set(path.name, {
      owner,
      uris,
      priority: asked === undefined && priority === 0 ? undefined : priority,
      rivals: shared.some((claim) => withRegex.has(claim)) ? 'regex' : shared.length > 0 ? 'paths' : undefined,
    });
  }
  return precedence;
}

/** Puts each namespace's claim to a host and path below those of the namespaces that the gateway ranks above it. */
function favourIncumbents(contenders: readonly Contender[], held: HeldRoutes): void {
  const equals = groupBy(contenders, ({ path }) => (path.type === 'default' ? path.name : placeOf(path)));
  const shared = [...equals.values()].filter((group) => group.some((each) => each.namespace !== group[0].namespace));
  if (shared.length === 0) return;
  // A route's name follows its position, which an edit may change, so only the namespace is taken from it.
  const heldBy = groupBy(held, ([name, { match }]) => `${name.slice(0, name.indexOf('_'))} ${match}`);

  for (const group of shared) {
    const { hosts, uris, condition } = group[0].path;
    const match = matchOf({ uris, vars: condition ? [condition] : [] }, { hosts });
    const seniorityOf = ({ namespace }: Contender) =>
      Math.max(...(heldBy.get(`${namespace} ${match}`) ?? []).map(([, { priority }]) => priority));
    const tiers = [...groupBy(group, (each) => String(seniorityOf(each)))].sort(([a], [b]) => Number(b) - Number(a));
    let ceiling = Infinity;
    for (const [juniority, [, tier]] of tiers.entries()) {
      for (const contender of tier) {
        contender.juniority = juniority;
        if ((contender.asked ?? 0) > ceiling) contender.asked = ceiling;
      }
      ceiling = Math.min(...tier.map(({ asked = 0 }) => asked));
    }
  }
}

function byRank(left: Contender, right: Contender): number {
  return (
    Number(left.path.type === 'default') - Number(right.path.type === 'default') ||
    (right.asked ?? 0) - (left.asked ?? 0) ||
    PATH_TYPES.indexOf(left.path.type) - PATH_TYPES.indexOf(right.path.type) ||
    lengthOf(right.path) - lengthOf(left.path) ||
    left.juniority - right.juniority ||
    Number(right.isConditional) - Number(left.isConditional)
  );
}

/** Where the URIs say all there is to a path, two under one URI are equally specific. */
function lengthOf({ type, condition, written, specificity }: Place): number {
  if (specificity !== undefined) return specificity;
  return condition ? written.path.length - Number(type === 'prefix' && written.path.endsWith('/')) : 0;
}

function hostsOf({ hosts }: Place): string[] {
  return hosts.length > 0 ? hosts : [''];
}

/**
 * The router tries every other URI before `/*`, whatever the priorities. So a regex path is also listed under the URIs
 * of each Prefix that it is to beat.
 */
function regexUris({ path, asked = 0 }: Contender, prefixes: readonly Contender[]): string[] {
  if (prefixes.length === 0) return path.uris;
  const reach = reachOf(path.text);
  const joined = prefixes.flatMap((rival) => ((rival.asked ?? 0) > asked ? [] : urisTakenFrom(rival.path, reach)));
  return [...distinct(joined.filter((uri) => uri !== '/*')).sort(compareText), '/*'];
}

/** A pattern beats a Prefix when all of its matches lie within that Prefix, or have more segments. */
function urisTakenFrom({ text, uris }: Place, { lead, depth }: Reach): string[] {
  const isWithin = lead.startsWith(text);
  if (!isWithin && !(text.startsWith(lead) && depth > depthOf(text))) return [];
  const mayMatch = (uri: string) =>
    uri.includes('*')
      ? uri.startsWith(lead) || lead.startsWith(uri.slice(0, uri.indexOf('*')))
      : uri.startsWith(lead) && depth <= depthOf(uri);
  return uris.filter(mayMatch);
}
