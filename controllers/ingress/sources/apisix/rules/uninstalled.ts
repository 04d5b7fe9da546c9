import type { Problem } from 'evenkeel';

import type { Json, JsonObject } from '../../../../../util/json.js';
import type { Routes } from '../../../gateway/rules/translation.js';
import type { Cluster } from './cluster.js';
import { backendsIn, keyBeside, listedUpstreamsOf } from './references.js';
import type { ApisixRoute } from './resources.js';

// Removing the ApisixUpstream CRD deletes every ApisixUpstream, which is no order to strip routes of their settings.

const UPSTREAM_SETTINGS = ['retries', 'timeout', 'checks', 'tls', 'upstream_host', 'discovery_type'];

const UNINSTALLED: Problem = {
  reason: 'UpstreamsUninstalled',
  message: 'it uses an ApisixUpstream, and the CRD of that kind is not installed',
  fix: 'Install the CRD, and restore its objects.',
};

/** Whether a route names an ApisixUpstream or a subset that was not found. */
export function namesMissingUpstream(route: ApisixRoute, { upstreams }: Cluster): boolean {
  const subsets = backendsIn(route).flatMap(({ backend }) =>
    backend.subset ? keyBeside(route, backend.serviceName) : [],
  );
  return [...subsets, ...listedUpstreamsOf(route)].some((key) => !upstreams.has(key));
}

/** Whether an upstream has settings that only an ApisixUpstream gives, with a scheme that is none of these. */
export function hasUpstreamSettings(upstream: JsonObject, schemes: readonly (Json | undefined)[] = []): boolean {
  const { scheme = 'http', type = 'roundrobin', pass_host: passHost = 'pass' } = upstream;
  const isPlain = type === 'roundrobin' && passHost === 'pass' && (scheme === 'http' || schemes.includes(scheme));
  return !isPlain || UPSTREAM_SETTINGS.some((field) => field in upstream);
}

/** Holds a route back if it would lose what an ApisixUpstream gave it. */
export function whileUninstalled(
  route: ApisixRoute,
  routes: Routes,
  held: readonly JsonObject[],
  cluster: Cluster,
): Routes {
  const desired = routes.items.flatMap(({ service }) =>
    service ? [service.upstream, ...(service.splitUpstreams ?? [])] : [],
  );
  const schemes = desired.map(({ body }) => body.scheme);
  const isAffected = namesMissingUpstream(route, cluster) || held.some((each) => hasUpstreamSettings(each, schemes));
  return isAffected ? { ...routes, isPublishable: false, problems: [UNINSTALLED, ...routes.problems] } : routes;
}
