import { quote } from '../../../../../../util/text.js';
import { shortId } from '../../../../gateway/rules/ids.js';
import { FIRST } from './arrivals.js';
import { differs, ignored } from './findings.js';
import type { HostLocation } from './layout.js';
import { FALLBACK, fallbackEntry, locationAt } from './locations.js';
import type { Main } from './member.js';
import { redirectTo } from './redirects.js';
import { wwwTwinsOf } from './references.js';
import { NGINX_PREFIX } from './table.js';

/** A name that takes its paths from a host of its namespace, or redirects to that. */
export interface Alias {
  name: string;
  from: string;
  member: Main;
  annotation: 'server-alias' | 'from-to-www-redirect';
}

export function aliasesAskedBy(member: Main): Alias[] {
  return member.hosts.flatMap((from): Alias[] => [
    ...member.aliases.map((name): Alias => ({ name, from, member, annotation: 'server-alias' })),
    ...wwwTwinsOf(member.ingress, from).map((name): Alias => ({
      name,
      from,
      member,
      annotation: 'from-to-www-redirect',
    })),
  ]);
}

export function reportTaken({ name, member, annotation }: Alias): void {
  const message = `annotation ${NGINX_PREFIX}${annotation} asks for host ${quote(name)}, which another namespace has`;
  member.values.report(ignored({ annotation, message, fix: 'Agree with that namespace on who serves it.' }));
}

/** An alias gets only its own namespace's paths, so that nobody can publish another's under a new name. */
export function aliasLocations(
  { name, from, member, annotation }: Alias,
  locations: readonly HostLocation[],
): HostLocation[] {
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
