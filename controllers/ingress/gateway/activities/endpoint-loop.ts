import { Alarm } from '../../../../engine/clients/alarm.js';
import { log } from '../../../../engine/clients/log.js';
import { backoff } from '../../../../engine/rules/backoff.js';
import { type ChangeSummary, mergeSummaries } from '../../../../engine/rules/changes.js';
import { reportOf } from '../../../../engine/rules/fault.js';
import { mergeCauses, type Wake } from '../../../../engine/rules/work.js';
import { behindKey, changedKey } from '../rules/scope.js';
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
import { checkNodes, refreshNodes } from './refresh-nodes.js';
import { type Followed, Strays } from './strays.js';

const PROBE_MS = 2000;
/** A proxy that no class uses may be another controller's, and unreachable from here for good. */
const UNUSED_PROBE_MS = 30_000;
const RETRY_MS = 1000;
/** The gateway's run is told this long after the first write that it has not heard of. */
const REPORT_MS = 3000;
/** A write that got no answer, or that a frozen process had begun, can still land this much later. */
const LATE_WRITES_MS = [10_000, 60_000];

export interface EndpointLoopOptions {
  proxy: string;
  context: Context;
  leases: GatewayLeases;
  metrics: GatewayMetrics;
  /** The owners that belong on this gateway, and whose manifests name these Services. */
  usersOf: (services: string[]) => string[];
  slicesOf: (service: string) => string[];
  /** Queues a wake for the gateway's run, and never waits for Temporal. */
  wakeRun: (wake: Wake) => void;
  signal: AbortSignal;
}

/**
 * Keeps one gateway's routes pointing at live pods, and refills its empty standalone instances, without Temporal.
 *
 * No change is lost. One that arrives during a refresh starts another. One that an endpoint missed, or that came while
 * this process was down, is found by a check of all nodes, which follows every such gap.
 */
export class EndpointLoop {
  readonly #proxy: LastGoodProxy;
  readonly #refreshes = new Alarm();
  readonly #probes = new Alarm();
  readonly #checks = new Alarm();
  readonly #reports = new Alarm();
  readonly #retries = new Alarm();
  #choice: Choice = 'current';
  #pending = nothingPending();
  /** The owners whose last write the gateway failed, for a reason that may pass. */
  readonly #failed = new Set<string>();
  #unreported: { causes: string[]; changes: ChangeSummary } = { causes: [], changes: [] };
  readonly #strays = new Strays();
  /** The Services that have changed since a check began. It may yet find strays that follow them. */
  #changedDuringCheck: Set<string> | undefined;
  /** The admin addresses that no refresh waits for, until they answer a probe. */
  readonly #behind = new Set<string>();
  /** The admin addresses at the last probe that got an answer. No refresh since has gone to any other. */
  #probed: string[] = [];
  #outagesInARow = 0;
  #lateChecks: NodeJS.Timeout[] = [];
  #isCheckDue = false;
  /** Another proxy writes to this gateway. It is remembered, since an empty instance has no record that says so. */
  #isShared = false;

  constructor(private readonly options: EndpointLoopOptions) {
    this.#proxy = new LastGoodProxy(options.context, options.proxy);
  }

  /** Runs until the signal fires. */
  async run(): Promise<void> {
    this.checkSoon();
    await Promise.all([
      this.#repeat(this.#refreshes, () => this.#refresh()),
      this.#repeat(this.#probes, () => this.#probe()),
      this.#repeat(this.#checks, () => this.#check()),
      this.#repeat(this.#reports, () => this.#report()),
      this.#repeat(this.#retries, () => this.refresh([...this.#failed], 'the gateway failed an earlier write')),
    ]);
    this.#report();
  }

  endpointsChanged(services: string[], cause: string): void {
    for (const service of services) this.#changedDuringCheck?.add(service);
    const strays = this.#strays.following((service) => services.includes(service));
    this.refresh([...this.options.usersOf(services), ...strays], cause);
  }

