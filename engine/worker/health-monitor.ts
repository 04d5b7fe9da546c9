import { Gauge, type Registry } from 'prom-client';

import { Alarm } from '../../util/alarm.js';
import { distinct } from '../../util/collections.js';
import { recordEvent } from '../activities/events.js';
import type { KubeClient } from '../clients/kubernetes/client.js';
import { log } from '../clients/log.js';
import { reportOf } from '../rules/fault.js';
import { type Health, isUnhealthy } from '../rules/health.js';
import { keyOf } from '../rules/kubernetes/ref.js';
import { metadataOf, type Resource } from '../rules/kubernetes/resource.js';

/** A changed object is judged this much later, so that manifests which are applied one by one raise no alarm. */
const SETTLE_MS = 20_000;
/** Objects that come due this close together are judged together. */
const ROUND_MS = 10_000;

const GAUGE = 'evenkeel_unhealthy_objects';

export interface HealthMonitorOptions {
  controller: string;
  resource: Resource;
  kube: KubeClient;
  metrics: Registry;
  /** Judges the objects with these `namespace/name` keys, and perhaps others. One that it leaves out is healthy. */
  judge: (keys: string[]) => Health[] | Promise<Health[]>;
  signal: AbortSignal;
}

/**
 * Turns one kind's findings into Warning Events and a metric, with no run and no Temporal. It judges only the objects
 * that it is told have changed, so while nothing changes it reads and writes nothing.
 */
export class HealthMonitor {
  readonly #alarm = new Alarm();
  /** When each object is to be judged. */
  readonly #due = new Map<string, number>();
  readonly #found = new Map<string, Health['findings']>();
  readonly #gauge: Gauge;
  #reasons: string[] = [];

  constructor(private readonly options: HealthMonitorOptions) {
    const existing = options.metrics.getSingleMetric(GAUGE);
    const help = 'Objects that do not work, whether or not they have converged.';
    const labelNames = ['controller', 'kind', 'reason'];
    this.#gauge =
      existing instanceof Gauge ? existing : new Gauge({ name: GAUGE, help, labelNames, registers: [options.metrics] });
  }

  changed(keys: Iterable<string>): void {
    for (const key of keys) this.#judgeAt(key, Date.now() + SETTLE_MS);
  }

  /** The keys of the objects that have findings. */
  troubled(): string[] {
    return [...this.#found.keys()];
  }

  /** Runs until the signal fires. */
  async run(): Promise<void> {
    const { controller, signal } = this.options;
    while (await this.#alarm.wait(signal)) {
      const keys = [...this.#due].flatMap(([key, time]) => (time <= Date.now() ? key : []));
      for (const key of keys) this.#due.delete(key);
      try {
        if (keys.length > 0) await this.#judge(keys);
      } catch (error) {
        if (!signal.aborted) log.warn({ controller, cause: reportOf(error).message }, 'could not judge health');
        this.changed(keys);
      }
      for (const time of this.#due.values()) this.#ringAfter(time);
    }
  }

  #judgeAt(key: string, time: number): void {
    this.#due.set(key, Math.min(time, this.#due.get(key) ?? Infinity));
    this.#ringAfter(time);
  }

  #ringAfter(time: number): void {
    this.#alarm.ringIn(time + ROUND_MS - Date.now());
  }

  async #judge(keys: string[]): Promise<void> {
    const judged = new Map((await this.options.judge(keys)).map((health) => [keyOf(health.target), health]));
    for (const key of keys) if (!judged.has(key)) this.#found.delete(key);
    try {
      for (const [key, health] of judged) {
        await this.#announce(health, this.#found.get(key) ?? []);
        if (health.findings.length > 0) this.#found.set(key, health.findings);
        else this.#found.delete(key);
        if (health.changesAt !== undefined) this.#judgeAt(key, health.changesAt);
      }
    } finally {
      this.#count();
    }
  }

  async #announce({ target, findings }: Health, known: Health['findings']): Promise<void> {
    const { kube, resource } = this.options;
    const news = findings.filter(({ message }) => !known.some((each) => each.message === message));
    const object = news.length > 0 ? await kube.get(metadataOf(resource), target) : undefined;
    if (object) for (const finding of news) await recordEvent(kube, resource, object, finding);
  }

  #count(): void {
    const { controller, resource } = this.options;
    const reasonsOf = (findings: Health['findings']) =>
      distinct(findings.filter(isUnhealthy).map(({ reason }) => reason));
    for (const reason of this.#reasons) this.#gauge.remove({ controller, kind: resource.kind, reason });
    const reasons = [...this.#found.values()].flatMap(reasonsOf);
    for (const reason of reasons) this.#gauge.inc({ controller, kind: resource.kind, reason });
    this.#reasons = distinct(reasons);
  }
}
