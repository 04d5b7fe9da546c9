import { distinct } from '../../../../engine/rules/collections.js';
import { keyOf } from '../../../../engine/rules/kubernetes/ref.js';
import { counted } from '../../../../engine/rules/text.js';
import { adminSecretsOf, adminServicesOf, publishedServicesOf } from './admin-access.js';
import { type OurClasses, proxyOf } from './classes.js';
import { type Holdings, textOf, textsOf } from './objects.js';
import type { GatewayProxy, IngressClass } from './resources.js';
import { serviceOf } from './slots.js';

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

/** @param held An Ingress's objects on each admin endpoint. */
export function productsOf(held: readonly Holdings[]): string[] {
  const linesOf = (own: Holdings) => [
    ...[...own.routes].map(([id, route]) => {
      const hosts = textsOf(serviceOf(route, own)?.hosts).join(', ') || 'any host';
      const nodes = Object.keys(own.upstreams.get(textOf(route.service_id))?.nodes ?? []).length;
      return `route ${textOf(route.name)} (${id}): ${hosts} ${textsOf(route.uris).join(', ')} to ${counted(nodes, 'node')}`;
    }),
    ...[...own.ssls].map(([id, { snis }]) => `certificate ${id}: ${textsOf(snis).join(', ')}`),
  ];
  return distinct(held.flatMap(linesOf));
}
