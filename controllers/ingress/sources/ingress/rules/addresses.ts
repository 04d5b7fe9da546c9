import { isIP } from 'node:net';

import type { Problem } from 'evenkeel';
import { keyOf, type Service } from 'evenkeel/engine';

import { sameJson } from '../../../../../util/json.js';
import { compareText, quote } from '../../../../../util/text.js';
import { publishedServicesOf } from '../../../gateway/rules/admin-access.js';
import type { OurClasses } from '../../../gateway/rules/classes.js';
import type { GatewayProxy } from '../../../gateway/rules/resources.js';
import { backendNamespaceOf } from './references.js';
import type { Ingress } from './resources.js';
import { pathsOf } from './translate/paths.js';

/** An entry of `status.loadBalancer.ingress`. */
export type Address = { ip: string } | { hostname: string };

/** The Services that an Ingress's rules send traffic to, which is how it stands in front of a gateway. */
export function frontedServicesOf(ingress: Ingress): string[] {
  const namespace = backendNamespaceOf(ingress);
  return pathsOf(ingress).flatMap(({ type, backend: { name } }) =>
    type === 'default' ? [] : keyOf({ namespace, name }),
  );
}

/** Works out the addresses that a GatewayProxy gives its Ingresses. */
export class AddressBook {
  readonly #fronts = new Map<string, Ingress[]>();

  constructor(
    private readonly proxy: GatewayProxy,
    private readonly services: ReadonlyMap<string, Service>,
    private readonly ingresses: readonly Ingress[],
    private readonly classes: OurClasses,
  ) {}

  addressesFor(ingress: Ingress): Address[] | Problem {
    const { statusAddress, publishService = '' } = this.proxy.spec ?? {};
    if (statusAddress?.length) {
      return sorted(statusAddress.filter(Boolean).map((text) => (isIP(text) ? { ip: text } : { hostname: text })));
    }
    if (!publishService) return [];
    const service = this.#publishedFor(ingress);
    if (service) {
      const own = this.#addressesOfService(service, ingress);
      return sorted(own.length > 0 ? own : externalAddressesOf(service));
    }
    const isWellFormed = /^(?:[^/]+\/)?[^/]+$/.test(publishService);
    return {
      reason: 'PublishServiceMissing',
      message: `spec.publishService ${quote(publishService)} ${isWellFormed ? 'names no Service' : 'is not namespace/name'}`,
      fix: 'Set spec.publishService of the GatewayProxy to the namespace/name of the Service in front of the gateway.',
    };
  }

  /** Why {@link addressesFor} gave an Ingress no address, if the proxy asks for one. */
  whyNoneFor(ingress: Ingress): Problem[] {
    const service = this.#publishedFor(ingress);
    if (!service) return [];
    const message = `spec.publishService names Service ${keyOf(service.metadata)}, which has no external address`;
    const fix = 'Wait for its load balancer, give it externalIPs, or set spec.statusAddress of the GatewayProxy.';
    return [{ reason: 'PublishServiceNoAddress', message, fix }];
  }

  /** Whether these are addresses that the Go controller would not have given. */
  isExternal(ingress: Ingress, addresses: readonly Address[]): boolean {
    const service = this.#publishedFor(ingress);
    return service !== undefined && addresses.length > 0 && this.#addressesOfService(service, ingress).length === 0;
  }

  #publishedFor({ metadata }: Ingress): Service | undefined {
    return publishedServicesOf(this.proxy, metadata.namespace)
      .map((key) => this.services.get(key))
      .find(Boolean);
  }

  #addressesOfService(service: Service, ingress: Ingress): Address[] {
    const type = service.spec?.type ?? 'ClusterIP';
    if (type === 'LoadBalancer') return addressesOf(service);
    const fronts = type === 'ClusterIP' ? this.#frontsOf(keyOf(service.metadata)) : [];
    return fronts.filter((front) => keyOf(front.metadata) !== keyOf(ingress.metadata)).flatMap(addressesOf);
  }

  /** One that this proxy serves never counts: two of those would pass a retired address back and forth. */
  #frontsOf(service: string): Ingress[] {
    const proxy = keyOf(this.proxy.metadata);
    const fronts =
      this.#fronts.get(service) ??
      this.ingresses.filter(
        (other) => this.classes.place(other)?.proxy !== proxy && frontedServicesOf(other).includes(service),
      );
    this.#fronts.set(service, fronts);
    return fronts;
  }
}

export function addressesOf({ status }: Ingress | Service): Address[] {
  return (status?.loadBalancer?.ingress ?? []).flatMap(({ ip, hostname }) => [
    ...(ip ? [{ ip }] : []),
    ...(hostname ? [{ hostname }] : []),
  ]);
}

/** The addresses that a Service's own manifest gives it. */
export function externalAddressesOf({ spec }: Service): Address[] {
  if (spec?.type === 'ExternalName' && spec.externalName) return [{ hostname: spec.externalName.replace(/\.$/, '') }];
  return (spec?.externalIPs ?? []).map((ip) => ({ ip }));
}

export function showsAddresses({ status }: Ingress, addresses: readonly Address[]): boolean {
  return sameJson(status?.loadBalancer?.ingress ?? [], addresses);
}

/** Whether an Ingress that has left still shows our addresses, and none that another controller gave it. */
export function showsOnly(ingress: Ingress, ours: readonly Address[]): boolean {
  const shown = addressesOf(ingress);
  return shown.length > 0 && shown.every((address) => ours.some((own) => sameJson(own, address)));
}

function sorted(addresses: Address[]): Address[] {
  const order = (address: Address) => ('ip' in address ? `ip ${address.ip}` : `hostname ${address.hostname}`);
  return [...new Map(addresses.map((address) => [order(address), address]))]
    .sort(([left], [right]) => compareText(left, right))
    .map(([, address]) => address);
}
