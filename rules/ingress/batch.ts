import { distinct, oldestFirst } from '../collections.js';
import { pauseOf } from '../engine/pause.js';
import { sameJson } from '../json.js';
import { keyOf } from '../kubernetes/ref.js';
import type { OurClasses } from './classes.js';
import { type Holdings, textOf, textsOf } from '../gateway/objects.js';
import type { Ingress } from './resources.js';
import { serverNames } from './translate/certificates.js';
import type { Precedence } from './translate/precedence.js';

/** Our objects on each admin endpoint of one gateway, by Ingress. */
export type Owned = readonly ReadonlyMap<string, Holdings>[];

/** How every Ingress stands with one gateway. */
export interface Roster {
  /** Those that belong on it, oldest first. */
  members: Ingress[];
  /** Others that it holds and must not lose: paused, with a missing proxy, or with a class that has only just come. */
  lodgers: Ingress[];
  /** The keys of those that it holds and should not. */
  departed: string[];
  /** How many it holds. */
  held: number;
}

export interface RosterInputs {
  proxy: string;
  /** The keys of all GatewayProxies. */
  proxies: ReadonlySet<string>;
  classes: OurClasses;
  /** Read again after the Ingresses. One that moved to a class made in between would look like someone else's. */
  laterClasses: OurClasses;
  /** Every Ingress of the cluster. */
  ingresses: readonly Ingress[];
  owned: Owned;
  now: number;
}

export function rosterOf({ proxy, proxies, classes, laterClasses, ingresses, owned, now }: RosterInputs): Roster {
  const leadsNowhereElse = (target?: string) => target === proxy || (target !== undefined && !proxies.has(target));
  const owners = new Set(owned.flatMap((byOwner) => [...byOwner.keys()]));
  const roster: Roster = { members: [], lodgers: [], departed: [], held: owners.size };
  for (const ingress of ingresses.toSorted(oldestFirst)) {
    const key = keyOf(ingress.metadata);
    const target = classes.place(ingress)?.proxy;
    const mayStay =
      [target, laterClasses.place(ingress)?.proxy].some(leadsNowhereElse) || pauseOf(ingress, now) !== undefined;
    if (target === proxy) roster.members.push(ingress);
    else if (mayStay && owners.has(key)) roster.lodgers.push(ingress);
    else continue;
    owners.delete(key);
  }
  return { ...roster, departed: [...owners].sort() };
}

/** The Ingresses that one batch decides, and those that it must only know the certificates of. */
export interface Batch {
  decided: Ingress[];
  observed: Ingress[];
}

/** Widens a scope to the Ingresses whose ties a change within it can settle differently. */
export function batchOf(
  isInScope: (key: string) => boolean,
  roster: Roster,
  owned: Owned,
  precedence: Precedence,
): Batch {
  const present = [...roster.members, ...roster.lodgers];
  const keyed = (ingress: Ingress) => keyOf(ingress.metadata);
  const scoped = present.filter((ingress) => isInScope(keyed(ingress)));
  if (scoped.length === present.length) return { decided: present, observed: [] };

  const heldNames = (key: string) =>
    owned.flatMap((byOwner) => [...(byOwner.get(key)?.ssls.values() ?? [])].flatMap(({ snis }) => textsOf(snis)));
  const namesOf = (ingress: Ingress) => [...listedNames(ingress), ...heldNames(keyed(ingress))];
  const claiming = (names: string[]) => {
    const claimed = new Set(names);
    const contests = (name: string) => claimed.has(name) || claimed.has(ANY_NAME) || name === ANY_NAME;
    return claimed.size === 0 ? [] : present.filter((ingress) => namesOf(ingress).some(contests));
  };

  const reranked = outOfRank(owned, precedence);
  const decided = new Set([
    ...scoped,
    ...present.filter((ingress) => reranked.has(keyed(ingress))),
    ...claiming([...scoped.flatMap(namesOf), ...roster.departed.flatMap(heldNames)]),
  ]);
  const observed = claiming([...decided].flatMap(namesOf)).filter((ingress) => !decided.has(ingress));
  return { decided: [...decided], observed };
}

/** Stands for the names of an entry that lists no host, which only its certificate tells. */
const ANY_NAME = '';

function listedNames({ spec }: Ingress): string[] {
  return distinct((spec?.tls ?? []).flatMap(({ hosts }) => (hosts?.length ? serverNames(hosts) : ANY_NAME)));
}

function outOfRank(owned: Owned, precedence: Precedence): Set<string> {
  const owners = new Set<string>();
  for (const { routes } of owned.flatMap((byOwner) => [...byOwner.values()])) {
    for (const { name, priority, uris } of routes.values()) {
      const standing = precedence.get(textOf(name));
      const differs = (priority ?? 0) !== (standing?.priority ?? 0) || !sameJson(uris, standing?.uris);
      if (standing && differs) owners.add(standing.owner);
    }
  }
  return owners;
}
