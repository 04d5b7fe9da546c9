import { CONFIG_MAPS, SECRETS } from 'evenkeel';
import { byKey, getEach, keyOf, type KubeReader, listAll, readByKey, SERVICES } from 'evenkeel/engine';

import { distinct, indexBy } from '../../../../../util/collections.js';
import type { OurClasses } from '../../../gateway/rules/classes.js';
import type { IngressSettings } from '../../../gateway/rules/settings.js';
import { listBeside, readSlices } from '../../shared/activities/read-backends.js';
import { aliasedServicesOf, pluginSecretsOf, serviceOfSlice } from '../../shared/rules/references.js';
import { PLUGIN_CONFIGS, type PluginConfig } from '../../shared/rules/resources.js';
import type { Cluster } from '../rules/cluster.js';
import { dialectOutlines } from '../rules/dialects.js';
import { pluginConfigsOf, servicesOf, targetedIngresses, targetedServices, tlsSecretsOf } from '../rules/references.js';
import {
  type Ingress,
  ROUTE_POLICIES,
  type RoutePolicy,
  TRAFFIC_POLICIES,
  type TrafficPolicy,
} from '../rules/resources.js';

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
  const dialects = ingresses.flatMap((ingress) => dialectOutlines(ingress, classes));
  const used = distinct([...ingresses.flatMap(servicesOf), ...dialects.flatMap((each) => each.services)]);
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
  const secretKeys = [
    ...certified.flatMap(tlsSecretsOf),
    ...pluginSecrets,
    ...dialects.flatMap((each) => each.secrets),
  ];
  const [secrets, configMaps] = await Promise.all([
    getEach(reader, SECRETS, distinct(secretKeys)),
    getEach(reader, CONFIG_MAPS, distinct(dialects.flatMap((each) => each.configMaps))),
  ]);
  return {
    settings,
    classes,
    services: byKey([...aliased, ...services]),
    slices: indexBy(slices, serviceOfSlice),
    secrets: byKey(secrets),
    configMaps: byKey(configMaps),
    pluginConfigs,
    routePolicies: indexBy(attachments.routePolicies, targetedIngresses),
    trafficPolicies: indexBy(attachments.trafficPolicies, targetedServices),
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
