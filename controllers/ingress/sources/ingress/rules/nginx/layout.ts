import { distinct, groupBy } from '../../../../../../util/collections.js';
import { sameJson } from '../../../../../../util/json.js';
import { quote } from '../../../../../../util/text.js';
import { shortId } from '../../../../gateway/rules/ids.js';
import { exactMatch } from '../../../../gateway/rules/uris.js';
import type { Place } from '../translate/paths.js';
import { FIRST, type Standing } from './arrivals.js';
import { ignored } from './findings.js';
import { hostBlocked, type HostRules, hostRulesOf, reportNotShared } from './host-rules.js';
import {
  asksForRegex,
  directoryRedirects,
  entriesIn,
  type Entry,
  FALLBACK,
  fallbackEntry,
  isAcmeChallenge,
  type Location,
  locationAt,
  regexLocations,
  takesAll,
  textLocations,
} from './locations.js';
import type { CanaryMember, Main, Member } from './member.js';
import { redirectTo } from './redirects.js';

/** A location with all that its host decides for it. */
export interface HostLocation extends Location {
  rules: HostRules;
  standing: Standing;
}

export interface Host {
  /** Empty for the rules that name no host. */
  name: string;
  /** The namespace that had it first. */
  first: string | undefined;
  /** The Ingresses of the dialect that have a rule for it, the oldest first. */
  members: readonly Member[];
  /** Their paths on it, but for those of canaries. */
  paths: readonly Entry[];
  /** The paths that Ingresses of other classes have on it. */
  others: readonly Place[];
}

/** Makes the locations of one host. Regex mode holds for the paths of one namespace, and never for another's. */
export function layOut({ name, first, members, paths, others }: Host): HostLocation[] {
  const regexAsker = paths.find(asksForRegex)?.member;
  const locations = [...groupBy(paths, ({ member }) => member.namespace).values()].flatMap((own) => {
    if (own.some(asksForRegex)) return regexLocations(own);
    if (regexAsker) reportNotShared(distinct(own.map(({ member }) => member)), regexAsker, name, 'its regex mode');
    return textLocations(own);
  });
  const places = [...locations.map(({ place }) => place), ...others];
  const mains = members.filter((member) => member.role === 'main');
  // The first Ingress needs some route even where a path takes all, since only a route records that it came first.
  const firstIngress = mains.find(({ namespace }) => namespace === first);
  const isRecorded = !firstIngress || paths.some(({ member }) => member === firstIngress);
  const all = [
    ...appRoot(name, mains, first),
    ...locations,
    ...directoryRedirects(locations, new Set(places.map(({ text }) => text))),
    ...(places.some(takesAll) && isRecorded ? [] : fallback(name, mains, first)),
  ];

  const canaries = members.filter((member) => member.role === 'canary');
  const rules = hostRulesOf(name, members, first);
  return withCanaries(name, all, canaries).map((location) => {
    const { member } = location.entry;
    const { block, ...ofHost } = rules.get(member.namespace) ?? { hasTls: false };
    const isBlocked = block !== undefined && !isAcmeChallenge(location.entry);
    if (isBlocked && block.by !== member) member.values.reportOfHost(hostBlocked(name, block));
    return { ...location, rules: { ...ofHost, isBlocked }, standing: FIRST };
  });
}

function appRoot(host: string, mains: readonly Main[], first: string | undefined): Location[] {
  const member = mains.find(({ namespace, redirects }) => namespace === first && redirects.appRoot);
  for (const { redirects, values } of mains.filter(({ namespace }) => namespace !== first)) {
    if (!redirects.appRoot || redirects.appRoot === member?.redirects.appRoot) continue;
    values.refuse('app-root', `would redirect host ${quote(host)}, which another namespace had first`, 'Remove it.');
  }
  if (!member?.redirects.appRoot) return [];
  const entry = { ...fallbackEntry(member, host), position: `${shortId(host)}_root`, backend: undefined };
  const location = locationAt(entry, { type: 'exact', text: '/', ...exactMatch('/'), specificity: 1 });
  return [{ ...location, redirect: redirectTo(member.redirects.appRoot, 302) }];
}

/** A host's first Ingress decides what its other requests get. They never fall through to a wildcard or to no host. */
function fallback(host: string, mains: readonly Main[], first: string | undefined): Location[] {
  const member = mains.find(({ ingress, namespace }) =>
    host === '' ? !ingress.spec?.rules?.length : namespace === first,
  );
  for (const other of mains) {
    if (other === member || !other.ingress.spec?.defaultBackend) continue;
    const cause = host ? `host ${quote(host)} has an earlier Ingress` : 'only the first Ingress with no rules is that';
    const message = `spec.defaultBackend is not the default for every request: ${cause}`;
    const fix = 'Give it a path of / instead.';
    other.values.report(ignored({ reason: 'BackendIgnored', message, fix, isSameInNginx: true }));
  }
  return member ? [locationAt(fallbackEntry(member, host), FALLBACK)] : [];
}

/** A canary joins the path in its namespace that has the same text and type. Only the oldest canary of a path counts. */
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
    const { weight, total } = entry.member.canary;
    if (main.member.affinity && weight > 0 && weight < total) {
      values.approximate('canary', `GET ${values.url} with a session cookie may switch between the two backends`);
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
