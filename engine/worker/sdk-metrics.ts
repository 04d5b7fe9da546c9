import { type BufferedMetricUpdate, MetricsBuffer } from '@temporalio/worker';
import { Counter, Gauge, Histogram, type Registry } from 'prom-client';

import { SECONDS_BUCKETS } from './pass-reports.js';

const DRAIN_MS = 1000;

/** prom-client must know a metric's labels beforehand. These are the SDK's that tell its series apart. */
const LABELS = [
  'namespace',
  'task_queue',
  'workflow_type',
  'activity_type',
  'worker_type',
  'poller_type',
  'operation',
  'status_code',
  'failure_reason',
];

type Recorder = (labels: Record<string, string>, value: number) => void;

/** Puts what the Temporal SDK records into `registry`. The SDK's own exporter would need a second port. */
export function exportSdkMetrics(registry: Registry): MetricsBuffer {
  const buffer = new MetricsBuffer({ maxBufferSize: 50_000, useSecondsForDurations: true });
  const recorders = new Map<string, Recorder>();
  setInterval(() => {
    for (const { metric, attributes, value } of buffer.retrieveUpdates()) {
      const record = recorders.get(metric.name) ?? recorderOf(metric, registry);
      recorders.set(metric.name, record);
      const present = LABELS.filter((name) => name in attributes);
      record(Object.fromEntries(present.map((name) => [name, String(attributes[name])])), value);
    }
  }, DRAIN_MS).unref();
  return buffer;
}

/** Names follow Prometheus' conventions, as the SDK's exporter does with its suffixes on. */
function recorderOf({ name, kind, unit, description }: BufferedMetricUpdate['metric'], registry: Registry): Recorder {
  const common = { help: description || name, labelNames: LABELS, registers: [registry] };
  switch (kind) {
    case 'counter': {
      const counter = new Counter({ ...common, name: `${name}_total` });
      return (labels, value) => counter.inc(labels, value);
    }
    case 'histogram': {
      const isDuration = unit === 's';
      const buckets = isDuration ? SECONDS_BUCKETS : [1e1, 1e2, 1e3, 1e4, 1e5, 1e6];
      const histogram = new Histogram({ ...common, name: isDuration ? `${name}_seconds` : name, buckets });
      return (labels, value) => histogram.observe(labels, value);
    }
    default: {
      const gauge = new Gauge({ ...common, name });
      return (labels, value) => (kind === 'gauge' ? gauge.set(labels, value) : gauge.inc(labels, value));
    }
  }
}
