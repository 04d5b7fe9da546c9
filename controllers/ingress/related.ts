import { NAMESPACES, SECRETS } from 'evenkeel';
import { keyOf, listAll, SERVICES, type Target, targetsOf } from 'evenkeel/engine';

import { readDirectory } from './gateway/activities/open.js';
import { listOwners } from './gateway/activities/read-owners.js';
import type { Context } from './gateway/activities/source.js';
import { adminSecretsOf, adminServicesOf, publishedServicesOf } from './gateway/rules/admin-access.js';
import { classesOf } from './gateway/rules/membership.js';
import { parseOwner } from './gateway/rules/owner.js';
import { GATEWAY_PROXIES, type GatewayProxy, INGRESS_CLASSES } from './gateway/rules/resources.js';
import type { SourceObject } from './gateway/rules/source.js';
import { pluginSecretsOf } from './sources/shared/rules/references.js';
import { PLUGIN_CONFIGS } from './sources/shared/rules/resources.js';

/** The GatewayProxies and owners that use a class, a Service or a Secret, or that live in a namespace. */
export async function usersOf(context: Context, related: Target): Promise<Target[]> {
  const { kind, name } = related;
  const key = keyOf(related);
  const [{ classes, proxies }, { objects }, configs] = await Promise.all([
    readDirectory(context),
    listOwners(context),
    kind === SECRETS.kind ? listAll(context.kube, PLUGIN_CONFIGS, { namespace: related.namespace }) : [],
  ]);
  const viaConfigs = configs.flatMap((config) => (pluginSecretsOf(config).includes(key) ? keyOf(config.metadata) : []));

  const refersTo = ({ services, secrets, pluginConfigs }: SourceObject): boolean =>
    kind === SERVICES.kind
      ? services.includes(key)
      : secrets.includes(key) || pluginConfigs.some((config) => viaConfigs.includes(config));
  const isUser = (owner: SourceObject): boolean => {
    const { className, object, dependsOn = [] } = owner;
    if (kind === NAMESPACES.kind) return object.metadata.namespace === name;
    if (kind === INGRESS_CLASSES.kind)
      return [className, classesOf(owner, classes).placeNamed(className)?.className].includes(name);
    return [owner, ...dependsOn.flatMap((other) => objects.get(other) ?? [])].some(refersTo);
  };
  const isUsingProxy = (proxy: GatewayProxy): boolean => {
    if (kind === NAMESPACES.kind) return proxy.metadata.namespace === name;
    if (kind === INGRESS_CLASSES.kind) return classes.placeNamed(name)?.proxy === keyOf(proxy.metadata);
    if (kind === SECRETS.kind) return adminSecretsOf(proxy).includes(key);
    return [...adminServicesOf(proxy), ...publishedServicesOf(proxy, related.namespace)].includes(key);
  };
  const ours = [...objects.values()].filter((owner) => !classesOf(owner, classes).isForeign(owner.className));
  return [
    ...targetsOf(GATEWAY_PROXIES, [...proxies.values()].filter(isUsingProxy)),
    ...ours.filter(isUser).map((owner) => parseOwner(owner.key)),
  ];
}
