import type { Problem } from '../engine/fault.js';
import { pauseOf } from '../engine/pause.js';
import { keyOf } from '../kubernetes/ref.js';
import { type Address, type AddressBook, showsAddresses, showsOnly } from './addresses.js';
import { classNameOf, proxyOf } from './classes.js';
import type { Cluster } from './cluster.js';
import type { StatusChange } from './policy-status.js';
import { type Ingress, type IngressClass, INGRESSES } from './resources.js';

export interface AddressInputs {
  ingresses: ReadonlyMap<string, Ingress>;
  addressBook: AddressBook;
  cluster: Pick<Cluster, 'classes'>;
}

/**
 * The Ingress statuses that are out of date.
 * @param served Ingresses whose routes are on the gateway. No other is given an address.
 * @param leaving Ingresses whose routes are about to go. One that moves to another gateway of ours gets its address.
 */
export function addressChanges(
  { ingresses, addressBook, cluster }: AddressInputs,
  served: readonly string[],
  leaving: readonly string[],
): { changes: StatusChange[]; problems: Problem[] } {
  const changes: StatusChange[] = [];
  const problems: Problem[] = [];
  const show = (ingress: Ingress, addresses: Address[]) => {
    const status = { loadBalancer: { ingress: addresses.length > 0 ? addresses : null } };
    const correction = addressBook.isExternal(ingress, addresses) ? 'ExternalAddress' : undefined;
    changes.push({ resource: INGRESSES, object: ingress, before: ingress.status, status, correction });
  };

  for (const ingress of served.flatMap((key) => ingresses.get(key) ?? [])) {
    const addresses = addressBook.addressesFor(ingress);
    if (!Array.isArray(addresses)) problems.push(addresses);
    else if (!showsAddresses(ingress, addresses)) show(ingress, addresses);
    if (Array.isArray(addresses) && addresses.length === 0) problems.push(...addressBook.whyNoneFor(ingress));
  }
  for (const ingress of leaving.flatMap((key) => ingresses.get(key) ?? [])) {
    const ours = addressBook.addressesFor(ingress);
    if (!cluster.classes.place(ingress)?.proxy && Array.isArray(ours) && showsOnly(ingress, ours)) show(ingress, []);
  }
  return { changes, problems: problems.slice(0, 1) };
}

/**
 * Ingresses that have left and whose status we wrote, but of which the gateway holds nothing: it has restarted, or they
 * left by way of another gateway. One whose class names a GatewayProxy may be another installation's, and is left to it.
 * @param departed Those of which the gateway does hold something.
 */
export function forgottenIngresses(
  ingresses: readonly Ingress[],
  classList: readonly IngressClass[],
  departed: readonly string[],
  now: number,
): string[] {
  const held = new Set(departed);
  const withProxy = new Set(classList.flatMap((each) => (proxyOf(each) ? each.metadata.name : [])));
  return ingresses.flatMap((ingress) => {
    const [key, className] = [keyOf(ingress.metadata), classNameOf(ingress)];
    const hasLeft = className !== undefined && !withProxy.has(className) && !held.has(key);
    return hasLeft && isStatusOurs(ingress) && !pauseOf(ingress, now) ? key : [];
  });
}

function isStatusOurs({ metadata: { managedFields = [] } }: Ingress): boolean {
  return managedFields.some(({ manager, subresource }) => manager === 'evenkeel' && subresource === 'status');
}
