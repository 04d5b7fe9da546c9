import { setTimeout as sleep } from 'node:timers/promises';

import type { Contents } from '../../sandbox/apisix/contents.js';
import type { ApisixStandIn } from '../../sandbox/apisix/stand-in.js';
import type { Past } from './model/past.js';
import {
  addressOf,
  ANCHOR,
  type GatewayName,
  GATEWAYS,
  hostOf,
  PATHS,
  ROLLING,
  STAFF_HEADER,
  type World,
} from './world.js';

/** How long a request may go to a pod that has been removed, or find a restarted instance empty. */
export const TRAFFIC_BOUND_MS = 10_000;
/** The same for the first change after a gateway's writer was cut off while it held the Lease. */
export const TAKEOVER_BOUND_MS = 45_000;

const LOOK_MS = 100;

const podsOf = ({ endpoints }: World) =>
  Object.entries(endpoints).flatMap(([service, bytes]) => bytes.map((byte) => addressOf(service, byte)));

/** Keeps asking every gateway instance where requests would go, and times those that would go wrong. */
export class Traffic {
  /** The longest that a request went wrong with no excuse. */
  longestMs = 0;
  boundMs = TRAFFIC_BOUND_MS;
  #pods: string[] = [];
  readonly #removed = new Set<string>();
  /** Since when each wrong thing has been so with no excuse. */
  #wrongSince = new Map<string, number>();
  readonly #excuses = new Set<{ until: number }>();
  /** Routing every request ten times a second would take the time of the stand-ins, which share this process. */
  readonly #destinations = new Map<string, ReturnType<Contents['route']>>();
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly gateways: Record<GatewayName, ApisixStandIn>,
    private readonly past: Past,
    private readonly violations: Set<string>,
    private readonly mayRestart: boolean,
  ) {
    for (const name of GATEWAYS) gateways[name].onWrite(() => this.#destinations.clear());
  }

  start() {
    this.#timer = setInterval(() => this.#look(), LOOK_MS);
  }

  stop() {
    clearInterval(this.#timer);
  }

  /** A pod counts as removed from when the cluster has been told, and as back from before it is. */
  async publishing(world: World, publish: () => Promise<void>) {
    const pods = podsOf(world);
    const gone = this.#pods.filter((pod) => !pods.includes(pod));
    this.#pods = pods;
    for (const pod of pods) this.#removed.delete(pod);
    await publish();
    for (const pod of gone) this.#removed.add(pod);
  }

  /** Stretches the bound to `boundMs` from now. The function that it returns sets another, from when it is called. */
  allow(boundMs: number) {
    const excuse = { until: 0 };
    const change = (ms: number) => void (excuse.until = Date.now() + ms - this.boundMs);
    change(boundMs);
    this.#excuses.add(excuse);
    return change;
  }

  /** Waits until no request would go wrong, or one has for too long. */
  async caughtUp() {
    while (this.#look().length > 0 && this.longestMs <= this.boundMs) await sleep(LOOK_MS);
  }

  #look() {
    const now = Date.now();
    for (const excuse of this.#excuses) if (excuse.until < now) this.#excuses.delete(excuse);
    const wrong = GATEWAYS.flatMap((name) => this.#wrongOn(name));
    const sinceOf = (text: string) => (this.#excuses.size > 0 ? now : (this.#wrongSince.get(text) ?? now));
    this.#wrongSince = new Map(wrong.map((text) => [text, sinceOf(text)]));
    for (const [text, since] of this.#wrongSince) {
      this.longestMs = Math.max(this.longestMs, now - since);
      if (now - since > this.boundMs)
        this.violations.add(`${text} from ${new Date(since).toISOString().slice(11, 23)}, past its bound`);
    }
    return wrong;
  }

  /** A pause freezes endpoints, and a new process cannot find a deleted proxy's gateway. Nothing else is an excuse. */
  #wrongOn(gateway: GatewayName) {
    const { now, tampered } = this.past;
    const { isPaused, slip } = now.gateways[gateway];
    if (isPaused || (slip === 'proxy deleted' && this.mayRestart)) return [];
    const names = this.past
      .ingressVersions()
      .map(({ name }) => name)
      .filter((name) => !now.ingresses[name]?.isPaused && !tampered.has(name));
    return this.gateways[gateway].endpoints.flatMap((instance, index) =>
      names.flatMap((name) => {
        const isAnchor = name === `${ANCHOR}-${gateway}`;
        return (isAnchor ? [`/${ROLLING}`] : PATHS).flatMap((path) => {
          const request = `gateway ${gateway} #${index} sent ${hostOf(name)}${path}`;
          const destination =
            this.#destinations.get(request) ?? instance.route({ host: hostOf(name), path, headers: STAFF_HEADER });
          this.#destinations.set(request, destination);
          const { status, nodes } = destination;
          // With its class missing, nothing says that an Ingress belongs on an instance that has forgotten it.
          if (isAnchor && status === 404 && !slip) return `${request} nowhere`;
          return nodes.flatMap(({ host }) => (this.#removed.has(host) ? `${request} to the removed pod ${host}` : []));
        });
      }),
    );
  }
}
