import { distinct } from '../../collections.js';
import type { Ingress, ServiceBackend } from '../resources.js';
import { annotationsOf } from './annotations.js';

/** In the order in which they win a request that they all match. */
export const PATH_TYPES = ['exact', 'regex', 'prefix', 'default'] as const;

/** One path of an Ingress, or its default backend. Each becomes a route, a service and an upstream. */
export interface Path extends Match {
  /** `<namespace>_<ingress>_<rule>-<path>`. Neither name can hold an underscore, so it is unique in a cluster. */
  name: string;
  /** Where the manifest gives it. */
  field: string;
  /** Empty for every host. */
  hosts: string[];
  backend: ServiceBackend;
}

interface Match {
  type: (typeof PATH_TYPES)[number];
  uris: string[];
  regex?: string;
  /** The Go controller's `uris`, where they differ. */
  theirUris?: string[];
}

export function pathsOf(ingress: Ingress): Path[] {
  const { metadata, spec } = ingress;
  const prefix = `${metadata.namespace ?? ''}_${metadata.name}`;
  const useRegex = annotationsOf(ingress).flag('use-regex');
  const rules = spec?.rules ?? [];

  const paths = rules.flatMap(({ host, http }, i) =>
    (http?.paths ?? []).flatMap(({ path = '', pathType, backend: { service } }, j): Path[] => {
      if (!service) return [];
      const [name, field] = [`${prefix}_${i}-${j}`, `spec.rules[${i}].http.paths[${j}]`];
      const hosts = host ? [host.toLowerCase()] : [];
      return [{ name, field, hosts, backend: service, ...matchOf(path, pathType, useRegex) }];
    }),
  );

  const backend = spec?.defaultBackend?.service;
  if (!backend) return paths;
  const named = rules.map(({ host }) => host?.toLowerCase() ?? '');
  const hosts = named.includes('') ? [] : distinct(named);
  const place = { name: `${prefix}_default`, field: 'spec.defaultBackend' };
  return [...paths, { ...place, hosts, backend, type: 'default', uris: ['/*'] }];
}

function matchOf(path: string, pathType: string | undefined, useRegex: boolean): Match {
  if (pathType === 'Exact') return { type: 'exact', uris: [path] };
  if (pathType === 'Prefix') {
    const stem = path.replace(/\/$/, '');
    const theirUris = stem && stem !== path ? [path, `${stem}/*`] : undefined;
    return { type: 'prefix', uris: [stem || '/', `${stem}/*`], theirUris };
  }
  if (path === '') return { type: 'prefix', uris: ['/', '/*'], theirUris: [''] };
  if (useRegex) return { type: 'regex', uris: ['/*'], regex: path };
  return { type: path.includes('*') ? 'prefix' : 'exact', uris: [path] };
}
