import { once, setMaxListeners } from 'node:events';

import { collectDefaultMetrics, Gauge, Registry } from 'prom-client';

import { wait } from '../../util/wait.js';
import { LiveReader } from '../clients/kubernetes/live-reader.js';
import { log } from '../clients/log.js';
import { loadTemporalConfig } from '../clients/temporal/config.js';
import { TemporalConnection } from '../clients/temporal/connection.js';
import { Runs } from '../clients/temporal/runs.js';
import { withBatches } from '../rules/batch.js';
import { Fault, reportOf } from '../rules/fault.js';
import { NAMESPACES } from '../rules/kubernetes/core.js';
import { SWEEP_KIND } from '../rules/run.js';
import { connectToKubernetes } from './connections.js';
import { serveEndpoints } from './endpoints.js';
import { LOG_LEVEL, ROLE, TASK_QUEUE } from './flags.js';
import { shrinkHeapWhenIdle } from './idle-memory.js';
import { controllerNameOf, kindsOf, loadControllers, selectControllers } from './installation.js';
import { claimNamespace, type ClusterCheck, watchForOtherCluster } from './one-cluster.js';
import { claimsOf, requireOwnKinds } from './one-controller.js';
import type { Process } from './process.js';
import { Readiness } from './readiness.js';
import { waitForOtherWorkers } from './same-namespaces.js';
import type { Settings } from './settings.js';
import type { Traces } from './traces.js';
import { exportUnconverged } from './unconverged.js';
import { runWatcherRole } from './watcher-role.js';

const SEARCH_CHECK_MS = 5000;
const WAITING = 'all but those of endpoints wait for Temporal, and none is lost';

/**
 * `evenkeel run`. A bad setting throws before anything has started; a missing server is waited for. It also throws,
 * once its work has stopped, if the Temporal namespace turns out to serve another cluster.
 */
export async function runService(settings: Settings, stop: AbortSignal): Promise<void> {
  const ending = new AbortController();
  const signal = AbortSignal.any([stop, ending.signal]);
  setMaxListeners(0, signal);
  const metrics = new Registry();
  const readiness = new Readiness();
  const selected = selectControllers(settings);
  const kubernetes = connectToKubernetes(settings);
  const temporal = new TemporalConnection(loadTemporalConfig);
  const runs = new Runs(temporal, {
    taskQueue: settings.get(TASK_QUEUE),
    claimOf: (name) => claimsOf(settings).find(({ controller }) => controller === name),
    controllerOf: (target) => controllerNameOf(settings.program.controllers, target),
  });
  const controllers = await loadControllers(selected, settings, metrics);
  const traces = await startTraces();
  const stopEndpoints = await serveEndpoints(settings, readiness, metrics);

  collectDefaultMetrics({ register: metrics });
  void shrinkHeapWhenIdle(signal);
  exportUnconverged(metrics, () => runs.listOpen([SWEEP_KIND, ...withBatches(selected.flatMap(kindsOf))]));
  log.level = settings.get(LOG_LEVEL);
  const servers = { kubernetes: kubernetes.server, temporal: temporal.config.address };
  log.info({ role: settings.get(ROLE), controllers: selected.map(({ name }) => name), ...servers }, 'starting');

  try {
    await work({ settings, controllers, kubernetes, runs, readiness, metrics, traces, signal }, ending);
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

/** The watches need only Kubernetes. Wakes and the worker wait until this cluster may use the Temporal namespace. */
async function work(process: Process, ending: AbortController): Promise<void> {
  const { kubernetes, runs, readiness, signal } = process;
  const reader = new LiveReader(kubernetes, () => signal);
  const cluster = { reader, runs, known: process.settings.program.controllers };

  const reachable = readiness.monitor('kubernetes', () => reader.serves(NAMESPACES), signal);
  const admitted = joinTemporal(process, cluster, reachable);
  runs.holdWakesUntil(admitted.catch(() => false));
  const parts = [
    runWatcherRole(process, reader),
    runWorkerOnceAdmitted(process, admitted),
    admitted.then(() => watchForOtherCluster(cluster, signal)),
  ];
  try {
    await Promise.all(parts);
  } finally {
    ending.abort();
    await Promise.allSettled(parts);
  }
}

/** Resolves to true once this cluster has claimed the Temporal namespace, or to false if the process stops first. */
async function joinTemporal(process: Process, cluster: ClusterCheck, reachable: Promise<void>): Promise<boolean> {
  const { controllers, runs, readiness, metrics, signal } = process;
  const selected = controllers.map(({ controller }) => controller);
  readiness.add('start-up', () => ['wakes and passes wait for both servers'], { needsTemporal: true });

  const connected = readiness.monitorTemporal(() => runs.temporal.check(), signal);
  readiness.add('changes', () => (readiness.isReady('temporal') ? [] : [WAITING]), { needsTemporal: true });
  new Gauge({
    name: 'evenkeel_temporal_up',
    help: 'Whether Temporal answers. While it does not, every change waits but those of endpoints.',
    registers: [metrics],
    collect() {
      this.set(Number(readiness.isReady('temporal')));
    },
  });

  const claimed = Promise.all([reachable, connected.then(() => keepSearchable(runs, signal))]).then(async () => {
    if (!signal.aborted) await requireOwnKinds(runs, claimsOf(process.settings), signal);
    if (!signal.aborted) await claimNamespace(cluster, selected, signal);
    if (!signal.aborted) await waitForOtherWorkers(process);
  });
  await Promise.race([claimed, signal.aborted || once(signal, 'abort')]);
  readiness.add('start-up', () => (signal.aborted ? ['shutting down'] : []));
  return !signal.aborted;
}

/**
 * Goes on checking for the search attributes. Only filters depend on them, and the check needs Temporal's visibility
 * store, so this resolves after the first check or a short wait, whichever ends first.
 */
async function keepSearchable(runs: Runs, signal: AbortSignal): Promise<void> {
  const check = (): Promise<void> => runs.prepareSearch().catch(() => undefined);
  const first = check();
  void first.then(async () => {
    while (await wait(SEARCH_CHECK_MS, signal)) await check();
  });
  await Promise.race([first, wait(SEARCH_CHECK_MS, signal)]);
}

async function runWorkerOnceAdmitted(process: Process, admitted: Promise<boolean>): Promise<void> {
  if (process.settings.get(ROLE) === 'watcher') return;
  process.readiness.add('worker', () => ['not polling yet'], { needsTemporal: true });
  // The worker's libraries take a second to load, and a watcher has no use for them.
  const { runWorkerRole } = await import('./worker-role.js');
  if (await admitted) await runWorkerRole(process);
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
