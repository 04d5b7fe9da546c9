import type { Problem } from 'evenkeel';
import { pauseOf } from 'evenkeel/engine';

import { classNameOf, type OurClasses, proxyOf } from '../../../gateway/rules/classes.js';
import type { StatusChange } from '../../../gateway/rules/translation.js';
import { type Address, type AddressBook, showsAddresses, showsOnly } from './addresses.js';
import { type Ingress, INGRESSES } from './resources.js';

/** What ingress-nginx wrote stays when a mirror ends, even where one load balancer has served both. */
const NGINX_MANAGER = 'nginx-ingress-controller';

/**
 * The statuses that are out of date among Ingresses whose routes are on the gateway. No other is given an address, and
 * nor is one that is only mirrored, since DNS may follow its status.
 */
export function servedStatuses(
  ingresses: readonly Ingress[],
  addressBook: AddressBook,
  classes: OurClasses,
): { changes: StatusChange[]; problems: Problem[] } {
  const changes: StatusChange[] = [];
  const problems: Problem[] = [];
  for (const ingress of ingresses.filter((each) => !classes.isMirrored(classNameOf(each)))) {
    const addresses = addressBook.addressesFor(ingress);
    if (!Array.isArray(addresses)) {
      problems.push(addresses);
      continue;
    }
    const correction = addressBook.isExternal(ingress, addresses) ? 'ExternalAddress' : undefined;
    if (!showsAddresses(ingress, addresses)) changes.push({ ...showing(ingress, addresses), correction });
    if (addresses.length === 0) problems.push(...addressBook.whyNoneFor(ingress));
  }
  return { changes, problems: problems.slice(0, 1) };
}

/** Takes our address from Ingresses whose routes are about to go. One that moves gets the next gateway's instead. */
export function leavingStatuses(
  ingresses: readonly Ingress[],
  addressBook: AddressBook,
  classes: OurClasses,
): StatusChange[] {
  return ingresses.flatMap((ingress) => {
    if (classes.isMirrored(classNameOf(ingress)) || isStatusOf(NGINX_MANAGER, ingress)) return [];
    const ours = addressBook.addressesFor(ingress);
    return !classes.place(ingress)?.proxy && Array.isArray(ours) && showsOnly(ingress, ours)
      ? showing(ingress, [])
      : [];
  });
}

/**
 * Ingresses whose status we wrote, and that have gone to another controller's class. One whose class names a
 * GatewayProxy may be another installation's, and is left to it. One whose class is missing may still be served.
 */
export function forgottenIngresses(ingresses: readonly Ingress[], classes: OurClasses, now: number): Ingress[] {
  const foreign = classes.all.filter((each) => classes.isForeign(each.metadata.name) && !proxyOf(each));
  const names = new Set<string | undefined>(foreign.map(({ metadata }) => metadata.name));
  return ingresses.filter(
    (each) => names.has(classNameOf(each)) && isStatusOf('evenkeel', each) && !pauseOf(each, now),
  );
}

function isStatusOf(writer: string, { metadata: { managedFields = [] } }: Ingress): boolean {
  return managedFields.some(({ manager, subresource }) => manager === writer && subresource === 'status');
}

function showing(ingress: Ingress, addresses: Address[]): StatusChange {
  const status = { loadBalancer: { ingress: addresses.length > 0 ? addresses : null } };
  return { resource: INGRESSES, object: ingress, before: ingress.status, status };
}
