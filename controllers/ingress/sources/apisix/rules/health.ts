import type { Finding } from 'evenkeel';

import { unlessEmpty } from '../../../../../util/json.js';
import { quote } from '../../../../../util/text.js';
import type { OurClasses } from '../../../gateway/rules/classes.js';
import { addressesIn } from '../../shared/rules/backends.js';
import { namesOfOurs, unservedClass } from '../../shared/rules/health/classes.js';
import type { Dated } from '../../shared/rules/health/dated.js';
import { noEndpoints } from '../../shared/rules/health/endpoints.js';
import { serviceDestination } from './backends.js';
import type { Cluster } from './cluster.js';
import { backendsIn } from './references.js';
import type { ApisixObject, ApisixRoute } from './resources.js';

/** The backends that have no ready pod. One that is skipped blocks the route's run, which says so. */
export function routeFindings(route: ApisixRoute, cluster: Cluster): Dated[] {
  const found = new Map<string, Dated>();
  for (const { field, backend } of backendsIn(route)) {
    const { upstream, gaps } = serviceDestination(route, field, backend, cluster);
    const { service: key = '', subset } = upstream?.backend ?? {};
    const [service, nodes] = [cluster.services.get(key), upstream?.body.nodes];
    const place = `${key} ${subset ?? ''}`;
    if (!service || gaps.length > 0 || addressesIn(nodes).length > 0 || found.has(place)) continue;
    found.set(place, noEndpoints(route, subset ? `${field}, subset ${quote(subset)}` : field, service, cluster));
  }
  return [...found.values()];
}

/** An object that no controller will serve. One with a status is left alone, since some controller has seen it. */
export function unservedFindings({ spec, status }: ApisixObject, classes: OurClasses): Finding[] {
  const name = unlessEmpty(spec?.ingressClassName);
  if (classes.named(name) || classes.isForeign(name) || status?.conditions?.length) return [];
  return name || namesOfOurs(classes).length > 0 ? [unservedClass(name, classes)] : [];
}