  /** Until a pass has published the edit, and for good if none can, the routes still follow the earlier Services. */
  ownerEdited(owner: string, earlierServices: string[]): void {
    this.#strays.add(owner, earlierServices);
  }

  refresh(owners: string[], cause: string): void {
    if (owners.length === 0) return;
    const pending = this.#pending;
    for (const owner of owners) pending.owners.add(owner);
    pending.causes = mergeCauses(pending.causes, [cause]);
    pending.since ??= Date.now();
    this.#refreshes.ringIn(0);
  }

  /** Probes the admin endpoints, and then compares all nodes. */
  checkSoon(): void {
    this.#isCheckDue = true;
    this.#probes.ringIn(0);
  }

  probeSoon(): void {
    this.#probes.ringIn(0);
  }

  expectLateWrites(): void {
    this.checkSoon();
    this.#lateChecks.forEach(clearTimeout);
    this.#lateChecks = LATE_WRITES_MS.map((delayMs) => setTimeout(() => this.checkSoon(), delayMs).unref());
  }

  async #refresh(): Promise<void> {
    const { proxy, context, metrics, slicesOf, wakeRun } = this.options;
    const { owners, causes, since = Date.now() } = this.#pending;
    if (owners.size === 0) return;
    this.#pending = nothingPending();
    for (const owner of owners) this.#failed.delete(owner);
    const strays = this.#strays.snapshot(owners);
    const request = { owners: [...owners], isStray: (owner: string) => strays.has(owner), slicesOf };

