import { mergeCauses, type Wake } from 'evenkeel/engine';

import { Alarm } from '../../../../util/alarm.js';
import { behindKey, changedKey } from '../rules/scope.js';
import { GatewayMonitor, type GatewayMonitorOptions, repeat, RETRY_MS } from './gateway-monitor.js';
import { checkNodes, refreshNodes } from './refresh-nodes.js';
import { type Followed, Strays } from './strays.js';
import { WriteReports } from './write-reports.js';

export interface EndpointLoopOptions extends GatewayMonitorOptions {
  /** The owners that belong on this gateway, and whose manifests name these Services. */
  usersOf: (services: string[]) => string[];
  slicesOf: (service: string) => string[];
  /** Queues a wake for the gateway's run, and never waits for Temporal. */
  wakeRun: (wake: Wake) => void;
}

/**
 * Keeps one gateway's routes pointing at live pods, without Temporal.
 *
 * No change is lost. One that arrives during a refresh starts another. One that an endpoint missed, or that came while
 * this process was down, is found by a check of all nodes, which follows every such gap.
 */
export class EndpointLoop {
  readonly monitor: GatewayMonitor;
  readonly #reports: WriteReports;
  readonly #refreshes = new Alarm();
  readonly #checks = new Alarm();
  readonly #retries = new Alarm();
  #pending = nothingPending();
  /** The owners whose last write the gateway failed, for a reason that may pass. */
  readonly #failed = new Set<string>();
  readonly #strays = new Strays();
  /** The Services that have changed since a check began. It may yet find strays that follow them. */
  #changedDuringCheck: Set<string> | undefined;

  constructor(private readonly options: EndpointLoopOptions) {
    this.#reports = new WriteReports(options.wakeRun);
    this.monitor = new GatewayMonitor(options, {
      onGap: () => this.#checks.ringIn(0),
      onRefill: (changes) => this.#reports.add(['a standalone instance was empty'], changes),
      hasStrays: () => !this.#strays.isEmpty,
    });
  }

  /** Runs until the signal fires. */
  async run(): Promise<void> {
    const { options } = this;
    await Promise.all([
      this.monitor.run(),
      this.#reports.run(options.signal),
      repeat(this.#refreshes, options, () => this.#refresh()),
      repeat(this.#checks, options, () => this.#check()),
      repeat(this.#retries, options, () => this.refresh([...this.#failed], 'the gateway failed an earlier write')),
    ]);
    this.#reports.flush();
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

  async #refresh(): Promise<void> {
    const { proxy, context, metrics, slicesOf, wakeRun } = this.options;
    const { owners, causes, since = Date.now() } = this.#pending;
    if (owners.size === 0) return;
    this.#pending = nothingPending();
    for (const owner of owners) this.#failed.delete(owner);
    const strays = this.#strays.snapshot(owners);
    const request = { owners: [...owners], isStray: (owner: string) => strays.has(owner), slicesOf };

    const result = await this.monitor
      .write((gateway) => refreshNodes(context, gateway, request), request.owners)
      .catch((error: unknown) => {
        for (const owner of owners) this.#pending.owners.add(owner);
        this.#pending.causes = mergeCauses(causes, this.#pending.causes);
        this.#pending.since = since;
        throw error;
      });
    if (!result) return;
    if (result.strays) this.#learnStrays(strays, result.strays);
    if (result.changes.length > 0) metrics.endpointDelay.observe({ proxy }, (Date.now() - since) / 1000);
    this.#reports.add(causes, result.changes);
    for (const owner of result.failed) this.#failed.add(owner);
    if (result.failed.length > 0) this.#retries.ringIn(RETRY_MS);
    // The run is the one that explains a fault, and stays open until it has passed.
    const keys = [...result.refused.map(changedKey), ...result.outages.map(({ address }) => behindKey(address))];
    if (keys.length > 0) wakeRun({ causes, scope: keys });
  }

  async #check(): Promise<void> {
    const changed = (this.#changedDuringCheck = new Set<string>());
    const strays = this.#strays.snapshot();
    try {
      const gateway = await this.monitor.open(() => this.options.signal);
      if (!gateway) return;
      const result = await checkNodes(this.options.context, gateway);
      this.monitor.isShared = result.type === 'closed' || (this.monitor.isShared && !result.hasRecord);
      if (result.type === 'closed') return;

      this.monitor.noteOutages(result.outages);
      this.#learnStrays(strays, result.strays);
      const missed = this.#strays.following((service) => changed.has(service));
      this.refresh([...result.stale, ...missed], 'a check found nodes out of date');
    } finally {
      this.#changedDuringCheck = undefined;
    }
  }

  #learnStrays(snapshot: Followed, found: Followed): void {
    // An endpoint that did not answer may hold what the others no longer do.
    this.#strays.learn(this.monitor.isEveryEndpointUp ? snapshot : new Map<string, string[]>(), found);
  }
}

function nothingPending(): { owners: Set<string>; causes: string[]; since?: number } {
  return { owners: new Set(), causes: [] };
}
