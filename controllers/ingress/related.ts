import { type KubeReader, listAll } from '../../engine/clients/kubernetes/reader.js';
import { byKey } from '../../engine/rules/collections.js';
import { NAMESPACES, SECRETS } from '../../engine/rules/kubernetes/core.js';
import { keyOf, type Target, targetsOf } from '../../engine/rules/kubernetes/ref.js';
import { SERVICES } from '../../engine/rules/kubernetes/service.js';
import { adminSecretsOf, adminServicesOf, publishedServicesOf } from './gateway/rules/admin-access.js';
import { classNameOf, OurClasses } from './gateway/rules/classes.js';
import { GATEWAY_PROXIES, type GatewayProxy, INGRESS_CLASSES } from './gateway/rules/resources.js';
import type { IngressSettings } from './gateway/rules/settings.js';
import { pluginConfigsOf, servicesOf, tlsSecretsOf } from './sources/ingress/rules/references.js';
import { type Ingress, INGRESSES } from './sources/ingress/rules/resources.js';
import { pluginSecretsOf } from './sources/shared/rules/references.js';
import { PLUGIN_CONFIGS } from './sources/shared/rules/resources.js';

/** The Ingresses and GatewayProxies that use a class, a Service or a Secret, or that live in a namespace. */
export async function concernedIngressesAndProxies(
  related: Target,
  reader: KubeReader,
  { controllerName }: IngressSettings,
): Promise<Target[]> {
  const { kind, name } = related;
  const key = keyOf(related);
  // Only a Service or a class can be used from another namespace.
  const namespace = kind === NAMESPACES.kind ? name : kind === SECRETS.kind ? related.namespace : undefined;
  const [classList, ingresses, proxies, configList] = await Promise.all([
    listAll(reader, INGRESS_CLASSES),
    listAll(reader, INGRESSES, { namespace }),
    listAll(reader, GATEWAY_PROXIES, { namespace }),
    kind === SECRETS.kind ? listAll(reader, PLUGIN_CONFIGS, { namespace }) : [],
  ]);
  const classes = new OurClasses(classList, controllerName);
  const configs = byKey(configList);

  const isUser = (ingress: Ingress): boolean => {
    if (kind === INGRESS_CLASSES.kind) return (classNameOf(ingress) ?? classes.place(ingress)?.className) === name;
    if (kind === SERVICES.kind) return servicesOf(ingress).includes(key);
    const plugins = pluginConfigsOf(ingress).flatMap((config) => configs.get(config) ?? []);
    return kind === NAMESPACES.kind || [...tlsSecretsOf(ingress), ...plugins.flatMap(pluginSecretsOf)].includes(key);
  };
  const isUsingProxy = (proxy: GatewayProxy): boolean => {
    if (kind === INGRESS_CLASSES.kind) return classes.placeNamed(name)?.proxy === keyOf(proxy.metadata);
    if (kind === SERVICES.kind)
      return [...adminServicesOf(proxy), ...publishedServicesOf(proxy, related.namespace)].includes(key);
    return kind === NAMESPACES.kind || adminSecretsOf(proxy).includes(key);
  };
  const ours = ingresses.filter((ingress) => !classes.isForeign(classNameOf(ingress)));
  return [...targetsOf(GATEWAY_PROXIES, proxies.filter(isUsingProxy)), ...targetsOf(INGRESSES, ours.filter(isUser))];
}
