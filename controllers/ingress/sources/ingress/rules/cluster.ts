import type { ConfigMap, EndpointSlice, Secret, Service } from 'evenkeel/engine';

import type { OurClasses } from '../../../gateway/rules/classes.js';
import type { IngressSettings } from '../../../gateway/rules/settings.js';
import type { PluginConfig } from '../../shared/rules/resources.js';
import type { RoutePolicy, TrafficPolicy } from './resources.js';

/** What some Ingresses refer to, as read for one batch. Keys are `namespace/name`; what is absent does not exist. */
export interface Cluster {
  settings: IngressSettings;
  classes: OurClasses;
  services: ReadonlyMap<string, Service>;
  /** By Service. */
  slices: ReadonlyMap<string, readonly EndpointSlice[]>;
  secrets: ReadonlyMap<string, Secret>;
  configMaps: ReadonlyMap<string, ConfigMap>;
  pluginConfigs: ReadonlyMap<string, PluginConfig>;
  /** By the Ingress they target. */
  routePolicies: ReadonlyMap<string, readonly RoutePolicy[]>;
  /** By the Service they target. */
  trafficPolicies: ReadonlyMap<string, readonly TrafficPolicy[]>;
}
