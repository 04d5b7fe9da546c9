import { DefaultLogger, type LogEntry, Runtime } from '@temporalio/worker';
import type { Registry } from 'prom-client';

import { log } from '../clients/log.js';
import { exportSdkMetrics } from './sdk-metrics.js';

/** Sets up the Temporal SDK's process-wide state. Call it once, before the first worker connects. */
export function installTemporalRuntime(metrics: Registry): void {
  Runtime.install({
    logger: new DefaultLogger('WARN', forward),
    // Stopping is ours to order: the watcher first, then the workers.
    shutdownSignals: [],
    telemetryOptions: {
      logging: { filter: { core: 'WARN', other: 'ERROR' }, forward: {} },
      metrics: { buffer: exportSdkMetrics(metrics) },
    },
  });
}

function forward({ level, message, meta }: LogEntry): void {
  const error: unknown = meta?.error;
  const workflowId: unknown = meta?.workflowId;
  const fields = { source: 'temporal', workflowId, cause: error instanceof Error ? error.message : error };
  // The end of its pass reports a step that kept failing, with the cause and the fix.
  // A rate-limited queue has no workflows on purpose.
  if (message === 'Activity failed' || message.startsWith('No workflows registered')) log.debug(fields, message);
  else log[level === 'ERROR' ? 'error' : 'warn'](fields, message);
}
