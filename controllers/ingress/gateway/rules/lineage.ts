import { keyOf } from 'evenkeel/engine';

import { distinct } from '../../../../util/collections.js';
import type { JsonObject } from '../../../../util/json.js';
import { counted } from '../../../../util/text.js';
import { adminSecretsOf, adminServicesOf, publishedServicesOf } from './admin-access.js';
import { type OurClasses, proxyOf } from './classes.js';
import { hostsOf, nameOf, serviceOf, splitIdsOf } from './links.js';
import { type Holdings, textOf, textsOf } from './objects.js';
import type { GatewayProxy, IngressClass } from './resources.js';

// What an object reads and what it has made, a line each, for `evenkeel describe`.

export function classDependenciesOf(name: string | undefined, classes: OurClasses): string[] {
  const placement = classes.placeNamed(name);
  if (!placement) {
    return [name ? `IngressClass ${name} (missing, or not ours)` : 'the default IngressClass (none is ours)'];
  }
  return [`IngressClass ${placement.className}`, ...(placement.proxy ? [`GatewayProxy ${placement.proxy}`] : [])];
}

export function proxyDependenciesOf(proxy: GatewayProxy, classes: readonly IngressClass[]): string[] {
  const users = classes.filter((one) => keyOf(proxyOf(one) ?? { name: '' }) === keyOf(proxy.metadata));
  return [
    ...users.map(({ metadata }) => `IngressClass ${metadata.name}`),
    ...adminSecretsOf(proxy).map((key) => `Secret ${key}`),
    ...distinct([...adminServicesOf(proxy), ...publishedServicesOf(proxy)]).map((key) => `Service ${key}`),
  ];
}

/** @param held An owner's objects on each admin endpoint. */
export function productsOf(held: readonly Holdings[]): string[] {
  const linesOf = (own: Holdings) => [
    ...[...own.routes].map(([id, route]) => {
      const hosts = hostsOf(route, serviceOf(route, own)).join(', ') || 'any host';
      return `route ${nameOf(route)} (${id}): ${hosts} ${textsOf(route.uris).join(', ')} ${destinationOf(route, own)}`;
    }),
    ...[...own.stream_routes].map(
      ([id, route]) =>
        `stream route ${nameOf(route)} (${id}): port ${textOf(route.server_port)} ${destinationOf(route, own)}`,
    ),
    ...[...own.ssls].map(
      ([id, { snis, client }]) => `certificate ${id}: ${textsOf(snis).join(', ')}${client ? ' (checks clients)' : ''}`,
    ),
    ...[...own.consumers.keys()].map((username) => `consumer ${username}`),
    ...[...own.global_rules.keys()].map((plugin) => `global rule ${plugin}`),
  ];
  return distinct(held.flatMap(linesOf));
}

function destinationOf(route: JsonObject, own: Holdings): string {
  if (route.service_id === undefined) return 'answered by the gateway';
  const ids = distinct([textOf(route.service_id), ...splitIdsOf(serviceOf(route, own) ?? {})]);
  const nodes = ids.flatMap((id) => Object.keys(own.upstreams.get(id)?.nodes ?? []));
  return `to ${counted(nodes.length, 'node')}${ids.length > 1 ? ` of ${ids.length} upstreams` : ''}`;
}
