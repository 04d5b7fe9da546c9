import { Counter, Histogram, type Registry } from 'prom-client';

import { log } from '../clients/log.js';
import { describeChanges } from '../rules/changes.js';
import type { PassReport } from '../rules/run.js';
import { keyOf } from '../rules/kubernetes/ref.js';
import type { EngineSinks } from '../workflows/messages.js';

export const SECONDS_BUCKETS = [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800];

/** Puts each finished pass into the log and the metrics. */
export function passReporter(metrics: Registry): EngineSinks['passes'] {
  const registers = [metrics];
  const passes = new Counter({
    name: 'evenkeel_passes_total',
    help: 'Passes, by how they ended.',
    labelNames: ['controller', 'kind', 'state', 'reason'],
    registers,
  });
  const writes = new Counter({
    name: 'evenkeel_writes_total',
    help: 'Objects that were created, updated or deleted.',
    labelNames: ['controller', 'kind', 'action'],
    registers,
  });
  const duration = new Histogram({
    name: 'evenkeel_pass_duration_seconds',
    help: 'Length of a pass.',
    labelNames: ['controller', 'kind'],
    buckets: SECONDS_BUCKETS,
    registers,
  });
  const convergence = new Histogram({
    name: 'evenkeel_convergence_seconds',
    help: 'Time from the watcher seeing a change until its object had converged.',
    labelNames: ['controller', 'kind'],
    buckets: SECONDS_BUCKETS,
    registers,
  });

  const recorded: EngineSinks['passes']['recorded'] = ({ controller, changes }) => {
    for (const { kind, action, count } of changes) writes.inc({ controller, kind, action }, count);
  };
  const finished = ({ status, durationMs }: PassReport): void => {
    const { controller, object, state, reason, message, changes, since } = status;
    const labels = { controller, kind: object.kind };
    passes.inc({ ...labels, state, reason });
    duration.observe(labels, durationMs / 1000);
    recorded(status);
    if (state === 'Converged') convergence.observe(labels, Math.max(0, Date.now() - Date.parse(since)) / 1000);

    const fields = { ...labels, object: keyOf(object), state, reason, detail: message, durationMs };
    const isTrouble = state === 'Retrying' || state === 'Blocked';
    const level = isTrouble ? 'warn' : changes.length > 0 ? 'info' : 'debug';
    log[level]({ ...fields, changes: describeChanges(changes) || undefined }, 'pass finished');
  };
  return { finished, recorded };
}
