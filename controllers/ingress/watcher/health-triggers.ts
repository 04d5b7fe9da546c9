import { keyOf } from 'evenkeel/engine';

import { distinct } from '../../../util/collections.js';
import { parseOwner } from '../gateway/rules/owner.js';
import type { Caches } from './caches.js';

const SAME_PATH = 'path ';
const SAME_HOST = 'some path ';

/** Tells `changed` of the owners whose health an event bears on. */
export function triggerHealth(caches: Caches, changed: (owners: string[]) => void, troubled: () => string[]): void {
  caches.listen({
    onOwner(key, { before }) {
      // Another owner of its hosts may have lost a path to this one, and may now get it.
      const hosts = new Set(before?.claims.filter((claim) => claim.startsWith(SAME_HOST)));
      const isNeighbour = (other: string) => caches.summaryOf(other)?.claims.some((claim) => hosts.has(claim));
      changed([...caches.withDependants([key]), ...troubled().filter(isNeighbour)]);
    },
    onClass: () => changed(caches.owners().map(([key]) => key)),
    onProxy: () => undefined,
    onSlice({ before, after }) {
      const services = distinct([before, after].flatMap((kept) => kept?.service ?? []));
      if (services.length > 1 || !before?.ready !== !after?.ready) changed(caches.usersOfServices(services));
    },
    onService: ({ ref }) => changed(caches.usersOfServices([keyOf(ref)])),
    onSecret: ({ ref }) => changed(caches.usersOfSecret(keyOf(ref))),
    onAttachment: (owners) => changed(owners),
    onConfigMap: (owners) => changed(owners),
    onSubsets: (services) => changed(caches.usersOfServices(services)),
  });
}

/**
 * Those of these owners that may have a finding, with all their rivals. The caches alone clear the rest, so a healthy
 * owner without a certificate costs no read.
 */
export function suspectsAmong(caches: Caches, owners: readonly string[]): string[] {
  const suspects = new Set<string>();
  const [visited, followed] = [new Set(owners), new Set<string>()];
  // A Set's iterator also visits what is added on the way.
  for (const owner of visited) {
    const [kept, proxy] = [caches.summaryOf(owner), caches.proxyOf(owner)];
    if (!kept || caches.isForeign(owner)) continue;
    const isServed = proxy !== undefined && kept.services.every((service) => caches.hasPods(service));
    const hasSubset = kept.dependsOn?.some((other) => caches.summaryOf(other)?.subsetServices?.length);
    if (!isServed || kept.secrets.length > 0 || kept.ignored || hasSubset) suspects.add(owner);

    for (const claim of proxy === undefined ? [] : kept.claims) {
      const place = `${proxy ?? ''} ${claim}`;
      if (followed.has(place)) continue;
      followed.add(place);
      for (const rival of rivalsOver(caches, proxy ?? '', claim)) {
        suspects.add(rival);
        visited.add(rival);
      }
    }
  }
  // In a dialect an owner can be judged only together with the others of its hosts.
  const wholeHosts = new Map(
    [...suspects].flatMap((owner) => {
      const [proxy = '', kept] = [caches.proxyOf(owner), caches.summaryOf(owner)];
      const claims = caches.classes.dialectOf(kept?.className) ? (kept?.dialectClaims ?? []) : [];
      return claims
        .filter((claim) => claim.startsWith(SAME_HOST))
        .map((claim) => [`${proxy} ${claim}`, { proxy, claim }] as const);
    }),
  );
  return distinct([
    ...suspects,
    ...[...wholeHosts.values()].flatMap(({ proxy, claim }) => caches.claiming(proxy, claim)),
  ]);
}

function rivalsOver(caches: Caches, proxy: string, claim: string): string[] {
  const isHost = claim.startsWith(SAME_HOST);
  const claimants = isHost || claim.startsWith(SAME_PATH) ? caches.claiming(proxy, claim) : [];
  const sides = isHost ? distinct(claimants.map((owner) => parseOwner(owner).namespace)) : claimants;
  return sides.length > 1 ? claimants : [];
}
