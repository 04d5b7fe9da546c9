import { quote, truncate } from '../../../../../util/text.js';
import { withoutOperands } from '../match.js';
import { asList, type Body, oneOrMany, type RoutingObjects } from '../routing/bodies.js';
import { type Candidate, candidatesFor, type Check } from '../routing/router.js';
import { normalise, type NormalTraffic, type Traffic } from '../routing/traffic.js';
import { evaluate } from '../routing/vars.js';

export interface Miss {
  candidate: Candidate;
  why: string;
}

/**
 * The routes that someone may have expected to take a request, the nearest first, each with why it did not. Where no
 * route took it, every route that names its host counts.
 */
export function nearMisses(
  candidates: readonly Candidate[],
  winner: Candidate | undefined,
  request: NormalTraffic,
): Miss[] {
  const distanceOf = ({ checks: [path], uri, host }: Candidate): number => {
    if (path?.holds === true || path?.doubt) return 0;
    if (isAlike(uri, request.uri)) return 1;
    return host !== undefined && winner?.host === undefined ? 2 : Infinity;
  };
  const near = candidates.filter((candidate) => candidate.route !== winner?.route && distanceOf(candidate) < Infinity);
  const byRoute = new Map<unknown, Miss>();
  for (const candidate of near.sort((a, b) => distanceOf(a) - distanceOf(b))) {
    if (byRoute.has(candidate.route)) continue;
    const isAhead = !winner || candidates.indexOf(candidate) < candidates.indexOf(winner);
    byRoute.set(candidate.route, { candidate, why: whyLost(candidate, winner, isAhead, request) });
  }
  return [...byRoute.values()];
}

/** The routes that would take the request if it were for a name under its host. */
export function wildcardMisses(objects: RoutingObjects, traffic: Traffic): Miss[] {
  const { host } = normalise(traffic);
  return candidatesFor(objects, normalise({ ...traffic, host: `any.${host}` }))
    .filter((candidate) => candidate.holds && candidate.host === `*.${host}`)
    .slice(0, 1)
    .map((candidate) => ({ candidate, why: `*.${host} does not cover ${host} itself` }));
}

export function pathPatternOf({ vars }: Body): string | undefined {
  const isPattern = ([variable, operator]: unknown[]) => variable === 'uri' && (operator === '~~' || operator === '~*');
  const pattern = asList(vars).map(asList).find(isPattern)?.[2];
  return typeof pattern === 'string' ? pattern : undefined;
}

/** Whether the path begins as the URI does, but for letter case or a last slash. */
function isAlike(uri: string, path: string): boolean {
  return path.toLowerCase().startsWith(uri.toLowerCase().replace(/\/?(?:\*.*)?$/s, ''));
}

/** @param isAhead Whether the router tries it before the winner. */
function whyLost(loser: Candidate, winner: Candidate | undefined, isAhead: boolean, request: NormalTraffic): string {
  const failed = loser.checks.find(({ holds, doubt }) => !holds && !doubt);
  if (failed) return whyFailed(failed, loser, request);
  if (!winner || isAhead) return `whether it matches depends on ${loser.doubt ?? ''}`;

  const reasons = [
    `${loser.host === undefined ? 'it names no host' : 'its host is less specific'}, so the routes of ${winner.host ?? ''} come first`,
    `${quote(winner.uri)} is ${winner.uri.includes('*') ? 'a longer prefix' : 'an exact match'}`,
    `its priority is ${loser.rank[2]}, against ${winner.rank[2]}`,
    `${quote(winner.uri)} is the longer pattern`,
  ];
  return (
    reasons[winner.rank.findIndex((value, index) => value !== loser.rank[index])] ??
    'it ties, and the gateway takes the one that it loaded first'
  );
}

function whyFailed({ of }: Check, { route, uri }: Candidate, request: NormalTraffic): string {
  switch (of) {
    case 'path':
      return whyNotPath(oneOrMany(route, 'uri'), uri, request.uri);
    case 'status':
      return 'it is disabled';
    case 'method':
      return `it takes only ${asList(route.methods).join(', ')}`;
    case 'client':
      return 'it takes only other client addresses';
    default: {
      const vars = asList(route.vars);
      const failed = vars.find((each) => vars.every(Array.isArray) && !evaluate([each], request.variables).holds);
      const pattern = pathPatternOf({ vars: [failed] });
      if (pattern !== undefined) return `the path does not match its pattern ${quote(pattern)}`;
      return `the request fails its condition ${truncate(JSON.stringify(withoutOperands(failed ?? vars)), 200)}`;
    }
  }
}

function whyNotPath(uris: string[], uri: string, path: string): string {
  const taken = `it takes only ${uris.slice(0, 3).map(quote).join(' and ')}`;
  const stem = uri.replace(/\/?(?:\*.*)?$/s, '');
  if (isAlike(uri, path) && !path.startsWith(stem)) return `${taken}, and letter case counts`;
  const isBelow = path.startsWith(`${stem}/`) && !uris.some((each) => each.includes('*'));
  return isBelow ? `${taken} exactly, and nothing below it as pathType Prefix would` : taken;
}
