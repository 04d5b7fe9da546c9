import { once, setMaxListeners } from 'node:events';

import { collectDefaultMetrics, Registry } from 'prom-client';

import { LiveReader } from '../clients/kubernetes/live-reader.js';
import { log } from '../clients/log.js';
import { loadTemporalConfig } from '../clients/temporal/config.js';
import { TemporalConnection } from '../clients/temporal/connection.js';
import { Runs } from '../clients/temporal/runs.js';
import { Fault, reportOf } from '../rules/engine/fault.js';
import { SWEEP_KIND } from '../rules/engine/run.js';
import { NAMESPACES } from '../rules/kubernetes/core.js';
import { connectToKubernetes } from './connections.js';
import type { Controller } from './controller.js';
import { serveEndpoints } from './endpoints.js';
import { LOG_LEVEL, ROLE, TASK_QUEUE } from './flags.js';
import { controllerNameOf, kindsOf, loadControllers, selectControllers } from './installation.js';
import { claimNamespace, watchForOtherCluster } from './one-cluster.js';
import type { Process } from './process.js';
import { Readiness } from './readiness.js';
import type { Settings } from './settings.js';
import type { Traces } from './traces.js';
import { exportUnconverged } from './unconverged.js';
import { runWatcherRole } from './watcher-role.js';

export interface ServiceOptions {
  settings: Settings;
  known: Controller[];
  /** The path of the bundle that holds those controllers' workflows. */
  workflowBundle: string;
  signal: AbortSignal;
}

/**
 * `evenkeel run`. A bad setting throws before anything has started; a missing server is waited for. It also throws,
 * once its work has stopped, if the Temporal namespace turns out to serve another cluster.
 */
export async function runService(options: ServiceOptions): Promise<void> {
  const { settings, known } = options;
  const ending = new AbortController();
  const signal = AbortSignal.any([options.signal, ending.signal]);
  setMaxListeners(0, signal);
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
  const traces = await startTraces();
  const stopEndpoints = await serveEndpoints(settings, readiness, metrics);

  collectDefaultMetrics({ register: metrics });
  exportUnconverged(metrics, () => runs.listOpen([SWEEP_KIND, ...selected.flatMap(kindsOf)]));
  log.level = settings.get(LOG_LEVEL);
  const servers = { kubernetes: kubernetes.server, temporal: temporal.config.address };
  log.info({ role: settings.get(ROLE), controllers: selected.map(({ name }) => name), ...servers }, 'starting');

  try {
    await work({ settings, controllers, kubernetes, runs, readiness, metrics, traces, signal }, options, ending);
  } catch (error) {
    const { message: cause, fix } = reportOf(error);
    log.error({ cause, fix }, 'cannot go on');
    throw error;
  } finally {
    ending.abort();
    stopEndpoints();
    kubernetes.close();
    await Promise.all([temporal.close(), traces?.close()]);
  }
  log.info('stopped');
}

async function work(
  process: Process,
  { known, workflowBundle }: ServiceOptions,
  ending: AbortController,
): Promise<void> {
  const { settings, controllers, kubernetes, runs, readiness, signal } = process;
  const role = settings.get(ROLE);
  const reader = new LiveReader(kubernetes, () => signal);
  const cluster = { reader, runs, known };
  const selected = controllers.map(({ controller }) => controller);

  readiness.add('start-up', () => ['waiting for both servers']);
  const connected = Promise.all([
    readiness.monitor('kubernetes', () => reader.serves(NAMESPACES), signal),
    readiness.monitor('temporal', () => runs.temporal.check().then(() => runs.prepareSearch()), signal),
  ]);
  // The worker's libraries take a second to load, and a watcher has no use for them.
  const workerRole = role === 'watcher' ? undefined : await import('./worker-role.js');
  const claimed = connected.then(() => claimNamespace(cluster, selected, signal));
  await Promise.race([claimed, signal.aborted || once(signal, 'abort')]);
  if (signal.aborted) return;

  const roles = Promise.all([
    workerRole?.runWorkerRole(process, workflowBundle),
    role === 'worker' ? undefined : runWatcherRole(process, reader),
  ]);
  readiness.add('start-up', () => (signal.aborted ? ['shutting down'] : []));
  try {
    await Promise.race([roles, watchForOtherCluster(cluster, signal)]);
  } finally {
    ending.abort();
    await roles;
  }
}

/** Traces are on when OpenTelemetry's standard variables name a collector. Otherwise its libraries stay unloaded. */
async function startTraces(): Promise<Traces | undefined> {
  const { OTEL_EXPORTER_OTLP_ENDPOINT: all, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: own, ...env } = process.env;
  const endpoint = own || all;
  if (!endpoint || env.OTEL_SDK_DISABLED?.toLowerCase() === 'true' || env.OTEL_TRACES_EXPORTER === 'none')
    return undefined;
  // Given anything else, the exporter would fall back on its default address.
  if (!/^https?:\/\//.test(endpoint) || !URL.canParse(endpoint)) {
    const message = `OTEL_EXPORTER_OTLP${own ? '_TRACES' : ''}_ENDPOINT: expected an http:// or https:// address`;
    throw new Fault({ reason: 'InvalidSetting', message });
  }
  return new (await import('./traces.js')).Traces();
}
