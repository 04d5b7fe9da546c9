import { type ChangeSummary, log, reportOf } from 'evenkeel/engine';

import { Alarm } from '../../../../util/alarm.js';
import { backoff } from '../../../../util/backoff.js';
import { type Choice, LastGoodProxy, type Opened } from './last-good-proxy.js';
import type { GatewayLeases } from './leases.js';
import type { GatewayMetrics } from './metrics.js';
import {
  type Closed,
  type Context,
  type Gateway,
  type Outage,
  type SignalSource,
  skipping,
  tolerating,
} from './open.js';
import { refillBlanks } from './refill.js';

const PROBE_MS = 2000;
/** A proxy that no class uses may be another controller's, and unreachable from here for good. */
const UNUSED_PROBE_MS = 30_000;
/** An event says when the way to a gateway changes, so probes that all succeed read it anew only this often. */
const REOPEN_MS = 30_000;
export const RETRY_MS = 1000;
/** A write that got no answer, or that a frozen process had begun, can still land this much later. */
const LATE_WRITES_MS = [10_000, 60_000];

export interface GatewayMonitorOptions {
  proxy: string;
  context: Context;
  leases: GatewayLeases;
  metrics: GatewayMetrics;
  signal: AbortSignal;
}

interface MonitorListener {
  /** Some admin endpoint that answers now may have missed a write. */
  onGap(): void;
  onRefill(changes: ChangeSummary): void;
  /** Whether routes may be on the gateway although no class leads to it. It is then probed as often as any. */
  hasStrays(): boolean;
}

/**
 * Knows how to reach one gateway and which of its admin endpoints answer, and refills its empty standalone instances.
 * The endpoint loop reads and writes through it.
 */
export class GatewayMonitor {
  /** Another proxy writes to this gateway. It is remembered, since an empty instance has no record that says so. */
  isShared = false;
  readonly #proxy: LastGoodProxy;
  readonly #probes = new Alarm();
  #choice: Choice = 'current';
  /** The admin addresses that no refresh waits for, until they answer a probe. */
  readonly #behind = new Set<string>();
  /** The admin addresses at the last probe that got an answer. No refresh since has gone to any other. */
  #probed: string[] = [];
  /** What the last probe opened, if every endpoint answered, with the count of events before it. */
  #healthy: { gateway: Opened; until: number; events: number } | undefined;
  #events = 0;
  #outagesInARow = 0;
  #lateChecks: NodeJS.Timeout[] = [];
  #isCheckDue = false;

  constructor(
    private readonly options: GatewayMonitorOptions,
    private readonly listener: MonitorListener,
  ) {
    this.#proxy = new LastGoodProxy(options.context, options.proxy);
  }

  get isEveryEndpointUp(): boolean {
    return this.#behind.size === 0;
  }

