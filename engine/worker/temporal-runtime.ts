import { ApplicationFailure } from '@temporalio/common';
import { DefaultLogger, type LogEntry, Runtime } from '@temporalio/worker';
import type { Registry } from 'prom-client';

import { log } from '../clients/log.js';
import { exportSdkMetrics } from './sdk-metrics.js';

/** Sets up the Temporal SDK's process-wide state. Call it once, before the first worker connects. */
export function installTemporalRuntime(metrics: Registry, taskQueue: string): void {
  Runtime.install({
    logger: new DefaultLogger('WARN', (entry) => forward(entry, taskQueue)),
    // Stopping is ours to order: the watcher first, then the workers.
    shutdownSignals: [],
    telemetryOptions: {
      logging: { filter: { core: 'WARN', other: 'ERROR' }, forward: {} },
      metrics: { buffer: exportSdkMetrics(metrics) },
    },
  });
}

function forward({ level, message, meta = {} }: LogEntry, mainQueue: string): void {
  const { error, workflowId, taskQueue, activityType }: Record<string, unknown> = meta;
  const fields = { source: 'temporal', workflowId, cause: error instanceof Error ? error.message : error };
  // The end of its pass reports a step that kept failing, with the cause and the fix.
  const isFailedStep = activityType !== undefined && error instanceof ApplicationFailure;
  // A rate-limited queue has no workflows on purpose, which its worker warns of as it starts.
  const isRemarkOnLimitedQueue = taskQueue !== undefined && taskQueue !== mainQueue && !error && !activityType;
  if (level === 'ERROR') log.error(fields, message);
  else log[isFailedStep || isRemarkOnLimitedQueue ? 'debug' : 'warn'](fields, message);
}
