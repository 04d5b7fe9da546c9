import type { Finding } from 'evenkeel';
import { keyOf } from 'evenkeel/engine';

import { distinct, groupBy, indexBy } from '../../../../../../util/collections.js';
import { quote } from '../../../../../../util/text.js';
import type { OurClasses } from '../../../../gateway/rules/classes.js';
import { protectionsIn } from '../../../../gateway/rules/protections.js';
import { reachOf } from '../../../shared/rules/pattern.js';
import type { Cluster } from '../cluster.js';
import type { Reading } from '../dialect.js';
import { dialectOutlines } from '../dialects.js';
import type { Ingress } from '../resources.js';
import { pathsOf, type Place, placeOf } from '../translate/paths.js';
import { type HeldRoutes, type Precedence, precedenceOf } from '../translate/precedence.js';
import { routeConditions } from '../translate/route-policy.js';

/** The plugins that keep someone out. */
const PROTECTIONS = /auth|restriction|^(?:openid-connect|opa|csrf)$/;

interface Claim {
  ingress: Ingress;
  path: Place;
}

/** A finding, and the key of the Ingress that is told. */
type Told = [owner: string, finding: Finding];

/** The paths that can contest another Ingress's: those with an equal, and all on a host that namespaces share. */
export function contestedPaths(
  ingresses: readonly Ingress[],
  placesOf: (ingress: Ingress) => readonly Place[] = pathsOf,
): Claim[] {
  const claims = ingresses.flatMap((ingress) =>
    placesOf(ingress).flatMap((path) => (path.type === 'default' ? [] : { ingress, path })),
  );
  return distinct([...sharedAmong(ownerOf, claims, placeOfClaim), ...sharedAmong(namespaceOf, claims, hostOf)]);
}

/**
 * The Ingresses of one gateway that the asked ones cannot be judged without.
 * `disputed` are those of them whose outcome depends on which came first, which only the gateway knows.
 */
export function rivalsAmong(
  ingresses: readonly Ingress[],
  classes: OurClasses,
  isAsked: (ingress: Ingress) => boolean,
): { rivals: Ingress[]; disputed: Ingress[] } {
  const claims = contestedPaths(ingresses);
  const contested = claims.some(({ ingress }) => isAsked(ingress)) ? claims : [];
  // A dialect reads each host as a whole.
  const inDialect = new Map(
    ingresses.map((each) => [each, dialectOutlines(each, classes).flatMap(({ hosts }) => hosts)]),
  );
  const wholeHosts = new Set([...inDialect.values()].flat());
  const byHost = indexBy(ingresses, (ingress) =>
    distinct([...(inDialect.get(ingress) ?? []), ...pathsOf(ingress).map(({ hosts }) => hosts[0] ?? '')]),
  );
  const together = [...byHost].flatMap(([host, group]) => (wholeHosts.has(host) && group.some(isAsked) ? [group] : []));
  const shared = together.filter((group) => distinct(group.map(({ metadata }) => metadata.namespace)).length > 1);
  const owners = (some: readonly Claim[]) => some.map(({ ingress }) => ingress);
  return {
    rivals: distinct([...owners(contested), ...together.flat()]),
    disputed: distinct([...owners(sharedAmong(namespaceOf, contested, placeOfClaim)), ...shared.flat()]),
  };
}

function sharedAmong(who: (claim: Claim) => string, claims: readonly Claim[], what: (claim: Claim) => string): Claim[] {
  return [...groupBy(claims, what).values()].filter((group) => distinct(group.map(who)).length > 1).flat();
}

/**
 * What both sides of each contest on one gateway are told, by Ingress.
 * @param held Unset if the gateway could not be asked, in which case age stands in for who had a path first.
 */
