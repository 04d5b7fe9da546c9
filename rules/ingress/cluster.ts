import type { Secret } from '../kubernetes/core.js';
import type { OurClasses } from './classes.js';
import type { EndpointSlice, PluginConfig, RoutePolicy, Service, TrafficPolicy } from './resources.js';
import type { IngressSettings } from './settings.js';

/** What some Ingresses refer to, as read for one batch. Keys are `namespace/name`; what is absent does not exist. */
export interface Cluster {
  settings: IngressSettings;
  classes: OurClasses;
  services: ReadonlyMap<string, Service>;
  /** By Service. */
  slices: ReadonlyMap<string, readonly EndpointSlice[]>;
  secrets: ReadonlyMap<string, Secret>;
  pluginConfigs: ReadonlyMap<string, PluginConfig>;
  /** By the Ingress they target. */
  routePolicies: ReadonlyMap<string, readonly RoutePolicy[]>;
  /** By the Service they target. */
  trafficPolicies: ReadonlyMap<string, readonly TrafficPolicy[]>;
}

export function secretText(secret: Secret | undefined, key: string): string | undefined {
  const encoded = secret?.data && Object.hasOwn(secret.data, key) ? secret.data[key] : undefined;
  return encoded === undefined ? undefined : Buffer.from(encoded, 'base64').toString();
}
