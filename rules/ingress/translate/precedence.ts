import { oldestFirst } from '../../collections.js';
import { keyOf } from '../../kubernetes/ref.js';
import type { Cluster } from '../cluster.js';
import type { Ingress } from '../resources.js';
import { type Path, PATH_TYPES, pathsOf } from './paths.js';
import { routeConditions } from './route-policy.js';

/** Below any route that someone else is likely to have put on the gateway. */
const DEFAULT_BACKEND_PRIORITY = -1_000_000;

/** What a route needs so that it wins and loses the right requests. */
export interface Standing {
  owner: string;
  priority?: number;
  uris: string[];
}

/** By path name. */
export type Precedence = ReadonlyMap<string, Standing>;

/**
 * Orders the routes that share a host and a URI, which APISIX would otherwise leave to load order: by a policy's
 * priority, then Exact, regex, Prefix and default backend, then those with conditions, then age.
 *
 * Only a loser's priority changes, and only downwards. So a route with no rival is as the Go controller wrote it,
 * and a policy's priority keeps its meaning against routes that have none.
 */
export function precedenceOf(ingresses: readonly Ingress[], policies: Cluster['routePolicies']): Precedence {
  const contenders = ingresses.toSorted(oldestFirst).flatMap((ingress) => {
    const owner = keyOf(ingress.metadata);
    const { priority, vars } = routeConditions(policies.get(owner));
    return pathsOf(ingress).map((path) => {
      const asked = path.type === 'default' ? DEFAULT_BACKEND_PRIORITY : priority;
      return { owner, path, asked, isConditional: vars.length > 0 };
    });
  });
  contenders.sort(
    (left, right) =>
      Number(left.path.type === 'default') - Number(right.path.type === 'default') ||
      (right.asked ?? 0) - (left.asked ?? 0) ||
      PATH_TYPES.indexOf(left.path.type) - PATH_TYPES.indexOf(right.path.type) ||
      Number(right.isConditional) - Number(left.isConditional),
  );

  const rootPrefixes = new Set(
    contenders.flatMap(({ path }) => (path.type === 'prefix' && path.uris[0] === '/' ? claims(path, ['/']) : [])),
  );
  const lowest = new Map<string, number>();
  const precedence = new Map<string, Standing>();
  for (const { owner, path, asked } of contenders) {
    // APISIX tries an exact URI before any `/*`, so Prefix / would take the request for / whatever its priority.
    const contestsRoot = mayMatchRoot(path.regex) && claims(path, ['/']).some((claim) => rootPrefixes.has(claim));
    const uris = contestsRoot ? ['/', '/*'] : path.uris;
    const claimed = claims(path, uris);
    const priority = Math.min(asked ?? 0, ...claimed.map((claim) => (lowest.get(claim) ?? Infinity) - 1));
    for (const claim of claimed) lowest.set(claim, priority);
    precedence.set(path.name, { owner, uris, priority: asked === undefined && priority === 0 ? undefined : priority });
  }
  return precedence;
}

function claims({ hosts }: Path, uris: string[]): string[] {
  return (hosts.length > 0 ? hosts : ['']).flatMap((host) => uris.map((uri) => `${host} ${uri}`));
}

/** Errs towards yes. Only a pattern that plainly demands a letter after its first slash is ruled out. */
function mayMatchRoot(regex: string | undefined): boolean {
  return regex !== undefined && (regex.includes('|') || !/^\^?\/\w(?![?*{])/.test(regex));
}
