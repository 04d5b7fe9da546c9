import { distinct, groupBy, indexBy } from '../../../../../../engine/rules/collections.js';
import { sameJson } from '../../../../../../engine/rules/json.js';
import { quote } from '../../../../../../engine/rules/text.js';
import { shortId } from '../../../../gateway/rules/ids.js';
import { exactMatch } from '../../../../gateway/rules/uris.js';
import type { Place } from '../translate/paths.js';
import { type Arrivals, type Claim, FIRST, type Standing } from './arrivals.js';
import { differs, ignored } from './findings.js';
import { hostBlocked, type HostRules, hostRulesOf, tellEarlier } from './host-rules.js';
import {
  asksForRegex,
  directoryRedirects,
  entriesIn,
  type Entry,
  FALLBACK,
  fallbackEntry,
  type Location,
  locationAt,
  regexLocations,
  takesAll,
  textLocations,
} from './locations.js';
import type { CanaryMember, Main, Member } from './member.js';
import { redirectTo } from './redirects.js';
import { wwwTwinsOf } from './references.js';
import { NGINX_PREFIX } from './table.js';

/** A location with all that its host decides for it. */
export interface Sited extends Location {
  rules: HostRules;
  standing: Standing;
}

/** An Ingress of another class on the same gateway. */
export interface Neighbour {
  role: 'neighbour';
  namespace: string;
  places: readonly Place[];
  isDependable: () => boolean;
}

/** A name that takes its paths from a host of its namespace, or redirects to that. */
interface Derived {
  name: string;
  from: string;
  member: Main;
  annotation: 'server-alias' | 'from-to-www-redirect';
}

/** The path of an ACME solver, which has to answer on plain HTTP and without a login. */
export function isAcmeChallenge({ path }: Entry): boolean {
  return /^\/\.well-known\/acme-challenge[\w/-]*$/.test(path);
}

/**
 * Lays out every host of some Ingresses as a whole, since their annotations reach each other's paths.
 * @param all The Ingresses of one gateway, the oldest first.
 */
export function locationsOf(all: readonly (Member | Neighbour)[], arrivals: Arrivals): Sited[] {
  const hostsOf = (each: Member | Neighbour) =>
    each.role !== 'neighbour'
      ? each.hosts
      : distinct(each.places.flatMap(({ hosts }) => (hosts.length > 0 ? hosts : [''])));
  const present = indexBy(all, hostsOf);
  const mains = all.filter((each) => each.role === 'main');
  const derived = groupBy(mains.flatMap(derivedNamesOf), ({ name }) => name);
  const members = all.filter((each) => each.role !== 'neighbour');
  const entries = groupBy<Entry<Member>>(members.flatMap(entriesIn), ({ host }) => host);

  const hosts = distinct([...members.flatMap(hostsOf), ...derived.keys()]).map((host) => {
    const withRoutes = (present.get(host) ?? []).filter((each) => each.role !== 'canary');
    const namespaces = [...withRoutes, ...(derived.get(host) ?? []).map(({ member }) => member)];
    const order = arrivals.order(host, distinct(namespaces.map(({ namespace }) => namespace)));
    const onHost = { host, order, present: present.get(host) ?? [], entries: entries.get(host) ?? [] };
    return { ...onHost, withRoutes, locations: layOut(onHost) };
  });

  const byHost = new Map(hosts.map(({ host, locations }) => [host, locations]));
  return hosts.flatMap(({ host, order, withRoutes, locations, present: onHost }) => {
    const [first] = order.keys();
    const isClaimed = withRoutes.some(({ namespace }) => namespace === first);
    const source = isClaimed ? undefined : derived.get(host)?.find(({ member }) => member.namespace === first);
    for (const each of derived.get(host) ?? []) if (each.member.namespace !== first) reportTaken(each);
    const copies = source ? derive(source, byHost.get(source.from) ?? []) : [];
    return ranked(host, [...copies, ...locations], onHost, order, arrivals);
  });
}

interface Host {
  host: string;
  order: ReadonlyMap<string, number>;
  present: readonly (Member | Neighbour)[];
  entries: readonly Entry<Member>[];
}

