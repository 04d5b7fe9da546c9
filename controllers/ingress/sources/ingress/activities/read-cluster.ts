import {
  getEach,
  listNear,
  MOST_SINGLE_READS,
  namespacesOf,
  readByKey,
} from '../../../../../engine/clients/kubernetes/read-by-key.js';
import { type KubeReader, listAll } from '../../../../../engine/clients/kubernetes/reader.js';
import { byKey, distinct, indexBy } from '../../../../../engine/rules/collections.js';
import { labelledBackend } from '../../../gateway/rules/backend.js';
import type { OurClasses } from '../../../gateway/rules/classes.js';
import type { Holdings } from '../../../gateway/rules/objects.js';
import type { Owner } from '../../../gateway/rules/owner.js';
import type { IngressSettings } from '../../../gateway/rules/settings.js';
import { hostsIn } from '../rules/backends.js';
import type { Cluster } from '../rules/cluster.js';
import {
  aliasedServicesOf,
  pluginConfigsOf,
  pluginSecretsOf,
  serviceOfSlice,
  servicesOf,
  targetedIngresses,
  targetedServices,
  tlsSecretsOf,
} from '../rules/references.js';
import {
  type Ingress,
  PLUGIN_CONFIGS,
  type PluginConfig,
  ROUTE_POLICIES,
  type RoutePolicy,
  TRAFFIC_POLICIES,
  type TrafficPolicy,
} from '../rules/resources.js';
import { SECRETS } from '../../../../../engine/rules/kubernetes/core.js';
import { isLabelValue } from '../../../../../engine/rules/kubernetes/names.js';
import type { KubeObject } from '../../../../../engine/rules/kubernetes/object.js';
import { keyOf, parseKey } from '../../../../../engine/rules/kubernetes/ref.js';
import type { Resource } from '../../../../../engine/rules/kubernetes/resource.js';
import {
  bracketed,
  ENDPOINT_SLICES,
  type EndpointSlice,
  SERVICE_NAME_LABEL,
  SERVICES,
} from '../../../../../engine/rules/kubernetes/service.js';

export interface Attachments {
  routePolicies: RoutePolicy[];
  trafficPolicies: TrafficPolicy[];
  pluginConfigs: PluginConfig[];
}

export interface ClusterRequest {
  settings: IngressSettings;
  classes: OurClasses;
  ingresses: readonly Ingress[];
  /** Whose TLS Secrets to read. */
  certified?: readonly Ingress[];
  /** More Services to read, with their endpoints. */
  backends?: readonly string[];
  /** More Services to read, without their endpoints. */
  services?: readonly string[];
  /** Names a Service's EndpointSlices, since a list by label costs as much as the namespace is large. */
  slicesOf?: (service: string) => string[];
  /** When they have been listed already. */
  attachments?: Attachments;
}

export async function listAttachments(reader: KubeReader): Promise<Attachments> {
  const [routePolicies, trafficPolicies, pluginConfigs] = await Promise.all([
    listAll(reader, ROUTE_POLICIES),
    listAll(reader, TRAFFIC_POLICIES),
    listAll(reader, PLUGIN_CONFIGS),
  ]);
  return { routePolicies, trafficPolicies, pluginConfigs };
}

/** Reads what some Ingresses refer to. A Secret is only ever read by name, so no other's value is fetched. */
export async function readCluster(reader: KubeReader, request: ClusterRequest): Promise<Cluster> {
  const { settings, classes, ingresses, certified = [] } = request;
  const used = distinct(ingresses.flatMap(servicesOf));
  const backends = distinct([...used, ...(request.backends ?? [])]);
  const configKeys = distinct(ingresses.flatMap(pluginConfigsOf));
  const [services, slices, attachments] = await Promise.all([
    readByKey(reader, SERVICES, distinct([...backends, ...(request.services ?? [])])),
    readSlices(reader, backends, request.slicesOf),
    request.attachments ?? readAttachments(reader, ingresses, used, configKeys),
  ]);
  const aliased = await readByKey(reader, SERVICES, distinct(services.flatMap(aliasedServicesOf)));
  const pluginConfigs = byKey(attachments.pluginConfigs);
  const pluginSecrets = configKeys.flatMap((key) => pluginConfigs.get(key) ?? []).flatMap(pluginSecretsOf);
  return {
    settings,
    classes,
    services: byKey([...aliased, ...services]),
    slices: indexBy(slices, serviceOfSlice),
    secrets: byKey(await getEach(reader, SECRETS, distinct([...certified.flatMap(tlsSecretsOf), ...pluginSecrets]))),
    pluginConfigs,
    routePolicies: indexBy(attachments.routePolicies, targetedIngresses),
    trafficPolicies: indexBy(attachments.trafficPolicies, targetedServices),
  };
}

