import { Counter, Gauge, Histogram, type Registry } from 'prom-client';

import type { Outage } from './open.js';

/** The `apisix_` metrics have the Go controller's names, so that dashboards and alerts carry over. */
export class GatewayMetrics {
  readonly pendingStatuses: Gauge;
  readonly endpointDelay: Histogram;
  readonly #duration: Histogram;
  readonly #syncs: Counter;
  readonly #errors: Counter;

  constructor(registry: Registry) {
    const registers = [registry];
    const labelNames = ['config_name', 'resource_type', 'status'];
    this.#duration = new Histogram({
      name: 'apisix_ingress_adc_sync_duration_seconds',
      help: 'Time that one batch took to reach a gateway',
      labelNames,
      registers,
    });
    this.#syncs = new Counter({
      name: 'apisix_ingress_adc_sync_total',
      help: 'Batches for a gateway',
      labelNames,
      registers,
    });
    this.#errors = new Counter({
      name: 'apisix_ingress_adc_execution_errors_total',
      help: 'Batches that an admin endpoint failed',
      labelNames: ['config_name', 'error_type'],
      registers,
    });
    this.endpointDelay = new Histogram({
      name: 'evenkeel_endpoint_change_seconds',
      help: 'Time from the endpoint loop seeing a change until the gateway had it.',
      labelNames: ['proxy'],
      buckets: [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 45],
      registers,
    });
    this.pendingStatuses = new Gauge({
      name: 'apisix_ingress_status_update_queue_length',
      help: 'Ingress statuses that wait to be written',
      registers,
    });
  }

  /** Times a step that writes to a gateway. One that found it could not start is not counted. */
  async measure<T extends object>(proxy: string, step: () => Promise<T & { outages?: Outage[] }>): Promise<T> {
    const stop = this.#duration.startTimer();
    try {
      const result = await step();
      if (!result.outages) return result;
      stop(labelsOf(proxy, result.outages.length === 0 ? 'success' : 'failure'));
      if (result.outages.length === 0) this.#syncs.inc(labelsOf(proxy, 'success'));
      this.countFailures(proxy, result.outages);
      return result;
    } catch (error) {
      stop(labelsOf(proxy, 'failure'));
      this.#syncs.inc(labelsOf(proxy, 'failure'));
      throw error;
    }
  }

  countFailures(proxy: string, outages: Outage[]): void {
    const labels = labelsOf(proxy, 'failure');
    if (outages.length > 0) this.#syncs.inc(labels);
    for (const { problem } of outages) {
      const error_type = problem.reason === 'GatewayVersionConflict' ? 'conf_version_conflict' : 'unknown';
      this.#errors.inc({ config_name: labels.config_name, error_type });
    }
  }
}

function labelsOf(proxy: string, status: 'success' | 'failure') {
  return { config_name: `GatewayProxy/${proxy}`, resource_type: 'all', status };
}
