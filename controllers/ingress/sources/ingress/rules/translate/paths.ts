import { distinct } from '../../../../../../util/collections.js';
import {
  decoded,
  exactMatch,
  prefixMatch,
  regexMatch,
  type UriMatch,
  wildcardMatch,
} from '../../../../gateway/rules/uris.js';
import { LIMITS } from '../../../shared/rules/limits.js';
import type { Ingress, ServiceBackend } from '../resources.js';
import { annotationsOf } from './annotations.js';

/** In the order in which they win a request, where the router finds them under one URI. */
export const PATH_TYPES = ['exact', 'regex', 'prefix', 'default'] as const;

/** What one route matches. */
export interface Place extends Match {
  /** `<namespace>_<ingress>_<rule>-<path>`. Neither name can hold an underscore, so it is unique in a cluster. */
  name: string;
  /** Where the manifest gives it. */
  field: string;
  /** As the manifest gives them. */
  written: { path: string; pathType?: string };
  /** Empty for every host. */
  hosts: string[];
  /** Of two places of one type under one URI, the higher goes first. @default the length of a path with a condition */
  specificity?: number;
  /** The names of the places whose requests it leaves alone, whatever their priorities. */
  yieldsTo?: string[];
}

/** One path of an Ingress, or its default backend. Each becomes a route, a service and an upstream. */
export interface Path extends Place {
  backend: ServiceBackend;
}

export interface Match extends UriMatch {
  type: (typeof PATH_TYPES)[number];
  /** A regex path's pattern. Of any other, the text that its requests begin with. */
  text: string;
}

/** Paths past the limits are left out, so that they cost nothing. They block their Ingress. */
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

/** Equal for two paths that match the same requests. */
export function placeOf({ hosts, uris, condition }: Place): string {
  return JSON.stringify([hosts, uris, condition]);
}

interface Entry {
  host: string | undefined;
  /** The indexes of its rule, and of itself within that. */
  i: number;
  j: number;
  field: string;
  path: string;
  pathType: string | undefined;
  service: ServiceBackend | undefined;
}

/** Every path of every rule, whether or not it can be served. */
export function entriesOf({ spec }: Ingress): Entry[] {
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