  /** Runs until the signal fires. */
  run(): Promise<void> {
    this.checkSoon();
    return repeat(this.#probes, this.options, () => this.#probe());
  }

  /** Probes the admin endpoints, and then compares all nodes. */
  checkSoon(): void {
    this.#isCheckDue = true;
    this.probeSoon();
  }

  probeSoon(): void {
    this.#events++;
    this.#probes.ringIn(0);
  }

  expectLateWrites(): void {
    this.checkSoon();
    this.#lateChecks.forEach(clearTimeout);
    this.#lateChecks = LATE_WRITES_MS.map((delayMs) => setTimeout(() => this.checkSoon(), delayMs).unref());
  }

  /** Runs a step under the gateway's Lease. Gives nothing if the gateway may not be written. */
  async write<T extends { type: 'refreshed' | 'refilled'; outages: Outage[] }>(
    step: (gateway: Gateway) => Promise<T | Closed>,
    owners?: string[],
  ): Promise<T | undefined> {
    const { proxy, leases, metrics } = this.options;
    const result = await leases.hold(
      proxy,
      async (signal) => {
        const gateway = await this.open(signal);
        return gateway && metrics.measure(proxy, () => step(gateway));
      },
      owners,
    );
    if (result?.type === 'closed') this.isShared = true;
    if (!result || result.type === 'closed') return undefined;
    this.noteOutages(result.outages);
    if (result.type === 'refreshed' && this.isEveryEndpointUp) this.#outagesInARow = 0;
    return result;
  }

  /** Gives nothing if the gateway is closed. What is dropped then is found by a check, once a probe has got through. */
  async open(signal: SignalSource): Promise<Gateway | undefined> {
    const gateway = await this.#proxy.open(this.#choice, signal);
    if (gateway.type === 'open') return skipping(gateway, [...this.#behind]);
    this.#isCheckDue = true;
    this.#healthy = undefined;
    this.#probes.ringIn(gateway.outcome.state === 'Paused' ? gateway.outcome.retryAfterMs : 0);
    return undefined;
  }

  /** An endpoint can answer probes and still fail every write, and each return costs a check, so the wait grows. */
  noteOutages(outages: Outage[]): void {
    for (const { address } of outages) this.#behind.add(address);
    if (outages.length === 0) return;
    this.#healthy = undefined;
    this.#probes.ringIn(backoff(++this.#outagesInARow, RETRY_MS, 4 * RETRY_MS));
  }

  /** Chooses the current or the last good access, notices endpoints that are back, and refills empty ones. */
  async #probe(): Promise<void> {
    let delayMs: number | undefined = PROBE_MS;
    const events = this.#events;
    const reused = this.#healthy?.events === events && Date.now() < this.#healthy.until ? this.#healthy : undefined;
    this.#healthy = undefined;
    for (const choice of ['current', 'last good'] as const) {
      const known = choice === 'current' ? reused?.gateway : undefined;
      const gateway = known ?? (await this.#proxy.open(choice, () => this.options.signal));
      if (gateway.type === 'closed') {
        // Whatever the current proxy refers to is watched. No event says that the last good one's pods are back.
        const { state, retryAfterMs } = gateway.outcome;
        if (choice === 'current') delayMs = state === 'Paused' ? retryAfterMs : undefined;
        else if (state !== 'Paused' && this.#proxy.hasWorked) delayMs = PROBE_MS;
        continue;
      }
      const outages: Outage[] = [];
      const probes = gateway.endpoints.map((endpoint) => tolerating(outages, endpoint, () => endpoint.probe()));
      const answers = (await Promise.all(probes)).flat();
      delayMs = gateway.isUsed || this.listener.hasStrays() ? PROBE_MS : UNUSED_PROBE_MS;
      if (answers.length === 0) continue;

      this.#settleOn(choice, gateway, outages);
      if (choice === 'current' && outages.length === 0) {
        this.#healthy = reused ?? { gateway, events, until: Date.now() + REOPEN_MS };
      }
      if (answers.some(({ isBlank }) => isBlank) && !this.isShared) await this.#refill();
      // Only a standalone instance can lose its routes unnoticed, so a healthy Admin API needs no further probe.
      if (choice === 'current' && gateway.mode === 'apisix' && this.#behind.size === 0) return;
      break;
    }
    this.#probes.ringIn(delayMs);
  }

  /** Makes later writes use this access. A check of all nodes follows if some endpoint may have missed a write. */
  #settleOn(choice: Choice, gateway: Opened, outages: Outage[]): void {
    const down = outages.map(({ address }) => address);
    const addresses = gateway.endpoints.map(({ address }) => address);
    const isBack = addresses.some((address) => this.#behind.has(address) && !down.includes(address));
    const isNew = addresses.some((address) => !this.#probed.includes(address));
    gateway.markGood();
    if (isBack) this.expectLateWrites();
    if (this.#isCheckDue || isNew || choice !== this.#choice) this.listener.onGap();
    this.#isCheckDue = false;
    this.#choice = choice;
    this.#probed = addresses;
    this.#behind.clear();
    for (const address of down) this.#behind.add(address);
  }

  async #refill(): Promise<void> {
    const result = await this.write((gateway) => refillBlanks(this.options.context, gateway));
    if (result) this.listener.onRefill(result.changes);
  }
}

/** Runs a step each time the alarm rings. One that throws, as when the API server is away, is tried until it works. */
export async function repeat(
  alarm: Alarm,
  { proxy, signal }: Pick<GatewayMonitorOptions, 'proxy' | 'signal'>,
  step: () => void | Promise<void>,
): Promise<void> {
  let failures = 0;
  while (await alarm.wait(signal)) {
    try {
      await step();
      failures = 0;
    } catch (error) {
      const { message: cause, fix } = reportOf(error);
      if (failures === 0 && !signal.aborted)
        log.warn({ proxy, cause, fix }, 'the endpoint loop failed, and will try again');
      alarm.ringIn(backoff(++failures, 100, 3000));
    }
  }
}
