import { digestOf } from '../../rules/digest.js';
import { GUARD_RECORD } from '../../rules/engine/guard.js';
import { PAUSED, PAUSED_UNTIL } from '../../rules/engine/pause.js';
import { addressesOf, frontedServicesOf } from '../../rules/ingress/addresses.js';
import { adminNamesOf, adminSecretsOf, adminServicesOf, modeOf } from '../../rules/ingress/admin-access.js';
import { classNameOf } from '../../rules/ingress/classes.js';
import { RECORD_ANNOTATION } from '../../rules/gateway/globals.js';
import { pluginConfigsOf, serviceOfSlice, servicesOf, tlsSecretsOf } from '../../rules/ingress/references.js';
import type { EndpointSlice, GatewayProxy, Ingress, Service } from '../../rules/ingress/resources.js';
import type { IngressSettings } from '../../rules/ingress/settings.js';
import { ANNOTATION_PREFIX } from '../../rules/ingress/translate/annotations.js';

// What the watcher keeps of each object: whom it refers to, and a digest of whatever else a pass reads of it.

export interface IngressSummary {
  inputs: string;
  pause: string;
  className?: string;
  services: string[];
  secrets: string[];
  pluginConfigs: string[];
  fronted: string[];
  addresses: string;
}

export function summarizeIngress(ingress: Ingress): IngressSummary {
  const annotations = ingress.metadata.annotations ?? {};
  const className = classNameOf(ingress);
  const ours = Object.entries(annotations).filter(([name]) => name.startsWith(ANNOTATION_PREFIX));
  return {
    inputs: digestOf(ingress.spec, ours, className),
    pause: PAUSED in annotations ? digestOf(annotations[PAUSED], annotations[PAUSED_UNTIL]) : '',
    className,
    services: servicesOf(ingress),
    secrets: tlsSecretsOf(ingress),
    pluginConfigs: pluginConfigsOf(ingress),
    fronted: frontedServicesOf(ingress),
    addresses: digestOf(addressesOf(ingress)),
  };
}

export interface ProxySummary {
  inputs: string;
  isStandalone: boolean;
  addresses: string[];
  secrets: string[];
  services: string[];
  /** The published Service's name, whichever namespace it is in. */
  published: string[];
}

export function summarizeProxy(proxy: GatewayProxy, settings: IngressSettings): ProxySummary {
  // The two records are written by the gateway's own run.
  const ours = Object.entries(proxy.metadata.annotations ?? {}).filter(
    ([name]) => name.startsWith('evenkeel.dev/') && name !== RECORD_ANNOTATION && name !== GUARD_RECORD,
  );
  return {
    inputs: digestOf(proxy.spec, ours),
    isStandalone: modeOf(proxy, settings) === 'apisix-standalone',
    addresses: adminNamesOf(proxy, settings),
    secrets: adminSecretsOf(proxy),
    services: adminServicesOf(proxy),
    published: proxy.spec?.publishService ? [nameIn(proxy.spec.publishService)] : [],
  };
}

export interface ServiceSummary {
  inputs: string;
  addresses: string;
}

export function summarizeService(service: Service): ServiceSummary {
  const { type, externalName, ports } = service.spec ?? {};
  const inputs = digestOf(
    type,
    externalName,
    ports?.map(({ name, port, appProtocol }) => [name, port, appProtocol]),
  );
  return { inputs, addresses: digestOf(type, addressesOf(service)) };
}

export interface SliceSummary {
  service: string;
  /** What a backend is made of. Empty when it adds no node. */
  ready: string;
  /** What a standalone gateway's admin addresses are made of. */
  running: string;
}

export function summarizeSlice(slice: EndpointSlice): SliceSummary | undefined {
  const [service] = serviceOfSlice(slice);
  const where = (isCounted: (conditions: { ready?: boolean | null; terminating?: boolean | null }) => boolean) => {
    const addresses = slice.endpoints?.flatMap(({ conditions = {}, addresses }) =>
      isCounted(conditions) ? addresses : [],
    );
    return addresses?.length ? digestOf(addresses.sort(), slice.ports) : '';
  };
  if (service === undefined) return undefined;
  return { service, ready: where(({ ready }) => ready !== false), running: where(({ terminating }) => !terminating) };
}

export function nameIn(key: string): string {
  return key.slice(key.indexOf('/') + 1);
}
