import { distinct, groupBy, indexBy } from '../../../../../../util/collections.js';
import { quote } from '../../../../../../util/text.js';
import type { Cluster } from '../cluster.js';
import type { Place } from '../translate/paths.js';
import { aliasesAskedBy, aliasLocations, reportTaken } from './aliases.js';
import type { Arrivals, Claim } from './arrivals.js';
import { requireCertificate } from './certificates.js';
import { differs } from './findings.js';
import { type HostLocation, layOut } from './layout.js';
import { entriesIn } from './locations.js';
import type { Member } from './member.js';

/** An Ingress of another class on the same gateway. */
export interface Neighbour {
  role: 'neighbour';
  namespace: string;
  places: readonly Place[];
  isDependable: () => boolean;
}

/**
 * Lays out every host of some Ingresses as a whole, since their annotations reach each other's paths.
 * @param all The Ingresses of one gateway, the oldest first.
 */
export function locationsOf(
  all: readonly (Member | Neighbour)[],
  arrivals: Arrivals,
  cluster: Cluster,
): HostLocation[] {
  const mains = all.filter((each) => each.role === 'main');
  const present = indexBy(all, hostsOf);
  const aliases = groupBy(mains.flatMap(aliasesAskedBy), ({ name }) => name);
  const paths = groupBy(mains.flatMap(entriesIn), ({ host }) => host);
  const names = [...all.flatMap((each) => (each.role === 'neighbour' ? [] : each.hosts)), ...aliases.keys()];

  const hosts = distinct(names).map((name) => {
    const ingresses = present.get(name) ?? [];
    const withRules = ingresses.flatMap(({ role, namespace }) => (role === 'canary' ? [] : namespace));
    const withAlias = (aliases.get(name) ?? []).map(({ member }) => member.namespace);
    const order = arrivals.order(name, distinct([...withRules, ...withAlias]));
    const [first] = order.keys();
    const locations = layOut({
      name,
      first,
      members: ingresses.flatMap((each) => (each.role === 'neighbour' ? [] : each)),
      paths: paths.get(name) ?? [],
      others: ingresses.flatMap((each) => (each.role === 'neighbour' ? placesOn(name, each) : [])),
    });
    // A rule beats an alias, unless another namespace's alias had the name first.
    const isAlias = first !== undefined && !withRules.includes(first);
    const alias = isAlias ? aliases.get(name)?.find(({ member }) => member.namespace === first) : undefined;
    for (const each of aliases.get(name) ?? []) if (each.member.namespace !== first) reportTaken(each);
    return { name, ingresses, order, alias, locations };
  });

  const byName = new Map(hosts.map(({ name, locations }) => [name, locations]));
  return hosts.flatMap(({ name, ingresses, order, alias, locations }) => {
    const copies = alias ? aliasLocations(alias, byName.get(alias.from) ?? []) : [];
    const served = requireCertificate(name, [...copies, ...locations], cluster);
    return order.size > 1 ? withStandings(name, served, ingresses, order, arrivals) : served;
  });
}

function hostsOf(ingress: Member | Neighbour): string[] {
  if (ingress.role !== 'neighbour') return ingress.hosts;
  return distinct(ingress.places.flatMap(({ hosts }) => (hosts.length > 0 ? hosts : [''])));
}

function placesOn(host: string, { places }: Neighbour): Place[] {
  return places.filter(({ hosts }) => (host === '' ? hosts.length === 0 : hosts.includes(host)));
}

/** Gives each location of a host its standing among the namespaces that share it. */
function withStandings(
  host: string,
  locations: readonly HostLocation[],
  ingresses: readonly (Member | Neighbour)[],
  order: ReadonlyMap<string, number>,
  arrivals: Arrivals,
): HostLocation[] {
  const byOwner = groupBy(locations, ({ entry }) => entry.member.key);
  const claimsOf = (each: Member | Neighbour): Claim[] =>
    each.role === 'neighbour'
      ? placesOn(host, each).map((place) => ({ namespace: each.namespace, place, isDependable: each.isDependable }))
      : (byOwner.get(each.key) ?? []).map(({ place }) => ({ namespace: each.namespace, place }));
  const claims = distinct([...ingresses, ...locations.map(({ entry }) => entry.member)])
    .flatMap(claimsOf)
    .filter(({ place }) => place.type !== 'default');
  const standings = arrivals.standings(host, order, claims);
  return locations.map((location) => {
    const { entry, place } = location;
    const standing = standings.get(place) ?? { label: `${order.get(entry.member.namespace) ?? 0}/0`, yieldsTo: [] };
    const earlier = standing.yieldsTo.find(({ isSamePath }) => isSamePath)?.claim;
    if (earlier) {
      const message = `${quote(host + entry.path)} leaves to namespace ${earlier.namespace} the requests of its earlier path ${quote(earlier.place.written.path)}`;
      const fix = 'Agree with the other namespace on who serves it.';
      const example = `GET ${entry.member.values.url} may go to the other namespace`;
      entry.member.values.report(differs({ reason: 'PathContested', message, fix, example }));
    }
    return { ...location, standing };
  });
}