function layOut({ host, order, present, entries }: Host): Sited[] {
  const members = present.filter((each) => each.role !== 'neighbour');
  const namespaces = [...order.keys()];
  const mains = namespaces.flatMap((namespace) =>
    members.filter((each) => each.role === 'main').filter((each) => each.namespace === namespace),
  );
  const paths = entries.filter((entry): entry is Entry => entry.member.role === 'main');
  const others = present.flatMap((each) => (each.role !== 'neighbour' ? [] : placesOn(host, each)));

  const regexAsker = paths.find(asksForRegex)?.member;
  const locations = [...groupBy(paths, ({ member }) => member.namespace).values()].flatMap((own) => {
    if (own.some(asksForRegex)) return regexLocations(own);
    if (regexAsker) tellEarlier(distinct(own.map(({ member }) => member)), regexAsker, host, 'its regex mode');
    return textLocations(own);
  });
  const places = [...locations.map(({ place }) => place), ...others];
  const inFirst = mains.filter(({ namespace }) => namespace === namespaces[0]);
  const all = [
    ...appRoot(host, mains, inFirst),
    ...locations,
    ...directoryRedirects(locations, new Set(places.map(({ text }) => text))),
    ...(places.some(takesAll) ? [] : fallback(host, mains, inFirst)),
  ];

  const canaries = members.filter((each) => each.role === 'canary');
  const rules = hostRulesOf(host, members, namespaces);
  return withCanaries(host, all, canaries).map((location) => {
    const { member } = location.entry;
    const { block, ...ofHost } = rules.get(member.namespace) ?? { hasTls: false };
    const isBlocked = block !== undefined && !isAcmeChallenge(location.entry);
    if (isBlocked && block.by !== member) member.values.report(hostBlocked(host, block));
    return { ...location, rules: isBlocked ? { ...ofHost, block } : ofHost, standing: FIRST };
  });
}

function placesOn(host: string, { places }: Neighbour): Place[] {
  return places.filter(({ hosts }) => (host === '' ? hosts.length === 0 : hosts.includes(host)));
}

function appRoot(host: string, mains: readonly Main[], inFirst: readonly Main[]): Location[] {
  const member = inFirst.find(({ redirects }) => redirects.appRoot);
  for (const { redirects, values } of mains.filter((each) => !inFirst.includes(each))) {
    if (!redirects.appRoot || redirects.appRoot === member?.redirects.appRoot) continue;
    values.refuse('app-root', `would redirect host ${quote(host)}, which another namespace had first`, 'Remove it.');
  }
  if (!member?.redirects.appRoot) return [];
  const entry = { ...fallbackEntry(member, host), position: `${shortId(host)}_root`, backend: undefined };
  const location = locationAt(entry, { type: 'exact', text: '/', ...exactMatch('/'), specificity: 1 });
  return [{ ...location, redirect: redirectTo(member.redirects.appRoot, 302) }];
}

/** A host's first Ingress decides what its other requests get. They never fall through to a wildcard or to no host. */
function fallback(host: string, mains: readonly Main[], inFirst: readonly Main[]): Location[] {
  const member = host === '' ? mains.find(({ ingress }) => !ingress.spec?.rules?.length) : inFirst[0];
  for (const other of mains) {
    if (other === member || !other.ingress.spec?.defaultBackend) continue;
    const cause = host ? `host ${quote(host)} has an earlier Ingress` : 'only the first Ingress with no rules is that';
    const message = `spec.defaultBackend is not the default for every request: ${cause}`;
    const fix = 'Give it a path of / instead.';
    other.values.report(ignored({ reason: 'BackendIgnored', message, fix, isSameInNginx: true }));
  }
  return member ? [locationAt(fallbackEntry(member, host), FALLBACK)] : [];
}