/**
 * Adds the Services that unlabelled upstreams came from, so that their routes can be kept. That takes a list of a
 * namespace's EndpointSlices, which is made only for nodes that no Service read so far accounts for.
 */
export async function withBackendsOf(
  reader: KubeReader,
  cluster: Cluster,
  held: readonly { owner: Owner; holdings: Holdings }[],
): Promise<Cluster> {
  const unlabelled = held.flatMap(({ owner, holdings }) =>
    [...holdings.upstreams.values()].flatMap((upstream) => (labelledBackend(upstream) ? [] : { owner, upstream })),
  );
  if (unlabelled.length === 0) return cluster;
  const endpoints = [...cluster.slices.values()].flat().flatMap((slice) => slice.endpoints ?? []);
  const known = new Set([
    ...endpoints.flatMap(({ addresses }) => addresses.map(bracketed)),
    ...[...cluster.services.values()].map(({ spec }) => spec?.externalName),
  ]);
  const strays = unlabelled.filter(({ upstream }) => {
    const hosts = hostsIn(upstream.nodes);
    return hosts.length > 0 && !hosts.some((host) => known.has(host));
  });

  const wanted = new Set(strays.flatMap(({ upstream }) => hostsIn(upstream.nodes)));
  const beside = await listBeside(
    reader,
    ENDPOINT_SLICES,
    strays.map(({ owner }) => keyOf(owner)),
  );
  const found = [...indexBy(beside, serviceOfSlice)].filter(([, slices]) =>
    slices.some((slice) =>
      slice.endpoints?.some(({ addresses }) => addresses.some((one) => wanted.has(bracketed(one)))),
    ),
  );
  const services = await readByKey(
    reader,
    SERVICES,
    found.map(([service]) => service),
  );
  return {
    ...cluster,
    services: new Map([...cluster.services, ...byKey(services)]),
    slices: new Map([...cluster.slices, ...found]),
  };
}

async function readAttachments(
  reader: KubeReader,
  ingresses: readonly Ingress[],
  backends: string[],
  configKeys: string[],
): Promise<Attachments> {
  const [routePolicies, trafficPolicies, pluginConfigs] = await Promise.all([
    listBeside(
      reader,
      ROUTE_POLICIES,
      ingresses.map(({ metadata }) => keyOf(metadata)),
    ),
    listBeside(reader, TRAFFIC_POLICIES, backends),
    readByKey(reader, PLUGIN_CONFIGS, configKeys),
  ]);
  return { routePolicies, trafficPolicies, pluginConfigs };
}

async function readSlices(
  reader: KubeReader,
  services: string[],
  slicesOf: ClusterRequest['slicesOf'],
): Promise<EndpointSlice[]> {
  if (services.length > MOST_SINGLE_READS) {
    const wanted = new Set(services);
    return listNear(reader, ENDPOINT_SLICES, services, (slice) => serviceOfSlice(slice).some((key) => wanted.has(key)));
  }
  return (
    await Promise.all(services.map((service) => readSlicesOf(reader, service, slicesOf?.(service) ?? [])))
  ).flat();
}

/** A slice that is too new to be named has an event of its own. But one that has gone may have been replaced by it. */
async function readSlicesOf(reader: KubeReader, service: string, names: string[]): Promise<EndpointSlice[]> {
  const { namespace, name } = parseKey(service);
  const found = await getEach(
    reader,
    ENDPOINT_SLICES,
    names.map((slice) => keyOf({ namespace, name: slice })),
  );
  const own = found.filter((slice) => serviceOfSlice(slice).includes(service) && slice.endpoints?.length);
  if (names.length > 0 && own.length === names.length) return own;
  const labelSelector = `${SERVICE_NAME_LABEL}=${name}`;
  return isLabelValue(name) ? listAll(reader, ENDPOINT_SLICES, { namespace, labelSelector }) : [];
}

/** Everything of a kind in the namespaces of these keys. */
async function listBeside<T extends KubeObject>(
  reader: KubeReader,
  resource: Resource<T>,
  keys: string[],
): Promise<T[]> {
  const namespaces = namespacesOf(keys);
  if (namespaces.length > 5) return listAll(reader, resource);
  return (await Promise.all(namespaces.map((namespace) => listAll(reader, resource, { namespace })))).flat();
}
