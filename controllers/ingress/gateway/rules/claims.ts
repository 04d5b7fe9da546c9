import { distinct } from '../../../../engine/rules/collections.js';
import { type Holdings, textsOf } from './objects.js';
import { serviceOf } from './slots.js';

// Two owners can affect each other's objects only through a claim that both make: a host and URI for routes, or a
// server name for certificates. So a change needs a look at the owners that share its claims, and at no others.
// Whoever cannot say what it wants claims `any` of a group, and is then a rival of all who claim `some` of it.

export const ANY_NAME = 'any name';

/** @param mayTakeAny True for a route that can contest any path of its hosts, as a pattern can. */
export function routeClaims(hosts: readonly string[], uris: readonly string[], mayTakeAny = false): string[] {
  return (hosts.length > 0 ? hosts : ['']).flatMap((host) => [
    `some path ${host}`,
    ...(mayTakeAny ? [`any path ${host}`] : []),
    // A prefix's two URIs make one claim.
    ...uris.map((uri) => `path ${host} ${uri.replace(/\/\*?$/, '')}`),
  ]);
}

/** @param serverNames `unknown` for a certificate whose names only its Secret tells. */
export function nameClaims(serverNames: readonly string[] | 'unknown'): string[] {
  return ['some name', ...(serverNames === 'unknown' ? [ANY_NAME] : serverNames.map((name) => `name ${name}`))];
}

export function heldClaims(held: Holdings): string[] {
  return distinct([
    ...[...held.routes.values()].flatMap((route) =>
      routeClaims(textsOf(serviceOf(route, held)?.hosts), textsOf(route.uris)),
    ),
    ...[...held.ssls.values()].flatMap(({ snis }) => nameClaims(textsOf(snis))),
  ]);
}

function opposedTo(claim: string): string {
  return claim.replace(/^(?:some|any) /, (word) => (word === 'any ' ? 'some ' : 'any '));
}

/** `owners`, their rivals, the rivals of those, and so on. */
export function withRivals(
  owners: Iterable<string>,
  claimsOf: (owner: string) => readonly string[],
  claiming: (claim: string) => readonly string[],
): Set<string> {
  const [found, followed] = [new Set(owners), new Set<string>()];
  // A Set's iterator also visits what is added on the way.
  for (const owner of found) {
    for (const claim of claimsOf(owner).map(opposedTo)) {
      if (followed.has(claim)) continue;
      followed.add(claim);
      for (const rival of claiming(claim)) found.add(rival);
    }
  }
  return found;
}