/** A canary joins the path of its own namespace that is written as its own is. Only the oldest counts. */
function withCanaries(host: string, locations: readonly Location[], canaries: readonly CanaryMember[]): Location[] {
  const keyOf = ({ member, path, pathType }: Entry<Member>) => `${member.namespace} ${pathType ?? ''} ${path}`;
  const offered = canaries.flatMap((canary) =>
    canary.ingress.spec?.rules?.length
      ? entriesIn(canary).filter((entry) => entry.host === host)
      : [fallbackEntry(canary, host)],
  );
  const offers = groupBy(offered, keyOf);
  const joined = locations.map((location) => {
    const canary = location.redirect || !location.entry.backend ? undefined : offers.get(keyOf(location.entry))?.[0];
    return canary ? { ...location, canary } : location;
  });

  for (const entry of offered) {
    const { values } = entry.member;
    const main = joined.find(({ canary }) => canary === entry)?.entry;
    if (!main) {
      const message = `${entry.field} is a canary of nothing: no path of its namespace is the same and has no older canary`;
      const fix = 'Give it the host, path and pathType of the main Ingress, in that namespace.';
      values.report(ignored({ reason: 'CanaryIgnored', annotation: 'canary', message, fix }));
      continue;
    }
    // ingress-nginx joins a canary to a backend, and so to every path that uses it.
    const missed = joined.find(
      (each) =>
        !each.canary &&
        !each.redirect &&
        each.entry.member.namespace === main.member.namespace &&
        sameJson(each.entry.backend, main.backend),
    );
    if (missed) values.approximate('canary', `GET of the path ${quote(missed.entry.path)} never reaches the canary`);
  }
  return joined;
}

function derivedNamesOf(member: Main): Derived[] {
  return member.hosts.flatMap((from): Derived[] => [
    ...member.aliases.map((name): Derived => ({ name, from, member, annotation: 'server-alias' })),
    ...wwwTwinsOf(member.ingress, from).map((name): Derived => ({
      name,
      from,
      member,
      annotation: 'from-to-www-redirect',
    })),
  ]);
}

function reportTaken({ name, member, annotation }: Derived): void {
  const message = `annotation ${NGINX_PREFIX}${annotation} asks for host ${quote(name)}, which another namespace has`;
  member.values.report(ignored({ annotation, message, fix: 'Agree with that namespace on who serves it.' }));
}

/** An alias gets only its own namespace's paths, so that nobody can publish another's under a new name. */
function derive({ name, from, member, annotation }: Derived, locations: readonly Sited[]): Sited[] {
  if (annotation === 'from-to-www-redirect') {
    const location = locationAt({ ...fallbackEntry(member, name), backend: undefined }, FALLBACK);
    const redirect = redirectTo(`\${scheme}://${from}\${real_request_uri}`, 308);
    return [{ ...location, redirect, rules: { hasTls: false }, standing: FIRST }];
  }
  const stranger = locations.find(({ entry }) => entry.member.namespace !== member.namespace)?.entry;
  if (stranger) {
    const message = `annotation ${NGINX_PREFIX}server-alias does not serve the paths of Ingress ${stranger.member.key}, which is in another namespace`;
    const example = `GET of the path ${quote(stranger.path)} on ${name} does not reach that Ingress`;
    member.values.report(differs({ annotation, message, example }));
  }
  const renamed = (text: string) => text.replace(/^[^_]*_[^_]*_/, `$&alias-${shortId(name)}_`);
  return locations.flatMap(({ place, service, ...rest }) =>
    rest.entry.member.namespace === member.namespace
      ? { ...rest, service: renamed(service), place: { ...place, name: renamed(place.name), hosts: [name] } }
      : [],
  );
}

/** Gives each location its standing among the namespaces of its host. */
function ranked(
  host: string,
  locations: readonly Sited[],
  present: Host['present'],
  order: Host['order'],
  arrivals: Arrivals,
): readonly Sited[] {
  if (order.size < 2) return locations;
  const claimsOf = (each: Member | Neighbour): Claim[] =>
    each.role !== 'neighbour'
      ? locations.flatMap(({ entry, place }) => (entry.member === each ? { namespace: each.namespace, place } : []))
      : placesOn(host, each).map((place) => ({ namespace: each.namespace, place, isDependable: each.isDependable }));
  const claims = distinct([...present, ...locations.map(({ entry }) => entry.member)])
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
