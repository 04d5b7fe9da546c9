import { once, setMaxListeners } from 'node:events';

import { collectDefaultMetrics, Registry } from 'prom-client';

import { LiveReader } from '../clients/kubernetes/live-reader.js';
import { log } from '../clients/log.js';
import { loadTemporalConfig, TemporalConnection } from '../clients/temporal/connection.js';
import { Runs } from '../clients/temporal/runs.js';
import { NAMESPACES } from '../rules/kubernetes/core.js';
import { connectToKubernetes } from './connections.js';
import type { Controller } from './controller.js';
import { serveEndpoints } from './endpoints.js';
import { LOG_LEVEL, ROLE, TASK_QUEUE } from './flags.js';
import { controllerNameOf, loadControllers, selectControllers } from './installation.js';
import type { Process } from './process.js';
import { Readiness } from './readiness.js';
import type { Settings } from './settings.js';
import { runWatcherRole } from './watcher-role.js';

export interface ServiceOptions {
  settings: Settings;
  known: Controller[];
  /** The path of the bundle that holds those controllers' workflows. */
  workflowBundle: string;
  signal: AbortSignal;
}

/** `evenkeel run`. A bad setting throws before anything has started; a missing server is waited for. */
export async function runService({ settings, known, workflowBundle, signal }: ServiceOptions): Promise<void> {
  setMaxListeners(0, signal);
  const role = settings.get(ROLE);
  const metrics = new Registry();
  const readiness = new Readiness();
  const selected = selectControllers(known, settings);
  const kubernetes = connectToKubernetes(settings);
  const temporal = new TemporalConnection(loadTemporalConfig());
  const runs = new Runs(temporal, {
    taskQueue: settings.get(TASK_QUEUE),
    controllerOf: (target) => controllerNameOf(known, target),
  });
  const controllers = await loadControllers(selected, settings, metrics);
  const stopEndpoints = await serveEndpoints(settings, readiness, metrics);

  collectDefaultMetrics({ register: metrics });
  log.level = settings.get(LOG_LEVEL);
  const names = selected.map(({ name }) => name);
  log.info({ role, controllers: names, kubernetes: kubernetes.server, temporal: temporal.config.address }, 'starting');

  const process: Process = { settings, controllers, kubernetes, runs, readiness, metrics, signal };
  const reader = new LiveReader(kubernetes, () => signal);
  readiness.add('start-up', () => ['waiting for both servers']);
  const connected = Promise.all([
    readiness.monitor('kubernetes', () => reader.serves(NAMESPACES), signal),
    readiness.monitor('temporal', () => temporal.check().then(() => runs.prepareSearch()), signal),
  ]);
  // The worker's libraries take a second to load, and a watcher has no use for them.
  const workerRole = role === 'watcher' ? undefined : await import('./worker-role.js');
  await Promise.race([connected, signal.aborted || once(signal, 'abort')]);

  if (!signal.aborted) {
    const roles = [
      workerRole?.runWorkerRole(process, workflowBundle),
      role !== 'worker' && runWatcherRole(process, reader),
    ];
    readiness.add('start-up', () => (signal.aborted ? ['shutting down'] : []));
    await Promise.all(roles.filter((running) => running instanceof Promise));
  }

  stopEndpoints();
  kubernetes.close();
  await temporal.close();
  log.info('stopped');
}
