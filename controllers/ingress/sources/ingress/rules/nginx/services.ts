import type { Problem } from 'evenkeel';

import { compact, type JsonObject, sameJson, unlessEmpty } from '../../../../../../util/json.js';
import type { BackendRef } from '../../../../gateway/rules/backend.js';
import type { DesiredService, DesiredUpstream } from '../../../../gateway/rules/translation.js';
import { nodesOf } from '../../../shared/rules/backends.js';
import type { Cluster } from '../cluster.js';
import { backendOf, backendRefOf } from '../translate/backend.js';
import { upstreamOf } from '../translate/upstream.js';
import { stickyBalancing } from './affinity.js';
import { trafficSplit } from './canary.js';
import { blocks } from './findings.js';
import type { HostLocation } from './layout.js';
import type { Entry } from './locations.js';
import type { Member } from './member.js';
import { factsOf } from './plugins.js';
import { UPSTREAM_DEFAULTS } from './upstream.js';
import { filled } from './variables.js';

export interface Served {
  service: DesiredService;
  /** What is wrong with its backend. Only that path then answers 503. */
  problems: Problem[];
}

/** The service and the upstreams of a location that has a backend. They hold secret values. */
export function serviceOf(location: HostLocation, labels: JsonObject, cluster: Cluster): Served | undefined {
  const { entry, canary, place, service: name } = location;
  const { fallback } = entry.member.upstream;
  const number = cluster.services.get(fallback ?? '')?.spec?.ports?.[0]?.port;
  const main = upstreamFor(name, entry, entry, fallback ? { service: fallback, port: { number } } : undefined, cluster);
  if (!main) return undefined;

  // ingress-nginx passes over a canary that has no pod, so its upstream then follows the main backend.
  const isOther = canary && !sameJson(canary.backend, entry.backend);
  const alternative = isOther
    ? upstreamFor(`${name}_canary`, entry, canary, main.upstream.backend, cluster)
    : undefined;
  const split = alternative && canary && trafficSplit(canary.member.canary, alternative.upstream.name);
  return {
    service: {
      name,
      body: compact({ name, labels, hosts: unlessEmpty(place.hosts), plugins: split && { 'traffic-split': split } }),
      upstream: main.upstream,
      splitUpstreams: split && [{ ...alternative.upstream, hasLongId: true }],
    },
    problems: main.problems,
  };
}

/** @param target The path whose Service it leads to: the main one itself, or its canary. */
function upstreamFor(
  name: string,
  main: Entry,
  { member, backend, field }: Entry<Member>,
  fallback: BackendRef | undefined,
  cluster: Cluster,
): { upstream: DesiredUpstream; problems: Problem[] } | undefined {
  if (!backend) return undefined;
  const { affinity, native, upstream: settings, values } = main.member;
  const facts = factsOf(main);
  const balancing = affinity ? stickyBalancing(affinity) : member.balancing;
  const fields = compact({
    ...settings.fields,
    type: balancing?.type,
    ...(balancing?.type === 'chash' && { hash_on: 'vars_combinations', key: filled(balancing.key, facts) }),
    ...(settings.host && { pass_host: 'rewrite', upstream_host: filled(settings.host, facts) }),
    ...native.overrides.fields,
  });

  const { port, ...found } = backendOf(member.ingress, { backend, field }, cluster);
  // ingress-nginx reads no `appProtocol`.
  const plain = { ...found, port: port && { ...port, appProtocol: undefined } };
  const { body, problems, unmet } = upstreamOf(plain, { fields, problems: [] }, cluster);
  if (unmet) values.report(blocks(unmet));

  const ref = { ...backendRefOf(member.ingress, { backend }), viaClusterIP: settings.viaClusterIP, fallback };
  const nodes = nodesOf(member.namespace, ref, cluster);
  return { upstream: { name, body: { name, ...UPSTREAM_DEFAULTS, ...body, nodes }, backend: ref }, problems };
}
