import { distinct } from '../../collections.js';
import type { Problem } from '../../engine/fault.js';
import { decoded, exactMatch, prefixMatch, regexMatch, type UriMatch, wildcardMatch } from '../../gateway/uris.js';
import { quote } from '../../text.js';
import type { Ingress, ServiceBackend } from '../resources.js';
import { ANNOTATION_PREFIX, annotationsOf } from './annotations.js';
import { LIMITS, overLimit } from './limits.js';
import { isMalformed } from './pattern.js';

/** In the order in which they win a request, where the router finds them under one URI. */
export const PATH_TYPES = ['exact', 'regex', 'prefix', 'default'] as const;

/** One path of an Ingress, or its default backend. Each becomes a route, a service and an upstream. */
export interface Path extends Match {
  /** `<namespace>_<ingress>_<rule>-<path>`. Neither name can hold an underscore, so it is unique in a cluster. */
  name: string;
  /** Where the manifest gives it. */
  field: string;
  /** As the manifest gives them. */
  written: { path: string; pathType?: string };
  /** Empty for every host. */
  hosts: string[];
  backend: ServiceBackend;
}

interface Match extends UriMatch {
  type: (typeof PATH_TYPES)[number];
  /** A regex path's pattern. Of any other, the text that its requests begin with. */
  text: string;
}

/** Paths past the limits are left out, so that they cost nothing. {@link unservablePaths} reports them. */
export function pathsOf(ingress: Ingress): Path[] {
  const { metadata, spec } = ingress;
  const prefix = `${metadata.namespace ?? ''}_${metadata.name}`;
  const useRegex = annotationsOf(ingress).flag('use-regex');

  const paths = entriesOf(ingress)
    .slice(0, LIMITS.entries)
    .flatMap(({ host, i, j, field, path, pathType, service }): Path[] => {
      if (!service || path.length > LIMITS.pathLength) return [];
      const place = { name: `${prefix}_${i}-${j}`, field, hosts: host ? [host.toLowerCase()] : [] };
      return [{ ...place, written: { path, pathType }, backend: service, ...matchOf(path, pathType, useRegex) }];
    });

  const backend = spec?.defaultBackend?.service;
  if (!backend) return paths;
  const named = (spec.rules ?? []).slice(0, LIMITS.entries).map(({ host }) => host?.toLowerCase() ?? '');
  const place = {
    name: `${prefix}_default`,
    field: 'spec.defaultBackend',
    hosts: named.includes('') ? [] : distinct(named),
  };
  return [...paths, { ...place, written: { path: '/*' }, backend, type: 'default', text: '', uris: ['/*'] }];
}

/** Paths that no request could reach. Their requests would fall to another path, and past their protections. */
export function unservablePaths(ingress: Ingress, paths: readonly Path[]): Problem[] {
  const entries = entriesOf(ingress);
  if (Math.max(entries.length, ingress.spec?.rules?.length ?? 0) > LIMITS.entries) {
    return [overLimit(`spec.rules has more than ${LIMITS.entries} rules or paths`, 'Split the Ingress.')];
  }
  const long = entries.find(({ path }) => path.length > LIMITS.pathLength);
  if (long) return [overLimit(`${long.field}.path is longer than ${LIMITS.pathLength} characters`)];
  const broken = paths.find(({ type, text }) => type === 'regex' && isMalformed(text));
  return broken ? [invalidPath(broken, 'is not a regular expression', 'Correct the pattern.')] : [];
}

/** A path with a group such as `(.*)` is served as text, as was asked, but its author hardly meant that. */
export function patternsAsText(paths: readonly Path[]): Problem[] {
  const path = paths.find(({ type, written }) => type !== 'regex' && /\(\.[*+]\)/.test(written.path));
  const fix = `Give it pathType ImplementationSpecific, and set ${ANNOTATION_PREFIX}use-regex to "true".`;
  return path ? [invalidPath(path, 'looks like a regular expression, but is matched as text', fix)] : [];
}

function invalidPath({ field, written }: Path, cause: string, fix: string): Problem {
  return { reason: 'InvalidPath', message: `${field}.path ${quote(written.path)} ${cause}`, fix };
}

function entriesOf({ spec }: Ingress) {
  return (spec?.rules ?? []).flatMap(({ host, http }, i) =>
    (http?.paths ?? []).map(({ path = '', pathType, backend: { service } }, j) => {
      return { host, i, j, field: `spec.rules[${i}].http.paths[${j}]`, path, pathType, service };
    }),
  );
}

function matchOf(path: string, pathType: string | undefined, useRegex: boolean): Match {
  const text = decoded(path);
  if (pathType === 'Prefix' || path === '') {
    const stem = text.replace(/\/$/, '');
    return { type: 'prefix', text: stem, ...prefixMatch(stem) };
  }
  if (pathType !== 'Exact' && useRegex) return { type: 'regex', text: path, ...regexMatch(path) };
  if (pathType === 'Exact' || !path.includes('*')) return { type: 'exact', text, ...exactMatch(text) };
  return { type: 'prefix', text: text.slice(0, text.indexOf('*')), ...wildcardMatch(text) };
}
