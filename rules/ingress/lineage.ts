import { distinct } from '../collections.js';
import { keyOf } from '../kubernetes/ref.js';
import { counted } from '../text.js';
import { publishedServicesOf } from './addresses.js';
import { adminSecretsOf, adminServicesOf } from './admin-access.js';
import { classNameOf, type OurClasses, proxyOf } from './classes.js';
import type { Cluster } from './cluster.js';
import { type Holdings, textOf, textsOf } from '../gateway/objects.js';
import { serviceOf } from '../gateway/slots.js';
import { pluginConfigsOf, pluginSecretsOf, servicesOf, showKey, tlsSecretsOf } from './references.js';
import type { GatewayProxy, Ingress, IngressClass } from './resources.js';

// What an object reads and what it has made, a line each, for `evenkeel describe`.

export function classDependenciesOf(name: string | undefined, classes: OurClasses): string[] {
  const placement = classes.placeNamed(name);
  if (!placement) {
    return [name ? `IngressClass ${name} (missing, or not ours)` : 'the default IngressClass (none is ours)'];
  }
  return [`IngressClass ${placement.className}`, ...(placement.proxy ? [`GatewayProxy ${placement.proxy}`] : [])];
}

export function dependenciesOf(ingress: Ingress, cluster: Cluster): string[] {
  const lines = (kind: string, keys: string[], found: ReadonlyMap<string, unknown>) =>
    distinct(keys).map((key) => `${kind} ${showKey(key)}${found.has(key) ? '' : ' (missing)'}`);
  const [services, configs] = [servicesOf(ingress), pluginConfigsOf(ingress)];
  const pluginSecrets = configs.flatMap((key) => cluster.pluginConfigs.get(key) ?? []).flatMap(pluginSecretsOf);
  const routePolicies = cluster.routePolicies.get(keyOf(ingress.metadata)) ?? [];
  const trafficPolicies = distinct(services.flatMap((key) => cluster.trafficPolicies.get(key) ?? []));
  return [
    ...classDependenciesOf(classNameOf(ingress), cluster.classes),
    ...lines('Service', services, cluster.services),
    ...lines('Secret', [...tlsSecretsOf(ingress), ...pluginSecrets], cluster.secrets),
    ...lines('ApisixPluginConfig', configs, cluster.pluginConfigs),
    ...routePolicies.map(({ metadata }) => `HTTPRoutePolicy ${keyOf(metadata)}`),
    ...trafficPolicies.map(({ metadata }) => `BackendTrafficPolicy ${keyOf(metadata)}`),
  ];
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
