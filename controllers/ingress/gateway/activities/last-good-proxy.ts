import { blocked, notFound, pauseOf } from 'evenkeel/engine';

import { readAdminAccess } from '../clients/gateways.js';
import { withAdminKey } from '../rules/admin-access.js';
import { GATEWAY_PROXIES, type GatewayProxy } from '../rules/resources.js';
import {
  type Closed,
  closed,
  type Context,
  type Gateway,
  gatewayAt,
  readDirectory,
  type SignalSource,
} from './open.js';

export type Choice = 'current' | 'last good';

export interface Opened extends Gateway {
  /** Call this once an admin endpoint has answered. */
  markGood: () => void;
}

/**
 * Opens a gateway for the endpoint loop: through its GatewayProxy, or as that last worked. A proxy that is deleted or
 * broken takes no routes away, so they must go on following their pods. The admin key is kept in memory alone, and no
 * pod's address is kept at all, since a stranger's pod may have it next.
 */
export class LastGoodProxy {
  #lastGood: GatewayProxy | undefined;
  #latest: GatewayProxy | undefined;

  constructor(
    private readonly context: Context,
    private readonly key: string,
  ) {}

  get hasWorked(): boolean {
    return this.#lastGood !== undefined;
  }

  async open(choice: Choice, signal: SignalSource): Promise<Opened | Closed> {
    const { kube, settings } = this.context;
    const directory = await readDirectory(this.context);
    const current = directory.proxies.get(this.key);
    // A pause outlasts its proxy's deletion.
    this.#latest = current ?? this.#latest;
    const pause = this.#latest && pauseOf(this.#latest, Date.now());
    if (pause) return closed(pause);

    const proxy = choice === 'current' ? current : this.#lastGood;
    if (!proxy) return closed(notFound(GATEWAY_PROXIES.kind));
    const access = await readAdminAccess(kube, proxy, settings);
    if ('reason' in access) return closed(blocked(access));
    // Someone who turns verification on must not be overruled because it fails.
    const tlsVerify = access.tlsVerify || this.#latest?.spec?.provider?.controlPlane?.tlsVerify !== false;
    const gateway = gatewayAt(this.context, directory, { proxy, access: { ...access, tlsVerify } }, signal);
    const markGood = (): void => {
      this.#lastGood = withAdminKey(proxy, access.adminKey);
    };
    return gateway.type === 'closed' ? gateway : { ...gateway, markGood };
  }
}
