import type { Backend } from './backend.js';
import { idOf, type Body, type Kind } from './objects.js';
import {
  findCertificate,
  findDestination,
  type Destination,
} from '../../controllers/ingress/gateway/rules/routing/router.js';
import type { Traffic } from '../../controllers/ingress/gateway/rules/routing/traffic.js';

/** Direct access to what a gateway holds: no request is made or logged, and no fault applies. Results are copies. */
export class Contents {
  constructor(protected readonly backend: Backend) {}

  /** In the order of creation, private keys included. */
  list(kind: Kind): Body[] {
    return structuredClone([...this.backend.stored(kind)]);
  }

  get(kind: Kind, id: string): Body | undefined {
    return structuredClone(this.backend.get(kind, id));
  }

  /** An edit by hand. Nothing is checked, so it can also plant what APISIX would refuse. */
  put(kind: Kind, body: Body): void {
    if (idOf(body) === '') throw new Error(`An object put among the ${kind} needs an id.`);
    this.backend.edit(kind, idOf(body), structuredClone(body));
  }

  remove(kind: Kind, id: string): void {
    this.backend.edit(kind, id);
  }

  route(traffic: Traffic): Destination {
    return structuredClone(findDestination(this.backend.served, traffic));
  }

  certificate(sni: string): Body | undefined {
    return structuredClone(findCertificate(this.backend.served, sni));
  }
}