export function contestFindings(
  claims: readonly Claim[],
  cluster: Cluster,
  readingOf: (ingress: Ingress) => Reading,
  held?: HeldRoutes,
): Map<string, Finding[]> {
  const ingresses = distinct(claims.map(({ ingress }) => ingress));
  const precedence = precedenceOf(ingresses, cluster.routePolicies, held, (ingress) => readingOf(ingress).places);
  const routes = new Map(ingresses.map((ingress) => [ingress, readingOf(ingress).routes(precedence)]));
  const isProtected = ({ ingress }: Claim) =>
    [...(routes.get(ingress)?.pluginSources.keys() ?? [])].some((plugin) => PROTECTIONS.test(plugin)) ||
    routes.get(ingress)?.items.some(({ body }) => protectionsIn(body.plugins).includes('login')) === true;
  const priorityOf = ({ path }: Claim) => precedence.get(path.name)?.priority ?? 0;
  const ranked = claims
    .filter(({ ingress, path }) => routes.get(ingress)?.isPublishable === true || held?.has(path.name))
    .sort((left, right) => priorityOf(right) - priorityOf(left));

  const told = [
    ...[...groupBy(ranked, placeOfClaim).values()].flatMap((equals) => shadowed(equals, cluster, held !== undefined)),
    ...[...groupBy(ranked, hostOf).values()].flatMap((onHost) =>
      onHost.filter(isProtected).flatMap((victim) => cutInto(victim, onHost, precedence)),
    ),
  ];
  const byOwner = indexBy(told, ([owner]) => [owner]);
  return new Map([...byOwner].map(([owner, some]) => [owner, some.map(([, finding]) => finding)]));
}

/** Of equal paths, the first with no conditions takes every request that is left. */
function shadowed(equals: readonly Claim[], { routePolicies }: Cluster, isSure: boolean): Told[] {
  const index = equals.findIndex((claim) => routeConditions(routePolicies.get(ownerOf(claim))).vars.length === 0);
  const winner = equals[index];
  if (!winner) return [];
  const losers = equals.slice(index + 1).filter(({ ingress }) => ingress !== winner.ingress);
  return losers.flatMap((loser): Told[] => {
    const doubt = isSure || !areStrangers(loser, winner) ? '' : ' (going by age: the gateway could not be asked)';
    const lost = {
      reason: 'PathShadowed',
      message: `${shown(loser)} gets no request, because Ingress ${ownerOf(winner)} has that host and path${doubt}`,
      fix: 'Remove the path from one of the two Ingresses.',
    };
    const kept = notice(`Ingress ${ownerOf(loser)} also asks for ${shown(winner)}, and does not get it${doubt}`);
    const told: Told = [ownerOf(loser), lost];
    return areStrangers(loser, winner) ? [told, [ownerOf(winner), kept]] : [told];
  });
}

/** Other namespaces' paths that take some of a protected path's requests, and so let them past its protection. */
function cutInto(victim: Claim, onHost: readonly Claim[], precedence: Precedence): Told[] {
  const { type, text } = victim.path;
  if (type === 'exact') return [];
  const stem = type === 'regex' ? reachOf(text).lead : `${text}/`;
  const standing = precedence.get(victim.path.name);
  const takesFrom = ({ path }: Claim): boolean => {
    if (placeOf(path) === placeOf(victim.path) || path.yieldsTo?.includes(victim.path.name)) return false;
    const { uris = [], priority = 0 } = precedence.get(path.name) ?? {};
    const isAbove = priority > (standing?.priority ?? 0);
    const sharesUri = uris.some((uri) => standing?.uris.includes(uri));
    const lead = path.type === 'regex' ? reachOf(path.text).lead : `${path.text}/`;
    if (path.type !== 'regex') return lead.startsWith(stem) && (isAbove || !sharesUri);
    return sharesUri && isAbove && (lead.startsWith(stem) || stem.startsWith(lead));
  };
  const cutter = onHost.find((claim) => areStrangers(claim, victim) && takesFrom(claim));
  if (!cutter) return [];
  const finding = notice(
    `${shown(cutter)} of Ingress ${ownerOf(cutter)} takes requests from ${shown(victim)} of Ingress ${ownerOf(victim)}, whose protections then do not apply`,
  );
  return [cutter, victim].map((claim) => [ownerOf(claim), finding]);
}

function notice(message: string): Finding {
  return { reason: 'PathContested', message, fix: 'Agree with the other namespace on who serves it.', isNotice: true };
}

function areStrangers(left: Claim, right: Claim): boolean {
  return namespaceOf(left) !== namespaceOf(right);
}

function namespaceOf({ ingress }: Claim): string {
  return ingress.metadata.namespace ?? '';
}

function ownerOf({ ingress }: Claim): string {
  return keyOf(ingress.metadata);
}

function hostOf({ path }: Claim): string {
  return path.hosts.join();
}

function placeOfClaim({ path }: Claim): string {
  return placeOf(path);
}

function shown({ path }: Claim): string {
  return quote(path.hosts.join() + (path.written.path || '/'));
}