    const result = await this.#write((gateway) => refreshNodes(context, gateway, request), request.owners).catch(
      (error: unknown) => {
        for (const owner of owners) this.#pending.owners.add(owner);
        this.#pending.causes = mergeCauses(causes, this.#pending.causes);
        this.#pending.since = since;
        throw error;
      },
    );
    if (!result) return;
    if (result.outages.length === 0 && this.#behind.size === 0) this.#outagesInARow = 0;
    if (result.strays) this.#learnStrays(strays, result.strays);
    if (result.changes.length > 0) metrics.endpointDelay.observe({ proxy }, (Date.now() - since) / 1000);
    this.#note(causes, result.changes);
    for (const owner of result.failed) this.#failed.add(owner);
    if (result.failed.length > 0) this.#retries.ringIn(RETRY_MS);
    // The run is the one that explains a fault, and stays open until it has passed.
    const keys = [...result.refused.map(changedKey), ...result.outages.map(({ address }) => behindKey(address))];
    if (keys.length > 0) wakeRun({ causes, scope: keys });
  }

  /** Chooses the way to the gateway, notices endpoints that are back, and refills those that are empty. */
  async #probe(): Promise<void> {
    let delayMs: number | undefined = PROBE_MS;
    for (const choice of ['current', 'last good'] as const) {
      const gateway = await this.#proxy.open(choice, () => this.options.signal);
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
      delayMs = gateway.isUsed || !this.#strays.isEmpty ? PROBE_MS : UNUSED_PROBE_MS;
      if (answers.length === 0) continue;

      this.#settleOn(choice, gateway, outages);
      if (answers.some(({ isBlank }) => isBlank) && !this.#isShared) await this.#refill();
      // Only a standalone instance can lose its routes unnoticed, so a healthy Admin API needs no further probe.
      if (choice === 'current' && gateway.mode === 'apisix' && this.#behind.size === 0) return;
      break;
    }
    this.#probes.ringIn(delayMs);
  }

  /** Refreshes take this way from now on. A check follows if some endpoint on it may have missed one. */
  #settleOn(choice: Choice, gateway: Opened, outages: Outage[]): void {
    const down = outages.map(({ address }) => address);
    const addresses = gateway.endpoints.map(({ address }) => address);
    const isBack = addresses.some((address) => this.#behind.has(address) && !down.includes(address));
    const isNew = addresses.some((address) => !this.#probed.includes(address));
    gateway.markGood();
    if (isBack) this.expectLateWrites();
    if (this.#isCheckDue || isNew || choice !== this.#choice) this.#checks.ringIn(0);
    this.#isCheckDue = false;
    this.#choice = choice;
    this.#probed = addresses;
    this.#behind.clear();
    for (const address of down) this.#behind.add(address);
  }

  async #refill(): Promise<void> {
    const result = await this.#write((gateway) => refillBlanks(this.options.context, gateway));
    if (result) this.#note(['a standalone instance was empty'], result.changes);
  }

  async #check(): Promise<void> {
    const changed = (this.#changedDuringCheck = new Set<string>());
    const strays = this.#strays.snapshot();
    try {
      const gateway = await this.#open(() => this.options.signal);
      if (!gateway) return;
      const result = await checkNodes(this.options.context, gateway);
      this.#isShared = result.type === 'closed' || (this.#isShared && !result.hasRecord);
      if (result.type === 'closed') return;

      this.#noteOutages(result.outages);
      this.#learnStrays(strays, result.strays);
      const missed = this.#strays.following((service) => changed.has(service));
      this.refresh([...result.stale, ...missed], 'a check found nodes out of date');
    } finally {
      this.#changedDuringCheck = undefined;
    }
  }

  #learnStrays(snapshot: Followed, found: Followed): void {
    // An endpoint that did not answer may hold what the others no longer do.
    this.#strays.learn(this.#behind.size === 0 ? snapshot : new Map<string, string[]>(), found);
  }

  /** Runs a step under the gateway's Lease. Gives nothing if the gateway may not be written. */
  async #write<T extends { type: 'refreshed' | 'refilled'; outages: Outage[] }>(
    step: (gateway: Gateway) => Promise<T | Closed>,
    owners?: string[],
  ): Promise<T | undefined> {
    const { proxy, leases, metrics } = this.options;
    const result = await leases.hold(
      proxy,
      async (signal) => {
        const gateway = await this.#open(signal);
        return gateway && metrics.measure(proxy, () => step(gateway));
      },
      owners,
    );
    if (result?.type === 'closed') this.#isShared = true;
    if (!result || result.type === 'closed') return undefined;
    this.#noteOutages(result.outages);
    return result;
  }

  /** Gives nothing if the gateway is closed. What is dropped then is found by a check, once a probe has got through. */
  async #open(signal: SignalSource): Promise<Gateway | undefined> {
    const gateway = await this.#proxy.open(this.#choice, signal);
    if (gateway.type === 'open') return skipping(gateway, [...this.#behind]);
    this.#isCheckDue = true;
    this.#probes.ringIn(gateway.outcome.state === 'Paused' ? gateway.outcome.retryAfterMs : 0);
    return undefined;
  }

  /** An endpoint can answer probes and still fail every write, and each return costs a check, so the wait grows. */
  #noteOutages(outages: Outage[]): void {
    for (const { address } of outages) this.#behind.add(address);
    if (outages.length > 0) this.#probes.ringIn(backoff(++this.#outagesInARow, RETRY_MS, 4 * RETRY_MS));
  }

  #note(causes: string[], changes: ChangeSummary): void {
    if (changes.length === 0) return;
    const earlier = this.#unreported;
    this.#unreported = {
      causes: mergeCauses(earlier.causes, causes),
      changes: mergeSummaries(earlier.changes, changes),
    };
    this.#reports.ringIn(REPORT_MS);
  }

  #report(): void {
    if (this.#unreported.changes.length > 0) this.options.wakeRun(this.#unreported);
    this.#unreported = { causes: [], changes: [] };
  }

  /** A step that throws, as when the API server is away, is tried again for as long as it takes. */
  async #repeat(alarm: Alarm, step: () => void | Promise<void>): Promise<void> {
    const { proxy, signal } = this.options;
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
}

function nothingPending(): { owners: Set<string>; causes: string[]; since?: number } {
  return { owners: new Set(), causes: [] };
}
