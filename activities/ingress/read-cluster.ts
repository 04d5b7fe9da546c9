import pMap from 'p-map';

import { type KubeReader, listAll, type ListOptions } from '../../clients/kubernetes/reader.js';
import { byKey, distinct, indexBy } from '../../rules/collections.js';
import { OurClasses } from '../../rules/ingress/classes.js';
import type { Cluster } from '../../rules/ingress/cluster.js';
import {
  pluginConfigsOf,
  pluginSecretsOf,
  serviceOfSlice,
  servicesOf,
  targetedIngresses,
  targetedServices,
  tlsSecretsOf,
} from '../../rules/ingress/references.js';
import {
  ENDPOINT_SLICES,
  type EndpointSlice,
  type Ingress,
  INGRESS_CLASSES,
  PLUGIN_CONFIGS,
  type PluginConfig,
  ROUTE_POLICIES,
  type RoutePolicy,
  SERVICE_NAME_LABEL,
  SERVICES,
  TRAFFIC_POLICIES,
  type TrafficPolicy,
} from '../../rules/ingress/resources.js';
import { MOST_SINGLE_READS } from '../../rules/ingress/scope.js';
import type { IngressSettings } from '../../rules/ingress/settings.js';
import { SECRETS } from '../../rules/kubernetes/core.js';
import { isLabelValue } from '../../rules/kubernetes/names.js';
import type { KubeObject } from '../../rules/kubernetes/object.js';
import { keyOf, parseKey } from '../../rules/kubernetes/ref.js';
import type { Resource } from '../../rules/kubernetes/resource.js';

export const CONCURRENCY = 32;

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
  /** More Services to read, without their endpoints. */
  services?: readonly string[];
  /** EndpointSlices to read by name: a Service's key, and then their names. */
  slices?: readonly string[][];
  /** When they have been listed already. */
  attachments?: Attachments;
}

export async function readClasses(reader: KubeReader, { controllerName }: IngressSettings): Promise<OurClasses> {
  return new OurClasses(await listAll(reader, INGRESS_CLASSES), controllerName);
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
  const backends = distinct(ingresses.flatMap(servicesOf));
  const configKeys = distinct(ingresses.flatMap(pluginConfigsOf));
  const [services, slices, attachments] = await Promise.all([
    readByKey(reader, SERVICES, distinct([...backends, ...(request.services ?? [])])),
    readSlices(reader, backends, request.slices ?? []),
    request.attachments ?? readAttachments(reader, ingresses, backends, configKeys),
  ]);
  const pluginConfigs = byKey(attachments.pluginConfigs);
  const pluginSecrets = configKeys.flatMap((key) => pluginConfigs.get(key) ?? []).flatMap(pluginSecretsOf);
  return {
    settings,
    classes,
    services: byKey(services),
    slices: indexBy(slices, serviceOfSlice),
    secrets: byKey(await getEach(reader, SECRETS, distinct([...certified.flatMap(tlsSecretsOf), ...pluginSecrets]))),
    pluginConfigs,
    routePolicies: indexBy(attachments.routePolicies, targetedIngresses),
    trafficPolicies: indexBy(attachments.trafficPolicies, targetedServices),
  };
}

/** The objects that exist among these `namespace/name` keys. */
export function readByKey<T extends KubeObject>(
  reader: KubeReader,
  resource: Resource<T>,
  keys: readonly string[],
): Promise<T[]> {
  if (keys.length <= MOST_SINGLE_READS) return getEach(reader, resource, keys);
  const wanted = new Set(keys);
  return listWhere(reader, resource, narrowest(keys), ({ metadata }) => wanted.has(keyOf(metadata)));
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
  named: readonly string[][],
): Promise<EndpointSlice[]> {
  if (services.length > MOST_SINGLE_READS) {
    const wanted = new Set(services);
    return listWhere(reader, ENDPOINT_SLICES, narrowest(services), (slice) =>
      serviceOfSlice(slice).some((key) => wanted.has(key)),
    );
  }
  const namesOf = (service: string) => distinct(named.flatMap(([key, ...names]) => (key === service ? names : [])));
  return (await Promise.all(services.map((service) => readSlicesOf(reader, service, namesOf(service))))).flat();
}

/** A slice that is too new to be named will wake its own pass. But one that has gone may have been replaced by it. */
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

async function getEach<T extends KubeObject>(
  reader: KubeReader,
  resource: Resource<T>,
  keys: readonly string[],
): Promise<T[]> {
  const objects = await pMap(keys, (key) => reader.get(resource, parseKey(key)), { concurrency: CONCURRENCY });
  return objects.filter((object) => object !== undefined);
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

export async function listWhere<T extends KubeObject>(
  reader: KubeReader,
  resource: Resource<T>,
  options: ListOptions,
  isWanted: (object: T) => boolean,
): Promise<T[]> {
  const objects: T[] = [];
  for await (const page of reader.pages(resource, options)) objects.push(...page.filter(isWanted));
  return objects;
}

function narrowest(keys: readonly string[]): ListOptions {
  const [namespace, ...others] = namespacesOf(keys);
  return others.length === 0 ? { namespace } : {};
}

function namespacesOf(keys: readonly string[]): string[] {
  return distinct(keys.map((key) => parseKey(key).namespace ?? ''));
}
